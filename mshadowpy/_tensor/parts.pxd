from mshadowpy._graph.block cimport View


cdef View diagonal_of(View source, Py_ssize_t offset, object axis1, object axis2)  # as writable as the source
