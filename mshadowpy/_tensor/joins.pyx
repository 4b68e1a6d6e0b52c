"""Joins small tensors by copying their bytes, which takes less time than to plan a write for each."""

from libc.string cimport memcpy

from mshadowpy._graph.block cimport View, is_view
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, dense_layout
from mshadowpy._tensor.convert cimport empty_view
from mshadowpy._tensor.evaluate cimport readable

cdef enum:
    SMALL_BYTES = 1 << 16


def join_small(pieces, Py_ssize_t axis):
    """Return the concatenation of a list or tuple of small C-contiguous tensors of one dtype; None for any other."""
    if (type(pieces) is not list and type(pieces) is not tuple) or not pieces or not is_view(pieces[0]):
        return None
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef tuple views = tuple(pieces)
    cdef Layout layout, first = (<View>views[0]).layout
    cdef Py_ssize_t each, row, run, rows = 1, size_bytes = 0
    if not -first.ndim <= axis < first.ndim:
        return None
    axis += first.ndim if axis < 0 else 0
    for each in range(first.ndim):
        shape[each] = 0 if each == axis else first.shape[each]
        rows *= shape[each] if each < axis else 1
    for piece in views:
        layout = (<View>piece).layout if is_view(piece) else None
        if layout is None or layout.dtype is not first.dtype or layout.ndim != first.ndim or not layout.c_contiguous:
            return None
        for each in range(first.ndim):
            if each != axis and layout.shape[each] != shape[each]:
                return None
        shape[axis] += layout.shape[axis]
        size_bytes += layout.high
        if size_bytes > SMALL_BYTES or layout.size == 0:
            return None
    cdef View result = empty_view(dense_layout(first.dtype, first.ndim, shape, NULL))
    cdef char* target = readable(result)
    cdef char* source
    for piece in views:
        source = readable(<View>piece)
        run = (<View>piece).layout.high // rows
        for row in range(rows):
            memcpy(target + row * (size_bytes // rows), source + row * run, run)
        target += run
    return result
