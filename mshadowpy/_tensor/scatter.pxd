from mshadowpy._tensor.elementwise cimport Function


cdef bint scatter_rows(Function function, object target, object index, object rows) except -1
