ctypedef fused real:
    float
    double


# A NaN wins, and of two zeros the second does. Kernels do the same, which NumPy does not on every processor.
cdef inline real larger(real a, real b) noexcept nogil:
    cdef real choice = a if a > b else b
    return a if a != a else choice


cdef inline real smaller(real a, real b) noexcept nogil:
    cdef real choice = a if a < b else b
    return a if a != a else choice
