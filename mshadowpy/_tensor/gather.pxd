from mshadowpy._graph.block cimport View
from mshadowpy._runtime.picks cimport Span


cdef View readable_indices(View index)  # the same integers, in the form that `_runtime/picks` reads
cdef Span span_of(View index, Py_ssize_t length) except *
cdef bint check_range(View index, int axis, Py_ssize_t length) except -1
cdef View try_gather(View source, object index)  # `source[index]`, or None where NumPy does it as well
