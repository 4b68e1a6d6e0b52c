"""Running sums, products and extremes. Each result follows from the one before, so they have NumPy's bits."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from mshadowpy._graph.block cimport View, is_pending
from mshadowpy._graph.layout cimport Layout, result_layout, same_layout
from mshadowpy._ops.dtypes cimport FLOAT32, FLOAT64, INT32, INT64, UINT32, UINT64, DType, dtype_at, held_dtype
from mshadowpy._runtime.boxes cimport share_among
from mshadowpy._runtime.threads cimport SHARE_NS, run_tiles
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.system cimport ceil_div
from mshadowpy._tensor.convert cimport copy_view, empty_view
from mshadowpy._tensor.evaluate cimport readable
from mshadowpy._tensor.reduce cimport MAX, MIN, PROD, SUM, Statistic
from mshadowpy._tensor.views cimport normalize_axis, ravel, steady

# Chosen with `python -m bench.sweep cum`.
cdef enum:
    TOGETHER = 4  # consecutive lines that take turns, so that each hides the others' latency
    TILE_ELEMENTS = 1 << 14
    MIN_BAND = 512  # of lines that lie side by side, for one tile

cdef double ELEMENT_NS = 0.3

ctypedef fused number:
    float
    double
    int32_t
    int64_t
    uint32_t
    uint64_t

# Dense elements, as groups of `inner` lines that lie side by side.
cdef struct Scan:
    const char* source
    char* target  # which may be the source
    int code
    Statistic kind
    Py_ssize_t groups, length, inner
    Py_ssize_t tile_groups, band, bands


cdef inline number following(number total, number x, Statistic kind) noexcept nogil:
    if kind == SUM or kind == PROD:
        return total + x if kind == SUM else total * x
    if number is float or number is double:
        if x != x:
            return total if total != total else x
    if kind == MAX:
        return x if x > total else total
    return x if x < total else total


cdef inline void run_along(const number* source, number* target, Py_ssize_t length, int lines,
                           Statistic kind) noexcept nogil:
    cdef number totals[TOGETHER]
    cdef Py_ssize_t at
    cdef int line
    for line in range(lines):
        totals[line] = target[line * length] = source[line * length]
    for at in range(1, length):
        for line in range(lines):
            totals[line] = following(totals[line], source[line * length + at], kind)
        for line in range(lines):
            target[line * length + at] = totals[line]


cdef inline void run_across(const number* source, number* target, const Scan* job, Py_ssize_t count,
                            Statistic kind) noexcept nogil:
    cdef Py_ssize_t at, inner = job.inner
    for at in range(count):
        target[at] = source[at]
    for _ in range(job.length - 1):
        source += inner
        target += inner
        for at in range(count):
            target[at] = following(target[at - inner], source[at], kind)


cdef inline void run_groups(number* element, const Scan* job, Py_ssize_t tile, Statistic kind) noexcept nogil:
    cdef Py_ssize_t group = tile // job.bands * job.tile_groups, first = tile % job.bands * job.band, start
    cdef Py_ssize_t end = min(group + job.tile_groups, job.groups)
    while group < end:
        start = group * job.length * job.inner + first
        if job.inner > 1:
            run_across(<number*>job.source + start, <number*>job.target + start, job,
                       min(job.band, job.inner - first), kind)
        elif group + TOGETHER <= end:
            run_along(<number*>job.source + start, <number*>job.target + start, job.length, TOGETHER, kind)
            group += TOGETHER - 1
        else:
            run_along(<number*>job.source + start, <number*>job.target + start, job.length, 1, kind)
        group += 1


cdef inline void run_typed(const Scan* job, Py_ssize_t tile, Statistic kind) noexcept nogil:
    if job.code == FLOAT32:
        run_groups(<float*>NULL, job, tile, kind)
    elif job.code == FLOAT64:
        run_groups(<double*>NULL, job, tile, kind)
    elif kind >= MAX and job.code == INT32:  # sums and products wrap, so they are unsigned
        run_groups(<int32_t*>NULL, job, tile, kind)
    elif kind >= MAX and job.code == INT64:
        run_groups(<int64_t*>NULL, job, tile, kind)
    elif job.code <= UINT32:
        run_groups(<uint32_t*>NULL, job, tile, kind)
    else:
        run_groups(<uint64_t*>NULL, job, tile, kind)


cdef void run_tile(void* job, int worker, Py_ssize_t tile, bint is_first) noexcept nogil:
    if (<Scan*>job).kind == SUM:  # as a constant, so that each loop is compiled by itself
        run_typed(<Scan*>job, tile, SUM)
    elif (<Scan*>job).kind == PROD:
        run_typed(<Scan*>job, tile, PROD)
    elif (<Scan*>job).kind == MAX:
        run_typed(<Scan*>job, tile, MAX)
    else:
        run_typed(<Scan*>job, tile, MIN)


cdef int run(Scan* job) except -1:
    cdef double work_ns = ELEMENT_NS * job.groups * job.length * job.inner
    job.tile_groups, job.band, job.bands = job.groups, job.inner, 1
    if work_ns < 2 * SHARE_NS:
        run_tile(job, 0, 0, True)
        return 0
    cdef int threads = share_among(work_ns)
    job.tile_groups = ceil_div(TILE_ELEMENTS, job.length * job.inner)
    if job.inner == 1:
        job.tile_groups = ceil_div(job.tile_groups, TOGETHER) * TOGETHER
    elif job.groups < threads:
        job.band = max(ceil_div(job.inner, threads), MIN_BAND)
        job.bands = ceil_div(job.inner, job.band)
    cdef Py_ssize_t tiles = ceil_div(job.groups, job.tile_groups) * job.bands
    with nogil:
        run_tiles(run_tile, job, sizeof(Scan), 0, tiles, threads, work_ns / tiles)
    return 0


cdef DType running_dtype(DType own, object asked):
    if asked is not None:
        return own if held_dtype(asked) is own else None
    if own.kind in b"biu":
        return dtype_at(UINT64 if own.kind == c'u' else INT64)
    return own


cdef View scan(Statistic kind, View x, object axis, object dtype):
    cdef DType running = running_dtype(x.layout.dtype, x.layout.dtype.descr if kind >= MAX and dtype is None else dtype)
    if running is None or x.block.device != HOST or x.layout.ndim == 0 or x.layout.size == 0:
        return None
    if not (INT32 <= running.code <= UINT64 or FLOAT32 <= running.code <= FLOAT64):
        return None
    x = ravel(x, None) if axis is None and x.layout.ndim > 1 else steady(x)
    cdef int along = 0 if axis is None else normalize_axis(axis, x.layout.ndim)
    cdef void* operand = <void*>x.layout
    cdef Layout layout = result_layout("scan", running, &operand, 1)
    # Anything else is computed, cast or copied into the result first.
    cdef bint is_ready = not is_pending(x.block) and same_layout(x.layout, layout)
    is_ready = is_ready and <size_t>readable(x) % running.itemsize == 0
    cdef View result = empty_view(layout) if is_ready else copy_view(x, layout)
    cdef Scan job
    job.target = readable(result)
    job.source = readable(x) if is_ready else job.target
    job.code, job.kind, job.length = running.code, kind, layout.shape[along]
    job.inner = layout.strides[along] // running.itemsize if job.length > 1 else layout.size
    job.groups = layout.size // (job.length * job.inner)
    run(&job)
    return result
