"""Runs a program's stages on one tile. Nothing here needs the GIL, allocates or fails."""

from mshadowpy._ops.order cimport CHAIN, LANES_PIECE
from mshadowpy._plan.codes cimport COLS, ROW_PADDING, ROWS
from mshadowpy._plan.domain cimport NO_STRIDES, Strides
from mshadowpy._plan.geometry cimport Geometry
from mshadowpy._runtime.packing cimport Packed, Tile, divide, group_offset, pack, unpack
from mshadowpy._runtime.program cimport COMPUTE, PACK, Buffer, Program, Stage
from mshadowpy._runtime.routine cimport Call, Operand
from mshadowpy._runtime.streaming cimport run_streaming
from mshadowpy._runtime.tiling cimport Tiling
from mshadowpy._storage.system cimport LINE_BYTES, ceil_div, prefetch, round_up

cdef enum:
    # After each buffer. It takes a last vector that starts off the padding's grid, puts buffers in different sets of
    # the cache, and lets NumPy see that they are apart.
    GAP_BYTES = ROW_PADDING * 8 + LINE_BYTES
    FRAME_GAP_BYTES = 8192  # or a core would prefetch the lines that the next worker writes

# At the start of a worker's scratch.
cdef struct Frame:
    Operand* slots
    Operand* operands  # of the stage that is running; then as many again, for its pieces
    Packed* packed  # by stage
    char* partials


cdef inline Py_ssize_t piece_length(const Job* job) noexcept nogil:
    return LANES_PIECE if job.geometry.reduced == COLS else CHAIN


cdef Py_ssize_t lay_out_frame(const Job* job, char* start) noexcept nogil:
    """Return the size of a frame, and set one up at `start` unless that is NULL."""
    cdef Frame* frame = <Frame*>start
    cdef Py_ssize_t pitch, rows, slots = (<Program>job.program).argument_count + (<Program>job.program).buffer_count
    cdef Py_ssize_t operands = slots + 2 * (<Program>job.program).max_operands
    cdef Py_ssize_t size = sizeof(Frame) + operands * sizeof(Operand)
    cdef const Buffer* buffer
    cdef int position
    if start:
        frame.slots = <Operand*>(frame + 1)
        frame.operands = frame.slots + slots
        frame.packed = <Packed*>(start + size)
        for position in range((<Program>job.program).stage_count):
            frame.packed[position].tile.rows = 0
    size = round_up(size + (<Program>job.program).stage_count * sizeof(Packed), LINE_BYTES)
    for position in range((<Program>job.program).buffer_count):
        buffer = &(<Program>job.program).buffers[position]
        pitch = buffer.itemsize * (job.setup.tiling.pitch if buffer.varies & COLS else 1)
        if start:
            frame.slots[(<Program>job.program).argument_count + position] = Operand(
                start + size, pitch if buffer.varies & ROWS else 0, buffer.itemsize if buffer.varies & COLS else 0)
        rows = job.setup.tiling.tile_rows if buffer.varies & COLS else round_up(job.setup.tiling.tile_rows, ROW_PADDING)
        size += round_up(pitch * (rows if buffer.varies & ROWS else 1 if buffer.varies else ROW_PADDING), LINE_BYTES)
        size += GAP_BYTES
    if start:
        frame.partials = start + size
    return size


cdef inline Py_ssize_t fold_room(const Job* job) noexcept nogil:
    """The room that one reduction needs for the results of a tile's pieces, and of theirs."""
    cdef bint along = job.geometry.reduced == COLS
    cdef Py_ssize_t length = job.setup.tiling.tile_cols if along else job.setup.tiling.tile_rows, rounds = 0
    while length > piece_length(job):
        length = ceil_div(length, piece_length(job))
        rounds += length
    return round_up(rounds * (job.setup.tiling.tile_rows if along else job.setup.tiling.tile_cols), LINE_BYTES)


cdef Py_ssize_t frame_size(const Job* job) noexcept nogil:
    cdef Py_ssize_t fold_bytes = (<Program>job.program).fold_bytes
    return lay_out_frame(job, NULL) + (fold_room(job) * fold_bytes if fold_bytes else 0) + FRAME_GAP_BYTES


cdef inline void copy_operand(Operand* target, const Operand* source) noexcept nogil:
    """Field by field: a wider load would wait until the writes of those had reached the cache."""
    target.data, target.row_stride, target.col_stride = source.data, source.row_stride, source.col_stride


cdef inline Operand results_at(char* data, Py_ssize_t itemsize, bint along) noexcept nogil:
    return Operand(data, itemsize, 0) if along else Operand(data, 0, itemsize)


cdef inline Operand terms_at(char* data, Py_ssize_t itemsize, Py_ssize_t kept, bint along) noexcept nogil:
    return Operand(data, itemsize, kept * itemsize) if along else Operand(data, kept * itemsize, itemsize)


cdef Py_ssize_t fold_pieces(const Job* job, const Call* call, const Operand* operands, Operand* moved, int inputs,
                            int count, Py_ssize_t length, Py_ssize_t kept) noexcept nogil:
    """Call a reducing routine on each piece. Operands from `inputs` on get the next row of results each time."""
    cdef bint along = job.geometry.reduced == COLS
    cdef Py_ssize_t piece = piece_length(job), pieces = ceil_div(length, piece), number, size, stride
    cdef int position
    for number in range(pieces):
        for position in range(count):
            copy_operand(&moved[position], &operands[position])
            if position < inputs:
                stride = piece * (operands[position].col_stride if along else operands[position].row_stride)
            else:
                stride = kept * (operands[position].row_stride if along else operands[position].col_stride)
            moved[position].data += number * stride
        size = min(piece, length - number * piece)
        call.function(call, moved, kept if along else size, size if along else kept, False)
    return pieces


cdef void run_long_fold(const Job* job, Frame* frame, const Stage* stage, Py_ssize_t length,
                        Py_ssize_t kept) noexcept nogil:
    cdef bint along = job.geometry.reduced == COLS
    cdef int position, inputs = stage.count - stage.fold_count
    cdef Operand* moved = frame.operands + stage.count
    cdef Operand pair[2]
    cdef const Call* fold
    cdef char* place = frame.partials
    for position in range(stage.fold_count):
        frame.operands[inputs + position] = results_at(place, stage.folds[position].itemsize, along)
        place += fold_room(job) * stage.folds[position].itemsize
    cdef Py_ssize_t left, pieces
    pieces = fold_pieces(job, stage.call, frame.operands, moved, inputs, stage.count, length, kept)
    for position in range(stage.fold_count):
        fold = stage.folds[position]
        place = frame.operands[inputs + position].data
        left = pieces
        while left > piece_length(job):
            pair[0] = terms_at(place, fold.itemsize, kept, along)
            place += left * kept * fold.itemsize
            pair[1] = results_at(place, fold.itemsize, along)
            left = fold_pieces(job, fold, pair, moved, 1, 2, left, kept)
        pair[0] = terms_at(place, fold.itemsize, kept, along)
        pair[1] = frame.slots[stage.slots[inputs + position]]
        fold.function(fold, pair, kept if along else left, left if along else kept, False)


cdef inline void compute(const Job* job, Frame* frame, const Stage* stage, const Tile* tile) noexcept nogil:
    cdef Operand* operands = frame.operands
    cdef const Operand* slot
    cdef Py_ssize_t rows = tile.rows if stage.varies & ROWS else 1, cols = tile.cols if stage.varies & COLS else 1
    cdef int position
    if stage.varies == ROWS:
        rows, cols = 1, rows
        for position in range(stage.count):
            slot = &frame.slots[stage.slots[position]]
            operands[position] = Operand(slot.data, 0, slot.row_stride)
    else:
        for position in range(stage.count):
            copy_operand(&operands[position], &frame.slots[stage.slots[position]])
    if stage.fold_count:
        if job.geometry.reduced == COLS and cols > LANES_PIECE:
            run_long_fold(job, frame, stage, cols, rows)
            return
        if job.geometry.reduced == ROWS and rows > CHAIN:
            run_long_fold(job, frame, stage, rows, cols)
            return
    if job.setup.stream and (stage.stream_count or stage.call.strands > 1) and not stage.fold_count:
        run_streaming(stage, operands, rows, cols)
    else:  # it may still prefetch
        stage.call.function(stage.call, operands, rows, cols, job.setup.stream)


cdef inline void bind_partials(const Job* job, Operand* slots, const Tile* tile, Py_ssize_t outer,
                               Py_ssize_t piece) noexcept nogil:
    cdef bint along = job.geometry.reduced == COLS
    cdef Py_ssize_t itemsize, kept = job.setup.tiling.rows if along else job.setup.tiling.cols
    cdef Py_ssize_t first = (outer * job.pieces + piece) * kept + (tile.first_row if along else tile.first_col)
    cdef int position
    for position in range(partials_of(job)):
        itemsize = job.partial_itemsizes[position]
        if job.finishing:
            slots[position] = terms_at(job.partials[position] + first * itemsize, itemsize, kept, along)
        else:
            slots[position] = results_at(job.partials[position] + first * itemsize, itemsize, along)


cdef void fetch_geometry(const Job* job) noexcept nogil:
    """Ask for what the caller may have just written all at once: line after line, it would take a microsecond."""
    cdef int position
    prefetch(job.program)
    prefetch(&job.geometry.outer)
    prefetch(&job.geometry.reduced)
    for position in range(job.strides_count):
        prefetch(&job.strides[position])


cdef void run_tile(void* untyped, int worker, Py_ssize_t number, bint is_first) noexcept nogil:
    cdef Job* job = <Job*>untyped
    cdef const Geometry* geometry = job.geometry
    cdef const Tiling* tiling = &job.setup.tiling
    if is_first and worker:
        fetch_geometry(job)
    cdef Frame* frame = <Frame*>(job.frames + worker * job.setup.frame_bytes)
    if is_first:
        lay_out_frame(job, <char*>frame)

    cdef Py_ssize_t outer = divide(&number, geometry.outer.length) if job.setup.outer_first else 0
    cdef Py_ssize_t col_tile = divide(&number, tiling.col_tiles), row_tile = divide(&number, tiling.row_tiles)
    cdef Tile tile
    outer += number
    tile.first_row = row_tile * tiling.tile_rows
    tile.first_col = col_tile * tiling.tile_cols
    tile.rows = min(tiling.tile_rows, tiling.rows - tile.first_row)
    tile.cols = min(tiling.tile_cols, tiling.cols - tile.first_col)

    cdef const Strides* strides
    cdef char* data
    cdef int position
    for position in range(job.access_count):
        strides = &job.strides[job.accesses[position].strides]
        data = job.accesses[position].data + tile.first_row * strides.row + tile.first_col * strides.col
        if outer and job.accesses[position].strides != NO_STRIDES:
            data += group_offset(&geometry.outer, strides, outer)
        frame.slots[position] = Operand(data, strides.row, strides.col)
    if job.pieces:
        bind_partials(job, frame.slots + job.access_count, &tile, outer,
                      col_tile if geometry.reduced == COLS else row_tile)

    cdef const Stage* stage
    cdef int argument
    for position in range((<Program>job.program).stage_count):
        stage = &(<Program>job.program).stages[position]
        if stage.kind == COMPUTE:
            compute(job, frame, stage, &tile)
            continue
        argument = stage.slots[stage.kind != PACK]
        strides = &job.strides[job.accesses[argument].strides if argument < job.access_count else NO_STRIDES]
        if stage.kind == PACK:
            pack(stage, frame.slots, strides, geometry, tile, &frame.packed[position])
        else:
            unpack(stage, frame.slots, strides, geometry, tile)
