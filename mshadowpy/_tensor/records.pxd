from mshadowpy._graph.block cimport View


cdef int save_record(View source, object stream, object index_dtype) except -1
cdef View load_record(object stream, View model, int ndim, object index_dtype, bint reversed_shape, object allocate)
