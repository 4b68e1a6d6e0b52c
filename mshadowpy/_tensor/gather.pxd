from mshadowpy._graph.block cimport View


cdef View gather_if_large(View source, object index)  # `source[index]`, or None where NumPy does it as well
