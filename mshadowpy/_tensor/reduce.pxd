from mshadowpy._graph.block cimport View


cpdef enum Statistic:
    SUM, PROD, MAX, MIN, ANY, ALL, MEAN, VAR, STD, ARGMAX, ARGMIN

# None where NumPy must do the work.
cdef object reduce(Statistic statistic, View x, object axis, object dtype, bint keepdims, double ddof)
