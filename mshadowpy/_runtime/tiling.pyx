"""The size of a tile. It affects speed alone, never a result."""

from mshadowpy._ops.order cimport CHAIN, LANES_PIECE
from mshadowpy._plan.codes cimport COLS, ROW_PADDING, ROWS
from mshadowpy._plan.geometry cimport MIN_TRANSPOSED, Geometry
from mshadowpy._runtime.program cimport Program
from mshadowpy._runtime.threads cimport BALANCED_NS
from mshadowpy._storage.system cimport ceil_div, round_up

# Chosen with `python -m bench`.
cdef enum:
    CACHE_BYTES = 32768  # what the stages of one tile work on, so that it stays in the first-level cache
    MIN_POINTS = 512  # with fewer, calling the stages costs more than the cache saves
    MAX_POINTS = 1 << 17  # for one kernel alone, which has no use for a cache
    CACHED_PASS_BYTES = 1 << 25  # the next pass may find some tiles of one this small in a cache, if they are
    CACHED_TILE_BYTES = 1 << 18  # no larger than this
    TILES_PER_THREAD = 4  # so that a thread which starts late or runs slowly leaves its tiles to the others
    LEAD_NS = 300  # for a worker to hear of a job, and the caller of its end; the last tile is that much shorter
    ALIGNED_COLS = 64  # tiles then start on a cache line, and only a row's last has a partial vector
    TRANSPOSED_BYTES = 1 << 18
    TRANSPOSED_ROWS = 48  # which leaves rows of 8-byte elements long enough to be streamed
    MIN_REDUCED_COLS = 128  # shorter runs of memory defeat the prefetcher
    MAX_FINELY_SPLIT = 1 << 18  # points; one thread reduces the results of their pieces


cdef inline Py_ssize_t even_share(Py_ssize_t length, Py_ssize_t most, Py_ssize_t unit, int takers,
                                  double lead=0) noexcept:
    """A multiple of `unit` near `most`, that cuts `length` into parts of about one size, as many for each taker.

    The last part is shorter by `lead` of the whole.
    """
    if length <= most:
        return length
    cdef Py_ssize_t parts = ceil_div(ceil_div(length, most), takers) * takers
    cdef Py_ssize_t spare = <Py_ssize_t>(length * min(lead, 0.5 / parts)) if takers > 1 else 0
    return min(length, ceil_div(ceil_div(length + spare, parts), unit) * unit)


cdef Py_ssize_t piece_of_split(const Geometry* geometry) noexcept:
    """Either level of a chain's tree gives the same bits. The lower gives threads the rows that other passes do."""
    if geometry.reduced == COLS:
        return LANES_PIECE
    if geometry.cols.length >= MIN_REDUCED_COLS and geometry.outer.length == 1:
        if geometry.rows.length * geometry.cols.length <= MAX_FINELY_SPLIT:
            return CHAIN
    return CHAIN * CHAIN


cdef void choose_tiles(Tiling* tiling, const Geometry* geometry, Program program, bint pieces, int threads,
                       double work_ns) noexcept:
    """Complete a tiling whose `rows` and `cols` are set. With `pieces`, the reduced axis is cut too."""
    cdef Py_ssize_t rows = tiling.rows, cols = tiling.cols, points = MAX_POINTS, unit = ALIGNED_COLS
    if rows * cols > MIN_POINTS:
        if program.scratch_bytes or program.stage_count > 1 or geometry.interleaved:
            points = max(CACHE_BYTES // (program.scratch_bytes + program.touched_bytes + 1), MIN_POINTS)
            points = round_up(points, MIN_POINTS)
        elif geometry.outer.length * rows * cols * program.touched_bytes < CACHED_PASS_BYTES:
            points = CACHED_TILE_BYTES // (program.touched_bytes + 1)
        if geometry.transposed and rows >= TRANSPOSED_ROWS:  # fewer are whole runs of a source, which need no band
            points = max(points, TRANSPOSED_BYTES // max(program.scratch_bytes, 4))
    cdef Py_ssize_t band = points // min(rows, TRANSPOSED_ROWS) if geometry.transposed else 0
    # Threads that took turns at outer positions which share lines of cache would fight over every line.
    cdef Py_ssize_t dealt_outer = 1 if geometry.interleaved and geometry.outer.count == 1 else geometry.outer.length
    if threads > 1:
        parts = threads * TILES_PER_THREAD if work_ns > threads * BALANCED_NS else threads
        points = min(points, ceil_div(dealt_outer * rows * cols, parts))
    if geometry.cols.count > 1 and geometry.reduced != COLS:
        # Whole periods of the joined axes, so that a short operand which repeats is packed only once.
        unit = CHAIN * (cols // geometry.cols.extents[0])

    cdef double lead = LEAD_NS / work_ns
    cdef int takers = threads if dealt_outer == 1 else 1
    if geometry.reduced == ROWS or geometry.woven:
        rows = min(rows, piece_of_split(geometry)) if pieces else rows
        if rows * cols > points:
            cols = even_share(cols, max(points // rows, MIN_REDUCED_COLS), unit, takers if rows == tiling.rows else 1)
    else:
        if geometry.reduced == COLS:
            cols = min(cols, LANES_PIECE) if pieces else cols
        elif geometry.transposed and rows * cols > points:
            # Threads get fewer rows sooner than parts of rows: each would prefetch the lines that the other writes.
            cols = even_share(cols, max(min(band, points // min(rows, CHAIN)), ALIGNED_COLS), CHAIN, 1)
        else:
            cols = even_share(cols, points, unit, takers if rows == 1 else 1, lead)
        if rows * cols > points:
            unit = MIN_TRANSPOSED if geometry.transposed and points >= MIN_TRANSPOSED * cols else 1
            rows = even_share(rows, max(points // cols, 1), unit, takers, lead)
    tiling.tile_rows = rows
    tiling.tile_cols = cols
    tiling.row_tiles = ceil_div(tiling.rows, rows)
    tiling.col_tiles = ceil_div(tiling.cols, cols)
    tiling.count = geometry.outer.length * tiling.row_tiles * tiling.col_tiles
    # A kernel likes aligned rows, and a lone loop likes to see the tile as one row.
    tiling.pitch = round_up(cols, ROW_PADDING) if program.fused else cols
    if geometry.transposed and tiling.pitch % 128 == 0:
        tiling.pitch += ROW_PADDING  # or a column of the buffer would lie in a few sets of the cache
