"""Routines: the functions that stages call on a tile."""

cimport cython

from mshadowpy._ops.loops cimport MAX_OPERANDS


@cython.final
cdef class Routine:
    """A function on tiles, with what it needs."""


cdef Routine tile_routine(TileFunction function, Py_ssize_t itemsize):
    cdef Routine routine = Routine.__new__(Routine)
    routine.call.function = function
    routine.call.itemsize = itemsize
    return routine


def kernel_routine(size_t address, owner, Py_ssize_t itemsize, int strands, int turn):
    """Return the routine for compiled code, which lives as long as `owner`."""
    cdef Routine routine = tile_routine(<TileFunction>address, itemsize)
    routine.call.strands, routine.call.turn = strands, turn
    routine.owner = owner
    return routine


cdef void run_loop(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                   int stream) noexcept nogil:
    cdef char* data[MAX_OPERANDS + 1]
    cdef Py_ssize_t strides[MAX_OPERANDS + 1]
    cdef Py_ssize_t row
    cdef int position
    cdef bint runs_on = True
    for position in range(call.operand_count):
        strides[position] = operands[position].col_stride
        runs_on &= operands[position].row_stride == cols * strides[position]
    if runs_on:
        cols *= rows
        rows = 1
    for row in range(rows):
        for position in range(call.operand_count):
            data[position] = operands[position].data + row * operands[position].row_stride
        call.loop(call.context, data, &cols, strides, call.auxdata)


cdef Routine loop_routine(StridedLoop loop, int operand_count, void* context, void* auxdata, object owner):
    cdef Routine routine = tile_routine(run_loop, 0)
    routine.call.loop = loop
    routine.call.operand_count = operand_count
    routine.call.context = context
    routine.call.auxdata = auxdata
    routine.owner = owner
    return routine
