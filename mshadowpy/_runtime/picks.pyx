"""Reads indices on the host with no plan: to check their range, and to gather where a pass would not pay."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.layout cimport MAX_DIMS, Layout
from mshadowpy._runtime.boxes cimport BYTES_PER_NS, Axis, advance, append_axis, share_among
from mshadowpy._runtime.copies cimport copy_bytes, copy_strided
from mshadowpy._runtime.routine cimport Operand
from mshadowpy._runtime.threads cimport run_tiles
from mshadowpy._storage.system cimport atomic_exchange, ceil_div

# Chosen with `python -m bench.features`.
cdef enum:
    SCANNED_BYTES = 1 << 16  # in one tile
    PICKS_PER_TILE = 8192
    LONG_ROW = 16

cdef double PICK_NS = 0.6

ctypedef fused integer:
    int32_t
    int64_t

cdef struct Scan:
    const char* indices
    Py_ssize_t size_bytes, itemsize, length
    int64_t found[3]  # for each span, whether some tile has it

cdef struct Picks:
    char* target
    const char* source
    const char* indices
    bint wide  # the indices are int64
    Choice choice
    Py_ssize_t word_bytes  # what one index picks
    Py_ssize_t slab_bytes  # of the target, for each position on the outermost axis
    Py_ssize_t shares
    int64_t failed
    int count
    Axis axes[MAX_DIMS]  # whose `target` strides are those of the indices


cdef inline Span span_of(const integer* indices, Py_ssize_t count, integer last) noexcept nogil:
    """Gather sign bits, since few processors compare vectors of int64."""
    cdef integer signs = 0, beyond = 0
    cdef Py_ssize_t number
    for number in range(count):
        signs |= indices[number]
        # A negative index is flipped, which makes -length the last.
        if integer is int32_t:
            beyond |= last - (indices[number] ^ -<int32_t>(<uint32_t>indices[number] >> 31))
        else:
            beyond |= last - (indices[number] ^ -<int64_t>(<uint64_t>indices[number] >> 63))
    return OUTSIDE if beyond < 0 else WRAPPING if signs < 0 else WITHIN


cdef inline bint all_within(const integer* indices, Py_ssize_t count, integer last) noexcept nogil:
    """The usual answer of `span_of`, in half the time."""
    cdef integer even = 0, odd = 0
    cdef Py_ssize_t number, half = count >> 1
    for number in range(half):
        even |= indices[number] | (last - indices[number])
        odd |= indices[half + number] | (last - indices[half + number])
    return (even | odd) >= 0 and 0 <= indices[count - 1] <= last


cdef Span scan_part(const Scan* scan, Py_ssize_t start, Py_ssize_t size_bytes) noexcept nogil:
    cdef const int32_t* narrow = <int32_t*>(scan.indices + start)
    cdef const int64_t* wide = <int64_t*>(scan.indices + start)
    cdef int64_t last = scan.length - 1
    cdef int32_t narrow_last = <int32_t>min(last, 0x7FFFFFFF)
    if scan.itemsize == 8:
        return WITHIN if all_within(wide, size_bytes >> 3, last) else span_of(wide, size_bytes >> 3, last)
    return WITHIN if all_within(narrow, size_bytes >> 2, narrow_last) else span_of(narrow, size_bytes >> 2, narrow_last)


cdef void scan_tile(void* job, int worker, Py_ssize_t tile, bint is_first) noexcept nogil:
    cdef Scan* scan = <Scan*>job
    cdef Py_ssize_t start = tile * SCANNED_BYTES
    cdef Span span = scan_part(scan, start, min(scan.size_bytes - start, <Py_ssize_t>SCANNED_BYTES))
    if span != WITHIN:
        atomic_exchange(&scan.found[<int>span], 1)


cdef Span find_span(const char* indices, Layout layout, Py_ssize_t length) except? OUTSIDE:
    cdef Scan scan
    scan.indices, scan.size_bytes, scan.itemsize, scan.length = indices, layout.high, layout.dtype.itemsize, length
    if scan.size_bytes <= SCANNED_BYTES:
        return scan_part(&scan, 0, scan.size_bytes) if scan.size_bytes else WITHIN
    scan.found[<int>WRAPPING] = scan.found[<int>OUTSIDE] = 0
    cdef int threads = share_among(<double>scan.size_bytes / BYTES_PER_NS)
    with nogil:
        run_tiles(scan_tile, &scan, sizeof(scan), 0, ceil_div(scan.size_bytes, SCANNED_BYTES), threads,
                  SCANNED_BYTES // BYTES_PER_NS)
    return OUTSIDE if scan.found[<int>OUTSIDE] else WRAPPING if scan.found[<int>WRAPPING] else WITHIN


cdef inline Py_ssize_t pick_plain(char* target, const char* source, const integer* indices, Py_ssize_t count,
                                  size_t length, size_t size) noexcept nogil:
    """Copy from consecutive words, four at a time while all four indices are within. Return how many were copied."""
    cdef size_t a, b, c, d
    cdef Py_ssize_t number = 0
    while number + 4 <= count:
        a, b, c, d = indices[number], indices[number + 1], indices[number + 2], indices[number + 3]
        if a >= length or b >= length or c >= length or d >= length:
            break
        memcpy(target + number * size, source + a * size, size)
        memcpy(target + (number + 1) * size, source + b * size, size)
        memcpy(target + (number + 2) * size, source + c * size, size)
        memcpy(target + (number + 3) * size, source + d * size, size)
        number += 4
    return number


cdef const char* pick_row(char* target, const char* source, const integer* place, Axis line, Choice choice,
                          size_t size) noexcept nogil:
    """One index serves the whole line."""
    cdef int64_t index = place[0]
    if <uint64_t>index >= <uint64_t>choice.length and not resolve(&index, choice):
        return <char*>place
    source += index * choice.stride
    cdef Operand[2] operands = [Operand(<char*>source, 0, line.source), Operand(target, 0, size)]
    copy_strided(operands, 1, line.extent, size, False)
    return NULL


cdef inline const char* pick_line(char* target, const char* source, const integer* indices, Axis line, Choice choice,
                                  size_t size, bint is_constant) noexcept nogil:
    """Where `size` is a constant, each copy is one instruction."""
    cdef Py_ssize_t number, first = 0
    cdef const char* place
    cdef int64_t index
    if is_constant and line.source == 0 and line.target == sizeof(integer) and choice.stride == <Py_ssize_t>size:
        first = pick_plain(target, source, indices, line.extent, choice.length, size)
    for number in range(first, line.extent):
        place = <char*>indices + number * line.target
        index = (<integer*>place)[0]
        if <uint64_t>index >= <uint64_t>choice.length and not resolve(&index, choice):
            return place
        if is_constant:
            memcpy(target + number * size, source + number * line.source + index * choice.stride, size)
        else:
            copy_bytes(target + number * size, source + number * line.source + index * choice.stride, size)
    return NULL


cdef const char* pick_words(char* target, const char* source, const integer* indices, Axis line, Choice choice,
                            size_t size) noexcept nogil:
    if line.target == 0 and line.extent >= LONG_ROW:
        return pick_row(target, source, indices, line, choice, size)
    if size == 4:
        return pick_line(target, source, indices, line, choice, 4, True)
    if size == 8:
        return pick_line(target, source, indices, line, choice, 8, True)
    if size == 1:
        return pick_line(target, source, indices, line, choice, 1, True)
    if size == 2:
        return pick_line(target, source, indices, line, choice, 2, True)
    if size == 16:
        return pick_line(target, source, indices, line, choice, 16, True)
    if size == 32:
        return pick_line(target, source, indices, line, choice, 32, True)
    return pick_line(target, source, indices, line, choice, size, False)


cdef const char* pick_share(const Picks* job, Py_ssize_t share, Py_ssize_t shares) noexcept nogil:
    """Do a part of the outermost axis."""
    cdef Axis axes[MAX_DIMS]
    cdef Py_ssize_t at[MAX_DIMS]
    cdef Py_ssize_t first = 0, extent = job.axes[0].extent
    cdef int axis
    for axis in range(job.count):
        axes[axis], at[axis] = job.axes[axis], 0
    if shares > 1:
        first = extent * share // shares
        axes[0].extent = extent * (share + 1) // shares - first
    cdef Axis line = axes[job.count - 1]
    cdef Py_ssize_t index_offset = first * axes[0].target, offset = first * axes[0].source
    cdef char* target = job.target + first * job.slab_bytes
    cdef const char* wrong
    while True:
        if job.wide:
            wrong = pick_words(target, job.source + offset, <int64_t*>(job.indices + index_offset), line, job.choice,
                               job.word_bytes)
        else:
            wrong = pick_words(target, job.source + offset, <int32_t*>(job.indices + index_offset), line, job.choice,
                               job.word_bytes)
        target += line.extent * job.word_bytes
        if wrong or not advance(axes, job.count - 1, at, &index_offset, &offset):
            return wrong


cdef void pick_tile(void* given, int worker, Py_ssize_t tile, bint is_first) noexcept nogil:
    cdef Picks* job = <Picks*>given
    if pick_share(job, tile, job.shares):
        atomic_exchange(&job.failed, 1)


cdef const char* pick(char* target, const char* source, Layout lines, const char* indices, Layout index_layout,
                      Choice choice) except? NULL:
    cdef Picks job
    cdef Py_ssize_t step
    cdef int axis, count = 0
    job.target, job.source, job.indices, job.choice = target, source, indices, choice
    job.wide, job.word_bytes = index_layout.dtype.itemsize == 8, lines.dtype.itemsize
    for axis in range(lines.ndim):
        if lines.shape[axis] != 1:
            step = index_layout.strides[axis] if index_layout.shape[axis] != 1 else 0
            count = append_axis(job.axes, count, Axis(lines.shape[axis], step, lines.strides[axis]))
    if count and job.axes[count - 1].target == 0 and job.axes[count - 1].source == job.word_bytes:
        count -= 1
        job.word_bytes *= job.axes[count].extent
    job.count = count or append_axis(job.axes, 0, Axis(1, 0, 0))
    job.slab_bytes = job.word_bytes
    for axis in range(1, count):
        job.slab_bytes *= job.axes[axis].extent
    if lines.size < 2 * PICKS_PER_TILE:
        return pick_share(&job, 0, 1)
    cdef int threads = share_among(lines.size * PICK_NS)
    job.shares, job.failed = min(ceil_div(lines.size // PICKS_PER_TILE, threads) * threads, job.axes[0].extent), 0
    with nogil:
        run_tiles(pick_tile, &job, sizeof(job), 0, job.shares, threads, lines.size * PICK_NS / job.shares)
    return pick_share(&job, 0, 1) if job.failed else NULL  # again, to name the first in order
