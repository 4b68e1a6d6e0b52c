from mshadowpy._graph.block cimport View


cdef object get_item(View source, object index)
cdef int set_item(View target, object index, object value, bint temporary, bint temporary_index) except -1
cdef object get_number(View source, tuple index)
