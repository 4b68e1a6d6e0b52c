from mshadowpy._graph.block cimport View


cdef bint is_plain(View index) noexcept  # aligned int32 or int64
cdef bint check_range(View index, int axis, Py_ssize_t length) except -1
cdef View try_gather(View source, object index)  # `source[index]`, or None where NumPy does it as well
