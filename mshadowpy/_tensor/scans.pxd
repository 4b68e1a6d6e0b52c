from mshadowpy._graph.block cimport View
from mshadowpy._tensor.reduce cimport Statistic


# A running SUM, PROD, MAX or MIN. None where NumPy must do the work.
cdef View scan(Statistic kind, View x, object axis, object dtype)
