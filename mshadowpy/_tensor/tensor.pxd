cimport cython

from mshadowpy._tensor.arithmetic cimport Arithmetic


@cython.no_gc
cdef class Tensor(Arithmetic):
    pass
