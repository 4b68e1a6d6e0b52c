from mshadowpy._tensor.vectorcall cimport Vectorcall


# From now on, calls that NumPy would hand to a tensor go straight to `ours`, which is the same for all of one kind.
cdef void intercept_ufunc(object ufunc, Vectorcall ours) noexcept
cdef void intercept_function(object function, Vectorcall ours) noexcept  # its first argument must be an array
