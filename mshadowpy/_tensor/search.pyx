"""Extremes that NumPy's own search finds sooner than a pass does. It runs at once, on stored elements."""

cimport numpy as cnp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from mshadowpy._graph.block cimport View, is_pending
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, dense_layout
from mshadowpy._ops.dtypes cimport BOOL, INT8, INT64, UINT16, DType, dtype_at
from mshadowpy._runtime.boxes cimport BYTES_PER_NS, share_among
from mshadowpy._runtime.threads cimport run_tiles
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.system cimport ceil_div, magnitude, top_bit
from mshadowpy._tensor.convert cimport empty_view, in_one_run
from mshadowpy._tensor.evaluate cimport readable
from mshadowpy._tensor.views cimport permute, without

cnp.import_array()

ctypedef int (*Finder)(void* elements, Py_ssize_t length, Py_ssize_t* place, void* array) noexcept nogil

cdef extern from "numpy/arrayobject.h":
    ctypedef struct Functions "PyArray_ArrFuncs":
        Finder argmax, argmin
    const Functions* functions_of "PyDataType_GetArrFuncs"(cnp.dtype descr)

cdef enum:
    LONG_SEARCH = 4096  # bools, in which NumPy stops at the first that it finds
    # NumPy finds an extreme in one sweep where a pass takes two, but with a call for each row.
    TINY_SEARCH = 256
    SEARCHED_ROW = 32
    SEARCHED_ROW_BYTES = 1024  # of narrow integers, the last of which it takes one at a time
    MAX_COPIED_BYTES = 1 << 17  # what is not contiguous is copied first
    VECTOR_BYTES = 32  # a pass down fewer columns than fill this is slower than a copy and a search
    MIN_SHARED_BYTES = 1 << 16  # among threads
    TILE_BYTES = 1 << 14
    MAX_PIECE_BYTES = 1 << 17

cdef struct Search:
    Finder find
    char* elements
    Py_ssize_t* places
    Py_ssize_t itemsize, size, length, tile_lines


cdef Py_ssize_t reduced_length(Layout layout, uint64_t axes) noexcept:
    cdef Py_ssize_t length = 1
    cdef int axis
    for axis in range(layout.ndim):
        if axes >> axis & 1:
            length *= layout.shape[axis]
    return length


cdef bint starts_with(bint wanted, const char* row, Layout layout) noexcept:
    """Say whether a bool is among the first few of the last axis."""
    cdef Py_ssize_t at, last = layout.ndim - 1
    for at in range(min(layout.shape[last], <Py_ssize_t>TINY_SEARCH)):
        if (row[at * layout.strides[last]] != 0) == wanted:
            return True
    return False


cdef bint numpy_searches_sooner(View x, uint64_t axes) noexcept:
    cdef Layout layout = x.layout
    if is_pending(x.block) or x.block.device != HOST or layout.size == 0 or layout.ndim == 0:
        return False
    if layout.size <= TINY_SEARCH or layout.dtype.kind == c'c':
        return True
    cdef Py_ssize_t length = reduced_length(layout, axes), itemsize = layout.dtype.itemsize
    cdef Py_ssize_t stride = magnitude(layout.strides[top_bit(axes)])
    if length < SEARCHED_ROW:
        return False
    if INT8 <= layout.dtype.code <= UINT16 and stride == itemsize and length * itemsize < SEARCHED_ROW_BYTES:
        return False
    if not layout.dense and layout.size * itemsize <= MAX_COPIED_BYTES:
        return True
    if length == layout.size:
        return layout.c_contiguous
    if layout.size * itemsize > layout.high - layout.low:  # windows, which a copy would spell out
        return False
    return stride < VECTOR_BYTES and (layout.dense or stride > itemsize)


cdef void search_tile(void* given, int worker, Py_ssize_t tile, bint is_first) noexcept nogil:
    cdef const Search* job = <Search*>given
    cdef Py_ssize_t line = tile * job.tile_lines, start = line * job.length
    cdef Py_ssize_t end = min(start + job.tile_lines * job.length, job.size)
    while start < end:
        job.find(job.elements + start * job.itemsize, min(job.length, end - start), job.places + line, NULL)
        start, line = start + job.length, line + 1


cdef int search_lines(Search* job) except -1:
    """The last line may be short."""
    cdef Py_ssize_t size_bytes = job.size * job.itemsize
    if size_bytes < MIN_SHARED_BYTES:
        job.tile_lines = job.size
        search_tile(job, 0, 0, True)
        return 0
    job.tile_lines = max(TILE_BYTES // (job.length * job.itemsize), 1)
    cdef Py_ssize_t tiles = ceil_div(job.size, job.tile_lines * job.length)
    cdef double work_ns = <double>size_bytes / BYTES_PER_NS
    cdef int threads = share_among(work_ns)
    with nogil:
        run_tiles(search_tile, job, sizeof(Search), 0, tiles, threads, work_ns / tiles)
    return 0


cdef int search_in_pieces(Search* job, DType dtype) except -1:
    """Search one long line: the first extreme of all is the first among those of its pieces."""
    cdef Py_ssize_t* answer = job.places
    job.length = min(<Py_ssize_t>MAX_PIECE_BYTES, job.size * job.itemsize // 2) // job.itemsize
    cdef Py_ssize_t piece, pieces = ceil_div(job.size, job.length)
    cdef View places = empty_view(dense_layout(dtype_at(INT64), 1, &pieces, NULL))
    cdef View extremes = empty_view(dense_layout(dtype, 1, &pieces, NULL))
    cdef char* found = readable(extremes)
    job.places = <Py_ssize_t*>readable(places)
    search_lines(job)
    for piece in range(pieces):
        job.places[piece] += piece * job.length
        memcpy(found + piece * job.itemsize, job.elements + job.places[piece] * job.itemsize, job.itemsize)
    job.find(found, pieces, &piece, NULL)
    answer[0] = job.places[piece]
    return 0


cdef View search(bint greatest, View x, uint64_t axes, bint keepdims):
    """`axes` is one axis, or all. NumPy's function for the dtype takes each line, and needs no ndarray."""
    cdef Layout kept = without(x.layout, axes, keepdims)
    cdef Py_ssize_t length = reduced_length(x.layout, axes)
    cdef int order[MAX_DIMS]
    cdef int axis, count = 0
    cdef uint64_t is_reduced
    if not axes >> (x.layout.ndim - 1):
        for is_reduced in range(2):
            for axis in range(x.layout.ndim):
                if axes >> axis & 1 == is_reduced:
                    order[count] = axis
                    count += 1
        x = permute(x, order)
    x = in_one_run(x, x.layout.dtype.code)
    cdef View result = empty_view(dense_layout(dtype_at(INT64), kept.ndim, kept.shape, NULL))
    cdef const Functions* functions = functions_of(x.layout.dtype.descr)
    cdef Search job
    job.find = functions.argmax if greatest else functions.argmin
    job.places, job.elements = <Py_ssize_t*>readable(result), readable(x)
    job.itemsize, job.size, job.length = x.layout.dtype.itemsize, x.layout.size, length
    if kept.size == 1 and x.layout.high >= MIN_SHARED_BYTES and x.layout.dtype.code != BOOL:  # which stops early
        search_in_pieces(&job, x.layout.dtype)
    else:
        search_lines(&job)
    return result


cdef View extreme_bool(bint greatest, View x, uint64_t axes, bint keepdims):
    cdef Layout layout = x.layout
    if layout.dtype.code != BOOL or is_pending(x.block) or x.block.device != HOST or layout.size < LONG_SEARCH:
        return None
    cdef Py_ssize_t row, length = reduced_length(layout, axes)
    cdef bint found = greatest
    if length < layout.size:
        if layout.ndim != 2 or axes & 1 or length < LONG_SEARCH // 2:
            return None
        for row in range(layout.shape[0]):
            if not starts_with(greatest, readable(x) + row * layout.strides[0], layout):
                return None
    elif not starts_with(greatest, readable(x), layout):
        if not layout.c_contiguous:
            return None
        place = search(greatest, x, ~0ULL, False)
        found = readable(x)[(<Py_ssize_t*>readable(place))[0]] != 0
    cdef Layout kept = without(layout, axes, keepdims)
    cdef View result = empty_view(dense_layout(layout.dtype, kept.ndim, kept.shape, NULL))
    memset(readable(result), found, kept.size)
    return result
