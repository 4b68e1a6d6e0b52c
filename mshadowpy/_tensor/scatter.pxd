from mshadowpy._graph.block cimport View
from mshadowpy._tensor.elementwise cimport Function


cdef bint scatter_rows(Function function, object target, object index, object rows) except -1
cdef bint assign_rows(View target, object index, object value) except -1
