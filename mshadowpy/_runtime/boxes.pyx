"""Strided copies on the host that need no plan: for tensors too small to repay a pass, and for the pieces of a join.

The pieces of a padded or a rolled tensor share cache lines. So a tile is the same fraction of every piece, and the
result is swept once.
"""

from mshadowpy._graph.block cimport Block, Edge, loop_of, scalar_bytes
from mshadowpy._graph.form cimport MAP, MEMORY
from mshadowpy._graph.layout cimport MAX_DIMS, Layout
from mshadowpy._runtime.copies cimport copy_strided, end_stream
from mshadowpy._runtime.launch cimport running_count
from mshadowpy._runtime.routine cimport Operand
from mshadowpy._runtime.threads cimport run_tiles, threads_for
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.pool cimport take
from mshadowpy._storage.system cimport LINE_BYTES, STREAMED_BYTES, ceil_div, magnitude

from mshadowpy._runtime.threads import get_num_threads

# Chosen with `python -m bench.features`.
cdef enum:
    MAX_WORD_BYTES = 16
    # A tile of fewer words, or of fewer rows that are whole cache lines, does not repay its call.
    TINY_TILE = 32
    FEW_ROWS = 8
    SMALL_TRANSPOSE_BYTES = 1 << 18
    SMALL_COPY_WORDS = 1024  # beyond this a pass wins, for words of 1 or 2 bytes that move one at a time
    KEEP_GIL_BYTES = 1 << 16
    TILE_BYTES = 1 << 16
    MIN_SHARE_BYTES = 2048  # of one box in one tile, on average

cdef struct Job:
    const Box* boxes
    Py_ssize_t count
    Py_ssize_t shares  # into which each box is cut
    Py_ssize_t groups  # of boxes; a tile is one share of one group
    bint stream


cdef int best_rows(const Axis* axes, int count, Axis cols, Py_ssize_t word_bytes) noexcept:
    """The axis along which a transposed source is consecutive, or else the innermost; unless that leaves tiles tiny."""
    cdef int axis, best = count - 1
    for axis in range(count if magnitude(cols.source) > word_bytes else 0):
        if axes[axis].source == word_bytes:
            best = axis
    cdef bint whole_lines = cols.source == word_bytes and cols.extent * word_bytes >= LINE_BYTES
    for axis in range(count - 1, -1, -1):
        if axes[best].extent < FEW_ROWS if whole_lines else axes[best].extent * cols.extent < TINY_TILE:
            best = axis if axes[axis].extent >= 4 * axes[best].extent else best
    return best


cdef bint describe_box(Box* box, Layout target, Layout source) noexcept:
    cdef Axis axes[MAX_DIMS]
    cdef Py_ssize_t run, stride, word_bytes = target.dtype.itemsize
    cdef int position, axis, count = 0, lead = target.ndim - (0 if source is None else source.ndim)
    for position in range(target.rank):
        axis = target.order[position]
        stride = source.strides[axis - lead] if axis >= lead and source.shape[axis - lead] != 1 else 0
        count = append_axis(axes, count, Axis(target.shape[axis], target.strides[axis], stride))
    if count > 1 and axes[count - 1].target == word_bytes == axes[count - 1].source:
        run = word_bytes * axes[count - 1].extent
        if run <= MAX_WORD_BYTES and not run & (run - 1):
            word_bytes = run
            count -= 1
    if count > MAX_AXES + 2:
        return False
    box.size_bytes = target.size * target.dtype.itemsize
    box.word_bytes = word_bytes
    box.cols = axes[count - 1] if count else Axis(1, word_bytes, word_bytes)
    box.rows = Axis(1, 0, 0)
    box.outer_count = 0
    if count > 1:
        position = best_rows(axes, count - 1, box.cols, word_bytes)
        box.rows = axes[position]
        for axis in range(count - 1):
            if axis != position:
                box.outer[box.outer_count] = axes[axis]
                box.outer_count += 1
    return True


cdef void copy_box(const Box* box, bint stream) noexcept nogil:
    cdef Py_ssize_t at[MAX_AXES]
    cdef Py_ssize_t target = 0, source = 0
    cdef Operand[2] operands = [Operand(NULL, box.rows.source, box.cols.source),
                                Operand(NULL, box.rows.target, box.cols.target)]
    cdef int axis
    for axis in range(box.outer_count):
        at[axis] = 0
    while True:
        operands[0].data, operands[1].data = <char*>box.source + source, box.target + target
        copy_strided(operands, box.rows.extent, box.cols.extent, box.word_bytes, stream)
        if not advance(box.outer, box.outer_count, at, &target, &source):
            return


cdef Axis* outermost(Box* box) noexcept nogil:
    """The axis with the longest steps in the target, of those that have any."""
    cdef Axis* found = &box.rows if box.rows.extent > 1 else &box.cols
    cdef int axis
    for axis in range(box.outer_count):
        if box.outer[axis].extent > 1 and box.outer[axis].target > found.target:
            found = &box.outer[axis]
    return found


cdef void copy_share(Box box, Py_ssize_t share, Py_ssize_t shares, bint stream) noexcept nogil:
    """Copy a part of the target's outermost axis; or, if that is too short, a share of one of its positions."""
    cdef Axis* axis = outermost(&box)
    cdef Py_ssize_t extent = axis.extent, first = extent * share // shares, low, high
    box.target += first * axis.target
    box.source += first * axis.source
    if extent >= shares or axis == &box.cols:
        axis.extent = extent * (share + 1) // shares - first
        if axis.extent:
            copy_box(&box, stream)
    else:
        axis.extent = 1
        low, high = ceil_div(first * shares, extent), ceil_div((first + 1) * shares, extent)  # the shares that it has
        copy_share(box, share - low, high - low, stream)


cdef void run_tile(void* given, int worker, Py_ssize_t tile, bint is_first) noexcept nogil:
    cdef const Job* job = <Job*>given
    cdef Py_ssize_t number, group = tile // job.shares
    for number in range(job.count * group // job.groups, job.count * (group + 1) // job.groups):
        copy_share(job.boxes[number], tile % job.shares, job.shares, job.stream)
    if job.stream:
        end_stream()


cdef int share_among(double work_ns) except -1:
    get_num_threads()  # which settles the default, if no pass has yet
    return threads_for(work_ns, running_count)


cdef int copy_boxes(const Box* boxes, Py_ssize_t count) except -1:
    cdef Py_ssize_t number, size_bytes = 0
    for number in range(count):
        size_bytes += boxes[number].size_bytes
    if size_bytes <= KEEP_GIL_BYTES:
        for number in range(count):
            copy_box(&boxes[number], False)
        return 0
    cdef int threads = share_among(<double>size_bytes / BYTES_PER_NS)
    cdef Py_ssize_t tiles = ceil_div(ceil_div(size_bytes, TILE_BYTES), threads) * threads
    cdef Py_ssize_t shares = max(min(tiles, size_bytes // (count * MIN_SHARE_BYTES)), 1)
    cdef Job job = Job(boxes, count, shares, min(ceil_div(tiles, shares), count), size_bytes >= STREAMED_BYTES)
    tiles = job.shares * job.groups
    with nogil:
        run_tiles(run_tile, &job, sizeof(job), 0, tiles, threads, <double>size_bytes / BYTES_PER_NS / tiles)
    return 0


cdef bint store_copy(Block node) except -1:
    if node.state != MAP or not loop_of(node).is_cast or node.size_bytes > SMALL_TRANSPOSE_BYTES:
        return False
    cdef Edge* edge = &node.edges[0]
    cdef Layout source = <Layout>edge.layout if edge.block else None, layout = <Layout>node.layout
    if node.device != HOST or running_count or loop_of(node).input_codes[0] != layout.dtype.code:
        return False
    if edge.block and ((<Block>edge.block).data == NULL or source.dtype is not layout.dtype):
        return False
    cdef Box box
    if not describe_box(&box, layout, source):
        return False
    cdef bint transposes = box.rows.source == box.word_bytes < box.cols.source
    cdef bint is_one_run = box.rows.extent == 1 and box.cols.source == box.word_bytes
    if node.size_bytes > (SMALL_RUN_BYTES if is_one_run else SMALL_COPY_BYTES):
        if not (transposes and box.rows.extent * box.cols.extent >= 4 * TINY_TILE):
            return False
    if box.word_bytes < 4 and magnitude(box.cols.source) > box.word_bytes and layout.size > SMALL_COPY_WORDS:
        return False
    box.source = (<Block>edge.block).data + edge.offset if edge.block else scalar_bytes(edge)
    box.target = take(node.size_bytes)
    copy_box(&box, False)
    node.data = box.target
    node.drop_node(MEMORY)
    return True
