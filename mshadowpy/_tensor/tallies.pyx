"""How often each integer occurs."""

from cpython.object cimport PyObject
from libc.stdint cimport INT32_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from mshadowpy._graph.block cimport View
from mshadowpy._graph.layout cimport dense_layout
from mshadowpy._ops.dtypes cimport INT64, UINT8, digit_value, dtype_at, is_small_int
from mshadowpy._runtime.boxes cimport share_among
from mshadowpy._runtime.threads cimport run_tiles
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.system cimport LINE_BYTES, ceil_div
from mshadowpy._tensor.convert cimport empty_view, in_one_run
from mshadowpy._tensor.evaluate cimport keep_budget, readable

# Chosen with `python -m bench.sweep bincount`.
cdef enum:
    TURNS = 4  # tables that a thread takes in turn, so that equal numbers in a row do not wait for each other
    NUMBERS_PER_COUNT = 32  # with fewer, clearing the tables and adding them up would take longer than they save
    TILE = 4096

cdef double COUNT_NS = 0.5

ctypedef fused whole:
    uint8_t
    uint64_t  # which makes a negative number too large

cdef struct Tally:
    const char* numbers
    bint wide
    Py_ssize_t length, bins
    int64_t* counts
    Py_ssize_t pitch  # from one table to the next; 0 if there is only one


cdef inline uint64_t greatest(const whole* numbers, Py_ssize_t length) noexcept nogil:
    cdef whole early = 0, late = numbers[length - 1]
    cdef Py_ssize_t at, half = length >> 1
    for at in range(half):
        early, late = max(early, numbers[at]), max(late, numbers[half + at])
    return max(early, late)


cdef inline void add_one(int64_t* counts, uint64_t number, uint64_t bins) noexcept nogil:
    if number < bins:  # another thread may have written it since the bins were found
        counts[number] += 1


cdef inline void tally(const whole* numbers, Py_ssize_t length, int64_t* counts, Py_ssize_t pitch,
                       Py_ssize_t bins) noexcept nogil:
    cdef Py_ssize_t turn, at = 0
    while at + TURNS <= length:
        for turn in range(TURNS):
            add_one(counts + turn * pitch, numbers[at + turn], bins)
        at += TURNS
    for at in range(at, length):
        add_one(counts, numbers[at], bins)


cdef void tally_tile(void* given, int worker, Py_ssize_t tile, bint is_first) noexcept nogil:
    cdef const Tally* job = <Tally*>given
    cdef Py_ssize_t start = tile * TILE, length = min(job.length - start, <Py_ssize_t>TILE)
    cdef int64_t* counts = job.counts + worker * TURNS * job.pitch
    if job.wide:
        tally(<const uint64_t*>job.numbers + start, length, counts, job.pitch, job.bins)
    else:
        tally(<const uint8_t*>job.numbers + start, length, counts, job.pitch, job.bins)


cdef View zeros(Py_ssize_t length):
    cdef View counts = empty_view(dense_layout(dtype_at(INT64), 1, &length, NULL))
    memset(readable(counts), 0, counts.layout.high)
    return counts


cdef int tally_apart(Tally* job, int64_t* totals) except -1:
    """Count in tables of each thread's own, and add those up."""
    job.pitch = job.bins + LINE_BYTES
    cdef Py_ssize_t table, number, most = job.length // (NUMBERS_PER_COUNT * job.bins)
    cdef int threads = <int>min(share_among(COUNT_NS * job.length), most)
    cdef View tables = zeros(threads * TURNS * job.pitch)
    job.counts = <int64_t*>readable(tables)
    with nogil:
        run_tiles(tally_tile, job, sizeof(Tally), 0, ceil_div(job.length, TILE), threads, COUNT_NS * TILE)
    for table in range(threads * TURNS):
        for number in range(job.bins):
            totals[number] += job.counts[table * job.pitch + number]
    return 0


def bincount_of(View x not None, /, weights=None, minlength=0):
    """`np.bincount` of a tensor. NumPy has the errors, and takes untouched pages for a great many bins."""
    cdef int code = x.layout.dtype.code
    if weights is not None or not is_small_int(<PyObject*>minlength) or digit_value(<PyObject*>minlength) < 0:
        return NotImplemented
    if x.block.device != HOST or x.layout.ndim != 1 or x.layout.size == 0 or code > INT64:
        return NotImplemented
    keep_budget()
    cdef Tally job
    x = in_one_run(x, UINT8 if code == UINT8 else INT64)
    job.numbers, job.wide, job.length = readable(x), code != UINT8, x.layout.size
    cdef uint64_t last = (greatest(<const uint64_t*>job.numbers, job.length) if job.wide else
                          greatest(<const uint8_t*>job.numbers, job.length))
    cdef uint64_t bins = max(min(last, <uint64_t>INT32_MAX) + 1, <uint64_t>digit_value(<PyObject*>minlength))
    if last >= INT32_MAX or bins > <uint64_t>max(job.length, <Py_ssize_t>TILE):
        return NotImplemented
    cdef View result = zeros(bins)
    cdef Py_ssize_t tile
    job.bins, job.counts, job.pitch = last + 1, <int64_t*>readable(result), 0
    if job.length >= max(NUMBERS_PER_COUNT * job.bins, <Py_ssize_t>TILE):
        tally_apart(&job, job.counts)
    else:
        for tile in range(ceil_div(job.length, TILE)):
            tally_tile(&job, 0, tile, False)
    return result
