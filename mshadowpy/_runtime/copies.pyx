"""Routines that move a tile between any strides, and that write out an index. Operands: the source, the target."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mshadowpy._runtime.routine cimport Call, Operand, tile_routine
from mshadowpy._storage.system cimport magnitude

cdef enum:
    FEW_COLS = 8

cdef struct Pair:
    uint64_t low, high

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Pair


cdef inline void copy_words(word* kind, Operand source, Operand target, Py_ssize_t rows,
                            Py_ssize_t cols) noexcept nogil:
    cdef Py_ssize_t row, col
    cdef char* read
    cdef char* write
    cdef word item
    for row in range(rows):
        read, write = source.data + row * source.row_stride, target.data + row * target.row_stride
        if source.col_stride == 0 and target.col_stride == sizeof(word):
            memcpy(&item, read, sizeof(word))
            for col in range(cols):
                memcpy(write + col * sizeof(word), &item, sizeof(word))
        elif source.col_stride == -<Py_ssize_t>sizeof(word) and target.col_stride == sizeof(word):
            for col in range(cols):
                memcpy(&item, read - col * sizeof(word), sizeof(word))
                memcpy(write + col * sizeof(word), &item, sizeof(word))
        else:
            for _ in range(cols >> 2):
                memcpy(write, read, sizeof(word))
                memcpy(write + target.col_stride, read + source.col_stride, sizeof(word))
                memcpy(write + 2 * target.col_stride, read + 2 * source.col_stride, sizeof(word))
                memcpy(write + 3 * target.col_stride, read + 3 * source.col_stride, sizeof(word))
                read += 4 * source.col_stride
                write += 4 * target.col_stride
            for col in range(cols & 3):
                memcpy(write + col * target.col_stride, read + col * source.col_stride, sizeof(word))


cdef inline void copy_ends(word* kind, Operand source, Operand target, Py_ssize_t rows,
                           Py_ssize_t size) noexcept nogil:
    """Copy rows of one to two words as their first word and their last."""
    cdef Py_ssize_t row, last = size - sizeof(word)
    for row in range(rows):
        memcpy(target.data + row * target.row_stride, source.data + row * source.row_stride, sizeof(word))
        memcpy(target.data + row * target.row_stride + last, source.data + row * source.row_stride + last,
               sizeof(word))


cdef void copy_rows(Operand source, Operand target, Py_ssize_t rows, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t row, done = size
    if target.row_stride == size and source.row_stride == size:
        memcpy(target.data, source.data, rows * size)
    elif target.row_stride == size and source.row_stride == 0:
        memcpy(target.data, source.data, size)
        while done < rows * size:
            memcpy(target.data + done, target.data, min(done, rows * size - done))
            done *= 2
    elif size > 32:
        for row in range(rows):
            memcpy(target.data + row * target.row_stride, source.data + row * source.row_stride, size)
    elif size >= 16:
        copy_ends(<Pair*>NULL, source, target, rows, size)
    elif size >= 8:
        copy_ends(<uint64_t*>NULL, source, target, rows, size)
    elif size >= 4:
        copy_ends(<uint32_t*>NULL, source, target, rows, size)
    elif size >= 2:
        copy_ends(<uint16_t*>NULL, source, target, rows, size)
    else:
        copy_ends(<uint8_t*>NULL, source, target, rows, size)


cdef void copy_tile(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                    int stream) noexcept nogil:
    cdef Operand source = operands[0], target = operands[1]
    cdef Py_ssize_t row, itemsize = call.itemsize
    if source.col_stride == itemsize and target.col_stride == itemsize:
        copy_rows(source, target, rows, cols * itemsize)
        return
    if rows > cols if min(rows, cols) < FEW_COLS else magnitude(target.row_stride) < magnitude(target.col_stride):
        source = Operand(source.data, source.col_stride, source.row_stride)
        target = Operand(target.data, target.col_stride, target.row_stride)
        rows, cols = cols, rows
    if itemsize == 4:
        copy_words(<uint32_t*>NULL, source, target, rows, cols)
    elif itemsize == 8:
        copy_words(<uint64_t*>NULL, source, target, rows, cols)
    elif itemsize == 1:
        copy_words(<uint8_t*>NULL, source, target, rows, cols)
    elif itemsize == 2:
        copy_words(<uint16_t*>NULL, source, target, rows, cols)
    elif itemsize == 16:
        copy_words(<Pair*>NULL, source, target, rows, cols)
    else:
        for row in range(rows):
            copy_rows(Operand(source.data + row * source.row_stride, source.col_stride, 0),
                      Operand(target.data + row * target.row_stride, target.col_stride, 0), cols, itemsize)


cdef void count_tile(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                     int stream) noexcept nogil:
    cdef size_t shift = <size_t>call.auxdata
    cdef Py_ssize_t row, col, first, step = operands[0].col_stride >> shift
    cdef char* target
    for row in range(rows):
        first = (<Py_ssize_t>operands[0].data + row * operands[0].row_stride) >> shift
        target = operands[1].data + row * operands[1].row_stride
        if call.itemsize == 4:
            for col in range(cols):
                (<int32_t*>target)[col] = <int32_t>first + <int32_t>col * <int32_t>step
        else:
            for col in range(cols):
                (<int64_t*>target)[col] = first + col * step


def copy_routine(Py_ssize_t itemsize):
    """Return the routine that copies elements of this size, aligned or not."""
    return tile_routine(copy_tile, itemsize)


def index_routine(Py_ssize_t itemsize, size_t shift):
    """Return the routine that writes each element's address, shifted right."""
    routine = tile_routine(count_tile, itemsize)
    routine.call.auxdata = <void*>shift
    return routine
