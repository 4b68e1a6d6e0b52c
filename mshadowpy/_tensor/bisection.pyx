"""Where numbers fall in a sorted table. Several take each step together, so no step waits or mispredicts.

Each function declines a table that is out of order or holds a NaN: there NumPy's answer follows from its own steps.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from mshadowpy._graph.block cimport View, is_view
from mshadowpy._graph.layout cimport dense_layout
from mshadowpy._ops.dtypes cimport FLOAT16, FLOAT64, INT64, UINT64, dtype_at
from mshadowpy._runtime.boxes cimport share_among
from mshadowpy._runtime.threads cimport run_tiles
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.system cimport ceil_div
from mshadowpy._tensor.convert cimport empty_view, in_one_run, wrap
from mshadowpy._tensor.evaluate cimport keep_budget, readable

cnp.import_array()

# Chosen with `python -m bench.sweep searchsorted interp`.
cdef enum:
    LANES = 16  # keys that take each step together
    BLOCK = 64  # keys; if they are in order, as they often are, the table is first narrowed to their range
    TILE = 2048
    ENTRIES_PER_KEY = 8  # with more, checking the table's order would take longer than the search gains

cdef double KEY_NS = 3

ctypedef fused number:
    double
    int64_t

cdef struct Search:
    const char* table
    const char* keys
    char* results
    Py_ssize_t length, count
    int code
    bint after_equals
    const double* heights  # to interpolate between, or NULL
    double below, above


cdef inline bint precedes(number entry, number key, bint after_equals) noexcept nogil:
    """Written so that every entry precedes a NaN."""
    return not key < entry if after_equals else not key <= entry


cdef inline void bisect(const number* table, Py_ssize_t first, Py_ssize_t length, const number* keys, int64_t* places,
                        int count, bint after_equals) noexcept nogil:
    """Each place is known to be from `first` to `first + length`. With a constant `count`, all stay in registers."""
    cdef Py_ssize_t found[LANES]
    cdef Py_ssize_t step
    cdef int lane
    for lane in range(count):
        found[lane] = first
    while length:
        step = (length + 1) >> 1
        for lane in range(count):
            found[lane] += step & -<Py_ssize_t>precedes(table[found[lane] + step - 1], keys[lane], after_equals)
        length -= step
    for lane in range(count):
        places[lane] = found[lane]


cdef inline void locate(const number* table, Py_ssize_t length, const number* keys, int64_t* places, Py_ssize_t count,
                        bint after_equals) noexcept nogil:
    cdef number[2] ends = [keys[0], keys[count - 1]]
    cdef int64_t[2] bounds = [0, length]
    cdef Py_ssize_t at = 0
    while at < count and ends[0] <= keys[at] <= ends[1]:
        at += 1
    if at == count:
        bisect(table, 0, length, &ends[0], bounds, 2, after_equals)
    at = 0
    while at + LANES <= count:
        bisect(table, bounds[0], bounds[1] - bounds[0], keys + at, places + at, LANES, after_equals)
        at += LANES
    for at in range(at, count):
        bisect(table, bounds[0], bounds[1] - bounds[0], keys + at, places + at, 1, after_equals)


cdef inline double interpolated(const Search* job, double x, Py_ssize_t place) noexcept nogil:
    """NumPy's arithmetic, with its ways round a NaN that an infinity would make."""
    cdef const double* xs = <const double*>job.table + place - 1
    cdef const double* ys = job.heights + place - 1
    if place == 0:
        return job.below
    if place == job.length:
        return x if x != x else ys[0] if x == xs[0] else job.above
    if x == xs[0]:
        return ys[0]
    cdef double slope = (ys[1] - ys[0]) / (xs[1] - xs[0])
    cdef double y = slope * (x - xs[0]) + ys[0]
    if y != y:
        y = slope * (x - xs[1]) + ys[1]
    return ys[0] if y != y and ys[0] == ys[1] else y


cdef inline void run_block(const number* keys, const Search* job, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef int64_t room[BLOCK]
    cdef int64_t* places = &room[0] if job.heights else <int64_t*>job.results + start
    cdef Py_ssize_t at
    if job.after_equals:  # as a constant, so that each loop is compiled by itself
        locate(<const number*>job.table, job.length, keys + start, places, count, True)
    else:
        locate(<const number*>job.table, job.length, keys + start, places, count, False)
    for at in range(count if job.heights else 0):
        (<double*>job.results)[start + at] = interpolated(job, keys[start + at], places[at])


cdef void run_tile(void* search, int worker, Py_ssize_t tile, bint is_first) noexcept nogil:
    cdef const Search* job = <Search*>search
    cdef Py_ssize_t start = tile * TILE, end = min(start + TILE, job.count)
    while start < end:
        if job.code == FLOAT64:
            run_block(<const double*>job.keys, job, start, min(<Py_ssize_t>BLOCK, end - start))
        else:
            run_block(<const int64_t*>job.keys, job, start, min(<Py_ssize_t>BLOCK, end - start))
        start += BLOCK


cdef bint is_sorted(const number* table, Py_ssize_t length) noexcept:
    cdef Py_ssize_t at, disorders = table[0] != table[0]
    for at in range(1, length):
        disorders += not table[at - 1] <= table[at]
    return disorders == 0


cdef View real_operand(object operand):
    """A view of some real numbers on the host, or None."""
    if type(operand) is list or type(operand) is tuple:
        operand = np.asarray(operand)
    cdef View view = <View>operand if is_view(operand) else None
    if cnp.PyArray_CheckExact(operand):
        view = wrap(operand, True)
    if view is None or view.block.device != HOST or view.layout.ndim == 0 or view.layout.size == 0:
        return None
    return view if view.layout.dtype.code <= FLOAT64 else None


cdef object run(Search* job, View table, View keys):
    if table.layout.ndim != 1 or table.layout.size > ENTRIES_PER_KEY * keys.layout.size:
        return NotImplemented
    table = in_one_run(table, job.code)
    job.table, job.length, job.count = readable(table), table.layout.size, keys.layout.size
    if not (is_sorted(<const double*>job.table, job.length) if job.code == FLOAT64 else
            is_sorted(<const int64_t*>job.table, job.length)):
        return NotImplemented
    keys = in_one_run(keys, job.code)
    keep_budget()
    cdef View result = empty_view(dense_layout(dtype_at(FLOAT64 if job.heights else INT64), keys.layout.ndim,
                                               keys.layout.shape, NULL))
    job.keys, job.results = readable(keys), readable(result)
    if job.count <= TILE:
        run_tile(job, 0, 0, True)
        return result
    cdef int threads = share_among(KEY_NS * job.count)
    with nogil:
        run_tiles(run_tile, job, sizeof(Search), 0, ceil_div(job.count, TILE), threads, KEY_NS * TILE)
    return result


cdef object places_in(object sorted_numbers, object numbers, bint after_equals):
    cdef View table = real_operand(sorted_numbers), keys = real_operand(numbers)
    if table is None or keys is None:
        return NotImplemented
    cdef int widest = max(table.layout.dtype.code, keys.layout.dtype.code)
    if widest == UINT64:
        return NotImplemented
    cdef Search job
    job.code, job.after_equals, job.heights = FLOAT64 if widest >= FLOAT16 else INT64, after_equals, NULL
    return run(&job, table, keys)


@cython.binding(True)
def searchsorted(a, v, side="left", sorter=None):
    """Return where each of `v` would go in the sorted vector `a`: before its equals, or on the "right" of them."""
    if sorter is not None or type(side) is not str or side not in ("left", "right"):
        return NotImplemented
    return places_in(a, v, side == "right")


@cython.binding(True)
def digitize(x, bins, right=False):
    """Return the number of the bin that each element falls in. A bin includes its left edge, or its `right`."""
    return places_in(bins, x, not right) if type(right) is bool else NotImplemented


@cython.binding(True)
def interp(x, xp, fp, left=None, right=None, period=None):
    """Return the heights at `x` of straight lines through the points `(xp, fp)`."""
    cdef View keys = real_operand(x), table = real_operand(xp), heights = real_operand(fp)
    if keys is None or table is None or heights is None or period is not None:
        return NotImplemented
    if heights.layout.ndim != 1 or heights.layout.size != table.layout.size or table.layout.size == 1:
        return NotImplemented
    if not all([end is None or isinstance(end, (int, float)) for end in (left, right)]):
        return NotImplemented
    heights = in_one_run(heights, FLOAT64)
    cdef Search job
    job.code, job.after_equals, job.heights = FLOAT64, True, <const double*>readable(heights)
    job.below = job.heights[0] if left is None else left
    job.above = job.heights[heights.layout.size - 1] if right is None else right
    return run(&job, table, keys)
