from mshadowpy._graph.block cimport View


# A running product, or sum. None where NumPy must do the work.
cdef View scan(bint multiplies, View x, object axis, object dtype)
