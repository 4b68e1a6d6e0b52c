"""Moves a tile between an access and scratch, where the tile's rows or columns may span several axes."""

from mshadowpy._plan.codes cimport COLS, ROWS
from mshadowpy._plan.domain cimport Strides
from mshadowpy._plan.geometry cimport MIN_TRANSPOSED, Geometry, Group
from mshadowpy._runtime.program cimport Stage
from mshadowpy._runtime.routine cimport Call, Operand

cdef enum:
    MAX_PERIOD = 64

cdef struct Move:
    const Call* call
    const Strides* strides
    int far  # which of the routine's two operands is the access


cdef inline void copy(const Move* move, Operand far, Operand near, Py_ssize_t rows, Py_ssize_t cols) noexcept nogil:
    cdef Operand operands[2]
    operands[move.far] = far
    operands[1 - move.far] = near
    move.call.function(move.call, operands, rows, cols, False)


cdef void move_range(const Move* move, const Group* group, Py_ssize_t first, Py_ssize_t count, char* base,
                     Py_ssize_t row_stride, Operand near, Py_ssize_t rows) noexcept nogil:
    """Move a range of a group's positions, for each of several rows."""
    cdef int level = group.count - 2
    cdef Py_ssize_t run = group.extents[level + 1], period = run, periods, moved, part, position, into
    cdef Py_ssize_t step = move.strides.along[group.axes[level + 1]]
    while level > 0 and period * group.extents[level] <= MAX_PERIOD:
        period *= group.extents[level]
        level -= 1
    while count:
        position = first
        into = divide(&position, period)
        if rows == 1 and level >= 0 and into == 0 and count >= period:
            # Whole periods at once, as the rows of a copy, so that short runs do not cost a call each.
            periods = min(count // period, group.extents[level] - divide(&position, group.extents[level]))
            for part in range(period // run):
                copy(move,
                     Operand(base + group_offset(group, move.strides, first + part * run),
                             move.strides.along[group.axes[level]], step),
                     Operand(near.data + part * run * near.col_stride, period * near.col_stride, near.col_stride),
                     periods, run)
            moved = periods * period
        else:
            moved = min(count, run - divide(&into, run))
            copy(move, Operand(base + group_offset(group, move.strides, first), row_stride, step), near, rows, moved)
        first += moved
        count -= moved
        near.data += moved * near.col_stride


cdef void move_scattered(const Move* move, char* base, Operand near, const Geometry* geometry, Tile tile,
                         int varies) noexcept nogil:
    cdef const Group* cols = &geometry.cols
    cdef Py_ssize_t row
    if not varies & COLS or cols.count == 0:
        move_range(move, &geometry.rows, tile.first_row, tile.rows, base, 0, Operand(near.data, 0, near.row_stride), 1)
    elif geometry.rows.count <= 1 and tile.rows * cols.extents[cols.count - 1] > tile.cols:
        move_range(move, cols, tile.first_col, tile.cols, base + tile.first_row * move.strides.row, move.strides.row,
                   near, tile.rows)
    else:
        for row in range(tile.rows):
            move_range(move, cols, tile.first_col, tile.cols,
                       base + group_offset(&geometry.rows, move.strides, tile.first_row + row), 0, near, 1)
            near.data += near.row_stride


cdef inline bint spans_axes(const Stage* stage, const Geometry* geometry) noexcept nogil:
    if not stage.scattered:
        return False
    return (stage.varies & ROWS and geometry.rows.count > 1) or (stage.varies & COLS and geometry.cols.count > 1)


cdef inline char* origin(Operand access, Tile tile) noexcept nogil:
    """Undo the executor's step to the tile, which is right only for an access with one stride to a group."""
    return access.data - tile.first_row * access.row_stride - tile.first_col * access.col_stride


cdef inline Tile varied_part(Tile tile, int varies) noexcept nogil:
    if not varies & ROWS:
        tile.first_row, tile.rows = 0, 1
    if not varies & COLS:
        tile.first_col, tile.cols = 0, 1
    return tile


cdef void move_plain(const Stage* stage, Operand source, Operand target, Tile tile) noexcept nogil:
    cdef const Call* call = stage.call if min(tile.rows, tile.cols) >= MIN_TRANSPOSED else stage.small_call
    cdef Operand[2] operands = [source, target]
    if call != stage.small_call and source.row_stride != call.itemsize:
        # The transposing routine reads along rows.
        operands[0] = Operand(source.data, source.col_stride, source.row_stride)
        operands[1] = Operand(target.data, target.col_stride, target.row_stride)
        tile.rows, tile.cols = tile.cols, tile.rows
    call.function(call, operands, tile.rows, tile.cols, False)


cdef void pack(const Stage* stage, const Operand* slots, const Strides* strides, const Geometry* geometry, Tile tile,
               Packed* last) noexcept nogil:
    cdef Operand access = slots[stage.slots[0]]
    cdef bint spans = spans_axes(stage, geometry)
    cdef char* data = origin(access, tile) if spans else access.data
    cdef Move move = Move(stage.call, strides, 0)
    tile = varied_part(tile, stage.varies)
    if geometry.cols.count > 1 and strides.along[geometry.cols.axes[0]] == 0:
        tile.first_col %= geometry.cols.length // geometry.cols.extents[0]
    if data == last.data and tile.rows <= last.tile.rows and tile.cols <= last.tile.cols:
        if tile.first_row == last.tile.first_row and tile.first_col == last.tile.first_col:
            return
    last[0] = Packed(data, tile)
    if spans:
        move_scattered(&move, data, slots[stage.slots[1]], geometry, tile, stage.varies)
    else:
        move_plain(stage, access, slots[stage.slots[1]], tile)


cdef void unpack(const Stage* stage, const Operand* slots, const Strides* strides, const Geometry* geometry,
                 Tile tile) noexcept nogil:
    cdef Operand access = slots[stage.slots[1]]
    cdef Move move = Move(stage.call, strides, 1)
    if spans_axes(stage, geometry):
        move_scattered(&move, origin(access, tile), slots[stage.slots[0]], geometry, varied_part(tile, stage.varies),
                       stage.varies)
    else:
        move_plain(stage, slots[stage.slots[0]], access, varied_part(tile, stage.varies))
