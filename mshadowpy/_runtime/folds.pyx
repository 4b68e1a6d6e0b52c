"""Routines that reduce one piece of a tile, in the order of _ops/order.pxd. Operands: the terms, the results."""

import numpy as np

from libc.string cimport memcpy

from mshadowpy._ops.order cimport CHAIN, LANES
from mshadowpy._plan.codes cimport COLS
from mshadowpy._runtime.loops cimport larger, real, smaller
from mshadowpy._runtime.routine cimport Call, Operand, Routine, TileFunction, loop_routine

# Types that only select a specialisation.
cdef struct Add:
    char unused
cdef struct Multiply:
    char unused
cdef struct Maximum:
    char unused
cdef struct Minimum:
    char unused

ctypedef fused Fold:
    Add
    Multiply
    Maximum
    Minimum


cdef inline real combine(Fold* fold, real total, real term) noexcept nogil:
    if Fold is Add:
        return total + term
    elif Fold is Multiply:
        return total * term
    elif Fold is Maximum:
        return larger(total, term)
    else:
        return smaller(total, term)


cdef inline real fold_in_lanes(Fold* fold, real identity, const char* terms, Py_ssize_t stride,
                               Py_ssize_t count) noexcept nogil:
    cdef real totals[LANES]
    cdef real subtotals[LANES]
    cdef Py_ssize_t lane, end, at = 0, width = LANES
    for lane in range(LANES):
        totals[lane] = identity
    while at < count:
        end = min(at + LANES * CHAIN, count)
        for lane in range(LANES):
            subtotals[lane] = identity
        while stride == sizeof(real) and at + LANES <= end:
            for lane in range(LANES):
                subtotals[lane] = combine(fold, subtotals[lane], (<real*>terms)[at + lane])
            at += LANES
        while at < end:
            subtotals[at % LANES] = combine(fold, subtotals[at % LANES], (<real*>(terms + at * stride))[0])
            at += 1
        for lane in range(LANES):
            totals[lane] = combine(fold, totals[lane], subtotals[lane])
    while width > 1:
        width //= 2
        for lane in range(width):
            totals[lane] = combine(fold, totals[lane], totals[lane + width])
    return totals[0]


cdef void fold_float_rows(Fold* fold, const real* identity, const Operand* operands, Py_ssize_t rows,
                          Py_ssize_t cols) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        (<real*>(operands[1].data + row * operands[1].row_stride))[0] = fold_in_lanes(
            fold, identity[0], operands[0].data + row * operands[0].row_stride, operands[0].col_stride, cols)


cdef inline void fold_floats(Fold* fold, const Call* call, const Operand* operands, Py_ssize_t rows,
                             Py_ssize_t cols) noexcept nogil:
    cdef float single
    cdef double wide
    if call.itemsize == 4:
        memcpy(&single, call.identity, 4)
        fold_float_rows(fold, &single, operands, rows, cols)
    else:
        memcpy(&wide, call.identity, 8)
        fold_float_rows(fold, &wide, operands, rows, cols)


cdef void along_floats(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                       int stream) noexcept nogil:
    cdef size_t kind = <size_t>call.auxdata
    if kind == 0:
        fold_floats(<Add*>NULL, call, operands, rows, cols)
    elif kind == 1:
        fold_floats(<Multiply*>NULL, call, operands, rows, cols)
    elif kind == 2:
        fold_floats(<Maximum*>NULL, call, operands, rows, cols)
    else:
        fold_floats(<Minimum*>NULL, call, operands, rows, cols)


cdef void along_by_loop(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                        int stream) noexcept nogil:
    """For the dtypes whose order does not matter or that no kernel takes. NumPy's loops know this form of call."""
    cdef char* data[3]
    cdef Py_ssize_t[3] strides = [0, operands[0].col_stride, 0]
    cdef Py_ssize_t row
    cdef long double total[4]  # the loop writes it for each term, so it must not share a line with another thread's
    for row in range(rows):
        data[0] = data[2] = <char*>total
        data[1] = operands[0].data + row * operands[0].row_stride
        memcpy(total, call.identity, call.itemsize)
        call.loop(call.context, data, &cols, strides, call.auxdata)
        memcpy(operands[1].data + row * operands[1].row_stride, total, call.itemsize)


cdef void down_by_loop(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                       int stream) noexcept nogil:
    cdef char* data[3]
    cdef Py_ssize_t[3] strides = [call.itemsize, operands[0].col_stride, call.itemsize]
    cdef Py_ssize_t row, done = call.itemsize
    cdef char* results = operands[1].data
    memcpy(results, call.identity, call.itemsize)
    while done < cols * call.itemsize:
        memcpy(results + done, results, min(done, cols * call.itemsize - done))
        done *= 2
    for row in range(rows):
        data[0] = data[2] = results
        data[1] = operands[0].data + row * operands[0].row_stride
        call.loop(call.context, data, &cols, strides, call.auxdata)


def fold_routine(str name, dtype, identity, int reduced, Routine pairwise):
    """Return the routine that folds a tile's `reduced` axis by an operation, whose own routine is `pairwise`."""
    cdef Routine routine = loop_routine(pairwise.call.loop, 2, pairwise.call.context, pairwise.call.auxdata, pairwise)
    cdef bytes start = np.array(identity, dtype).tobytes()
    memcpy(routine.call.identity, <char*>start, len(start))
    routine.call.itemsize = len(start)
    routine.call.function = <TileFunction>along_by_loop if reduced == COLS else <TileFunction>down_by_loop
    if reduced == COLS and dtype.char in "fd":
        routine.call.function = along_floats
        routine.call.auxdata = <void*><size_t>("add", "multiply", "maximum", "minimum").index(name)
    return routine
