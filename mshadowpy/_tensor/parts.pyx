"""Views that follow a tensor's axes: across two, backwards along some, or in sections of one."""

import numpy as np

from cpython.number cimport PyNumber_Index
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.block cimport READ_ONLY, View
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, get_layout
from mshadowpy._tensor.convert cimport as_array
from mshadowpy._tensor.indexing cimport get_item
from mshadowpy._tensor.views cimport derive, normalize_axis, parse_axes, without


cdef View diagonal_of(View source, Py_ssize_t offset, object axis1, object axis2):
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef Layout layout = source.layout
    if layout.ndim < 2:
        raise ValueError(f"a diagonal requires at least two dimensions, not shape {layout.shape_tuple()}")
    cdef int axis, ndim = 0
    cdef int rows = normalize_axis(PyNumber_Index(axis1), layout.ndim)  # NumPy takes a bool here
    cdef int cols = normalize_axis(PyNumber_Index(axis2), layout.ndim)
    if rows == cols:
        raise ValueError(f"axis1 and axis2 cannot be the same, as {axis1} and {axis2} are")
    for axis in range(layout.ndim):
        if axis != rows and axis != cols:
            shape[ndim], strides[ndim] = layout.shape[axis], layout.strides[axis]
            ndim += 1
    shape[ndim] = max(min(layout.shape[rows] + min(offset, 0), layout.shape[cols] - max(offset, 0)), 0)
    strides[ndim] = layout.strides[rows] + layout.strides[cols]
    cdef Py_ssize_t shift = offset * (layout.strides[cols] if offset > 0 else -layout.strides[rows])
    return derive(source, get_layout(layout.dtype, ndim + 1, shape, strides), shift if shape[ndim] else 0)


def diagonal(View a not None, offset=0, axis1=0, axis2=1):
    """`np.diagonal` of a tensor."""
    cdef View view = diagonal_of(a, PyNumber_Index(offset), axis1, axis2)
    view.flags |= READ_ONLY
    return view


def flip(x, /, axis=None):
    """Return a view with the elements in reverse order along some axes; by default, all."""
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef View source = as_array(x)
    cdef Layout layout = source.layout
    cdef Py_ssize_t shift = 0
    cdef int each
    if axis is not None and type(axis) is not tuple:
        axis = (axis,) if type(axis) is int else np.lib.array_utils.normalize_axis_tuple(axis, layout.ndim)
    cdef uint64_t axes = parse_axes(axis, layout.ndim)
    if layout.ndim == 0:
        return get_item(source, ())
    for each in range(layout.ndim):
        strides[each] = layout.strides[each]
        if axes >> each & 1 and layout.shape[each]:
            shift += (layout.shape[each] - 1) * strides[each]
            strides[each] = -strides[each]
    return derive(source, get_layout(layout.dtype, layout.ndim, layout.shape, strides), shift)


cdef View section(View source, int axis, Py_ssize_t start, Py_ssize_t stop):
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Layout layout = source.layout
    memcpy(shape, layout.shape, layout.ndim * sizeof(Py_ssize_t))
    shape[axis] = max(stop - start, 0)
    return derive(source, get_layout(layout.dtype, layout.ndim, shape, layout.strides),
                  start * layout.strides[axis] if shape[axis] else 0)


cdef object sections(View source, object cuts, object axis, bint equal):
    """Decline all but a good count or a sequence of Python's integers, on an axis that there is."""
    if type(axis) is not int or not -source.layout.ndim <= axis < source.layout.ndim:
        return NotImplemented
    cdef int along = normalize_axis(axis, source.layout.ndim)
    cdef Py_ssize_t count, number, start = 0, stop, length = source.layout.shape[along]
    cdef list views = []
    if type(cuts) is int and cuts > 0 and not (equal and length % cuts):
        count = cuts
        for number in range(count):
            stop = start + length // count + (number < length % count)
            views.append(section(source, along, start, stop))
            start = stop
        return views
    if type(cuts) is not list and type(cuts) is not tuple:
        return NotImplemented
    for cut in cuts:
        if type(cut) is not int or not -length <= cut <= length:
            return NotImplemented
        stop = cut + length if cut < 0 else cut
        views.append(section(source, along, start, stop))
        start = stop
    views.append(section(source, along, start, length))
    return views


def split(View ary not None, indices_or_sections, axis=0):
    """`np.split` of a tensor."""
    return sections(ary, indices_or_sections, axis, True)


def array_split(View ary not None, indices_or_sections, axis=0):
    """`np.array_split` of a tensor."""
    return sections(ary, indices_or_sections, axis, False)


def unstack(x, /, *, axis=0):
    """Return a view for each position on an axis."""
    cdef View source = as_array(x)
    cdef Py_ssize_t at
    if source.layout.ndim == 0:
        raise ValueError("unstack: the tensor must have at least one axis")
    cdef int along = normalize_axis(axis, source.layout.ndim)
    if source.layout.ndim == 1:
        return tuple([get_item(source, at) for at in range(source.layout.size)])
    cdef Layout part = without(source.layout, 1ULL << along, False)
    return tuple([derive(source, part, at * source.layout.strides[along]) for at in range(source.layout.shape[along])])
