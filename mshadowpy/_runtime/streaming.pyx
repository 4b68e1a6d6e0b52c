"""Runs a kernel on a tile of a pass that is larger than the cache.

A core fetches only so far ahead along each run of memory, so one or two runs leave it waiting. A light kernel
therefore takes turns at a few strands of its tile, and prefetches each strand's next turn. To the kernel, the strands
are rows.
"""

from mshadowpy._runtime.program cimport Stage
from mshadowpy._runtime.routine cimport Operand
from mshadowpy._storage.system cimport LINE_BYTES

cdef enum:
    MIN_STREAMED_COLS = 512  # a shorter row is not worth cutting where its outputs reach a cache line
    MIN_TURNS = 64  # in a strand; the processor takes a while to see that it is one


cdef inline void advance(const Stage* stage, Operand* operands, Py_ssize_t rows, Py_ssize_t cols) noexcept nogil:
    cdef int position
    for position in range(stage.count):
        operands[position].data += rows * operands[position].row_stride + cols * operands[position].col_stride


cdef inline size_t misalignment(const Stage* stage, const Operand* operands, Py_ssize_t rows,
                                Py_ssize_t cols) noexcept nogil:
    """How far from a cache line the outputs that stream are at this point, all in one mask."""
    cdef const Operand* output
    cdef size_t bits = 0
    cdef int position
    for position in range(stage.stream_count):
        output = &operands[stage.streams[position]]
        bits |= <size_t>output.data + rows * output.row_stride + cols * output.col_stride
    return bits % LINE_BYTES


cdef Py_ssize_t head_of(const Stage* stage, const Operand* operands) noexcept nogil:
    """The columns before the narrowest output reaches a cache line. If all do so together, it is there."""
    if stage.stream_count == 0:
        return 0
    cdef const Operand* narrowest = &operands[stage.streams[0]]
    cdef int position
    for position in range(stage.stream_count):
        if operands[stage.streams[position]].col_stride < narrowest.col_stride:
            narrowest = &operands[stage.streams[position]]
    return <unsigned int>(-<size_t>narrowest.data % LINE_BYTES) // <unsigned int>narrowest.col_stride


cdef void take_turns(const Stage* stage, Operand* moved, Py_ssize_t strands, Py_ssize_t cols,
                     bint aligned) noexcept nogil:
    cdef Py_ssize_t turn = stage.call.turn
    cdef int position
    while strands > 1 and cols >= 2 * turn:
        stage.call.function(stage.call, moved, strands, turn, aligned)
        for position in range(stage.count):
            moved[position].data += turn * moved[position].col_stride
        cols -= turn
    stage.call.function(stage.call, moved, strands, cols, aligned)
    advance(stage, moved, 0, cols)


cdef void run_rows(const Stage* stage, Operand* operands, Py_ssize_t row, Py_ssize_t count, Py_ssize_t gap,
                   Py_ssize_t cols) noexcept nogil:
    """Run `count` rows, `gap` apart, whose outputs are aligned alike. One long row is cut into strands."""
    cdef Operand* moved = operands + stage.count
    cdef int position, strands = stage.call.strands
    for position in range(stage.count):
        moved[position] = operands[position]
        moved[position].data += row * operands[position].row_stride
        moved[position].row_stride *= gap
    cdef Py_ssize_t length, head = head_of(stage, moved)
    if head:
        stage.call.function(stage.call, moved, count, head, False)
        advance(stage, moved, 0, head)
        cols -= head
    cdef bint aligned = misalignment(stage, moved, 0, 0) == 0
    if count == 1 and strands > 1 and cols >= strands * MIN_TURNS * stage.call.turn:
        length = (cols // (strands * LINE_BYTES) - 1 | 1) * LINE_BYTES  # so that strands use different sets of a cache
        for position in range(stage.count):
            moved[position].row_stride = length * moved[position].col_stride
        take_turns(stage, moved, strands, length, aligned)
        advance(stage, moved, strands - 1, 0)
        cols -= strands * length
    take_turns(stage, moved, count, cols, aligned)


cdef Py_ssize_t period_of(const Stage* stage, const Operand* operands) noexcept nogil:
    """After how many rows the outputs are aligned as they were."""
    cdef size_t bits = LINE_BYTES
    cdef int position
    for position in range(stage.stream_count):
        bits |= operands[stage.streams[position]].row_stride
    return LINE_BYTES // (bits & -bits)


cdef void run_streaming(const Stage* stage, Operand* operands, Py_ssize_t rows, Py_ssize_t cols) noexcept nogil:
    cdef Py_ssize_t row, gap, period, done = 0
    cdef int strands = stage.call.strands
    if cols < MIN_STREAMED_COLS:
        stage.call.function(stage.call, operands, rows, cols, not (
            misalignment(stage, operands, 0, 0) | misalignment(stage, operands, 1, 0)
            | misalignment(stage, operands, 0, cols)))
        return
    period = period_of(stage, operands)
    while strands > 1:
        gap = (rows - done) // (strands * period) * period
        for row in range(done, done + gap):
            run_rows(stage, operands, row, strands, gap, cols)
        done += strands * gap
        strands -= 1
    for row in range(done, rows):
        run_rows(stage, operands, row, 1, 1, cols)
