from libc.stdint cimport uint8_t

from mshadowpy._graph.block cimport View


cdef enum:
    GROUP = 8  # flags that are tested together, for a run that is all true or all false

cdef Py_ssize_t count_true(const uint8_t* flags, Py_ssize_t length) noexcept nogil
cdef View flat_places(View x)  # as `flatnonzero` gives them; None for a tensor that is left to NumPy
