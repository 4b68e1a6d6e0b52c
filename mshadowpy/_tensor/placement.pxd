from mshadowpy._graph.block cimport View


cdef str device_of(View view)
cdef View move(View view, object device, object stream)  # the view itself if it is there already
cdef View on_host(View view)  # for a call that asks for Python's numbers or text, as `item` and `repr` do
