from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from mshadowpy._runtime.routine cimport Operand


cdef struct Pair:
    uint64_t low, high

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Pair

# Copies a tile from the first operand to the second, aligned or not. With `stream`, long rows go past the cache, and
# `end_stream` must follow.
cdef void copy_strided(const Operand* operands, Py_ssize_t rows, Py_ssize_t cols, Py_ssize_t itemsize,
                       bint stream) noexcept nogil
cdef void end_stream() noexcept nogil
