from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport View
from mshadowpy._tensor.elementwise cimport Function


cdef enum Statistic:
    SUM, PROD, MAX, MIN, ANY, ALL, MEAN, VAR, STD, ARGMAX, ARGMIN

cdef View fold(Function function, View x, uint64_t axes, bint keepdims, int code)
# `x` with the statistic's identity outside a mask, or None.
cdef View masked(Statistic statistic, View x, object mask)
# None where NumPy must do the work.
cdef object reduce(Statistic statistic, View x, object axis, object dtype, bint keepdims, double ddof)
