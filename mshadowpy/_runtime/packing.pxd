from mshadowpy._plan.domain cimport Strides
from mshadowpy._plan.geometry cimport Geometry, Group
from mshadowpy._runtime.program cimport Stage
from mshadowpy._runtime.routine cimport Operand


cdef struct Tile:
    Py_ssize_t first_row, rows
    Py_ssize_t first_col, cols  # row padding is never part of a tile

# What a buffer was last packed with.
cdef struct Packed:
    char* data
    Tile tile


cdef void pack(const Stage* stage, const Operand* slots, const Strides* strides, const Geometry* geometry, Tile tile,
               Packed* last) noexcept nogil
cdef void unpack(const Stage* stage, const Operand* slots, const Strides* strides, const Geometry* geometry,
                 Tile tile) noexcept nogil


cdef inline Py_ssize_t divide(Py_ssize_t* number, Py_ssize_t divisor) noexcept nogil:
    """Divide in place and return the remainder. Most processors divide 32 bits several times as fast as 64."""
    cdef Py_ssize_t dividend = number[0]
    if dividend < divisor:
        number[0] = 0
    elif dividend >> 31 == 0:
        number[0] = <unsigned int>dividend // <unsigned int>divisor
    else:
        number[0] = dividend // divisor
    return dividend - number[0] * divisor


cdef inline Py_ssize_t group_offset(const Group* group, const Strides* strides, Py_ssize_t position) noexcept nogil:
    cdef Py_ssize_t offset = 0
    cdef int place
    for place in range(group.count - 1, -1, -1):
        offset += divide(&position, group.extents[place]) * strides.along[group.axes[place]]
    return offset
