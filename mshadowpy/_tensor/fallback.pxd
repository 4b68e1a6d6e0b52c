from mshadowpy._graph.block cimport View


# `pure`: the function writes none of its arguments and returns no view of one, so their readers can stay pending.
cdef object run_numpy(object function, tuple arguments, dict keywords, bint pure)
cpdef object undispatched(object function)
cdef object from_numpy(object result)  # for a new array or scalar
cdef object to_numpy(View view)  # read-only; a scalar for a value
