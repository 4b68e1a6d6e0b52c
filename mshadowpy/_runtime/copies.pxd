from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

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
cdef void move_run(char* target, const char* source, Py_ssize_t size) noexcept nogil  # as memmove does


cdef inline void copy_two(char* target, const char* source, size_t size, size_t part) noexcept nogil:
    """Copy one to two parts as the first and the last. With a constant `part`, those are two instructions each."""
    memcpy(target, source, part)
    memcpy(target + size - part, source + size - part, part)


cdef inline void copy_bytes(char* target, const char* source, size_t size) noexcept nogil:
    """For a loop in which `size` stays the same: its branches then cost less than a call of memcpy."""
    if size > 128 or size < 2:
        memcpy(target, source, size)
    elif size > 64:
        copy_two(target, source, size, 64)
    elif size > 32:
        copy_two(target, source, size, 32)
    elif size > 16:
        copy_two(target, source, size, 16)
    elif size > 8:
        copy_two(target, source, size, 8)
    elif size > 4:
        copy_two(target, source, size, 4)
    else:
        copy_two(target, source, size, 2)
