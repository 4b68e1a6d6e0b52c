cimport numpy as cnp

from mshadowpy._graph.block cimport View


# These take a mask of the tensor's shape. They return None or False for any case that is left to NumPy.
cdef View read_masked(View source, object mask)
cdef bint write_masked(View target, object mask, object value, bint temporary_mask) except -1


cdef inline bint is_number(object value) noexcept:
    return isinstance(value, float) or type(value) is int or type(value) is bool or isinstance(value, cnp.number)
