from mshadowpy._graph.block cimport Block, View


cdef int check_writable(View target) except -1
cdef int write_node(View target, Block node, View temporary) except -1
cdef int write_value(View target, object value, bint temporary) except -1
cdef View fit_value(View target, object value)
cdef View beside(View target, View source)  # the source on the target's device, if it may be assigned from where it is
