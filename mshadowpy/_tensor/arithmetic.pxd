cimport cython

from mshadowpy._graph.block cimport View


@cython.no_gc
cdef class Arithmetic(View):
    pass
