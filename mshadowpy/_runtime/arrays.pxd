cimport numpy as cnp

from mshadowpy._graph.block cimport Block
from mshadowpy._graph.layout cimport Layout


cdef cnp.ndarray array_at(char* data, Layout layout, bint to_write, object base)
cdef object call_quietly(object function, tuple arguments, dict keywords)  # with no floating-point warnings
cdef int multiply_into(Block node, cnp.ndarray out) except -1  # a product whose operands are in memory
cdef int store_product(Block node) except -1
