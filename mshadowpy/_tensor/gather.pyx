"""Indexing by tensors of integers, as a node that fuses with what reads it. A small result is copied at once.

Every gather has the same parts. Its *lines* are a layout of the result's shape, over the source with each indexed axis
at 0. Its indices, each for one axis of the source, have as many axes as the result and move an element from there.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport int32_t, int64_t

from mshadowpy._graph.block cimport View, is_foreign, is_view, new_stamp, new_view
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, copy_layout, dense_layout, get_layout, same_layout
from mshadowpy._graph.nodes cimport map_node
from mshadowpy._ops.dtypes cimport INT32, INT64, UINT64, dtype_at
from mshadowpy._ops.loops cimport gather_loop
from mshadowpy._runtime.picks cimport CLIP, OUTSIDE, RAISE, WITHIN, WRAP, WRAPPING, Choice, Mode, Span
from mshadowpy._runtime.picks cimport find_span, pick, resolve
from mshadowpy._storage.memory cimport HOST, refuse_mixed
from mshadowpy._tensor.convert cimport as_view, copy_view, empty_view, export, lazy_copy, pending_view, transfer
from mshadowpy._tensor.elementwise cimport Function, combine, function_named
from mshadowpy._tensor.evaluate cimport readable, store, store_all
from mshadowpy._tensor.fallback cimport run_numpy
from mshadowpy._tensor.mode cimport finish
from mshadowpy._tensor.placement cimport on_host
from mshadowpy._tensor.reduce cimport fold
from mshadowpy._tensor.views cimport normalize_axis, permute, ravel, steady

cnp.import_array()

cdef enum:
    MIN_GATHERED = 16384  # elements; fewer are copied in less time than it takes to check their indices and plan
    MIN_ROW_BYTES = 128  # a kernel takes several times as long as a copy over shorter rows, and has no complex numbers
    # Where each element has an index of its own, a check ahead of the pass reads more than the gather writes.
    MAX_PICKED_BYTES = 1 << 22

cdef Function ADD = function_named("add"), MULTIPLY = function_named("multiply"), LESS = function_named("less")
cdef Function MAXIMUM = function_named("maximum"), MINIMUM = function_named("minimum"), WHERE = function_named("where")
cdef Function LEFT_SHIFT = function_named("left_shift"), REMAINDER = function_named("remainder")
cdef dict MODES = {"raise": RAISE, "wrap": WRAP, "clip": CLIP}


cdef object out_of_bounds(object index, int axis, Py_ssize_t length):
    return IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")


cdef inline View as_int64(View index):
    if index.layout.dtype.code == INT64:
        return index
    return lazy_copy(index, copy_layout(index.layout, dtype_at(INT64), None))


cdef bint is_plain(View index) noexcept:
    cdef int code = index.layout.dtype.code
    return (code == INT64 or code == INT32) and index.layout.aligned and is_aligned(index)


cdef inline bint is_aligned(View view) noexcept:
    return not (<size_t>view.block.data + view.offset_bytes) & (view.layout.dtype.alignment - 1)


cdef View readable_indices(View index):
    return steady(index) if is_plain(index) else copy_view(index, copy_layout(index.layout, dtype_at(INT64), None))


cdef tuple extremes(View index):
    lowest = fold(MINIMUM, index, ~0ULL, False, index.layout.dtype.code)
    highest = fold(MAXIMUM, index, ~0ULL, False, index.layout.dtype.code)
    store_all([lowest.block, highest.block, index.block], new_stamp(), None)
    return export(on_host(lowest), False).item(), export(on_host(highest), False).item()


cdef Span span_of(View index, Py_ssize_t length) except *:
    if index.layout.size == 0:
        return WITHIN
    if index.block.device == HOST and index.layout.size < MIN_GATHERED and index.layout.dtype.code != UINT64:
        index = readable_indices(index)
        index = index if index.layout.dense else copy_view(index, copy_layout(index.layout, index.layout.dtype, None))
    if index.block.device == HOST and is_plain(index) and index.layout.dense:
        index = steady(index)
        return find_span(readable(index), index.layout, length)
    low, high = extremes(index)
    return OUTSIDE if low < -length or high >= length else WRAPPING if low < 0 else WITHIN


cdef bint check_range(View index, int axis, Py_ssize_t length) except -1:
    """Raise unless every index is in range, and say whether some count from the end."""
    cdef Span span = span_of(index, length)
    if span == OUTSIDE:
        low, high = extremes(index)
        raise out_of_bounds(high if high >= length else low, axis, length)
    return span == WRAPPING


def all_within(View index not None, Py_ssize_t length):
    """Say whether all these integers are from 0 to `length` less one."""
    return span_of(index, length) == WITHIN


cdef View byte_offsets(View index, int axis, Layout source, Mode mode):
    cdef Py_ssize_t length = source.shape[axis], stride = source.strides[axis]
    cdef bint wraps = mode == RAISE and check_range(index, axis, length)
    index = as_int64(index)
    if wraps:
        index = combine(WHERE, combine(LESS, index, 0), combine(ADD, index, length), index)
    elif mode == WRAP:
        index = combine(REMAINDER, index, length)
    elif mode == CLIP:
        index = combine(MINIMUM, combine(MAXIMUM, index, 0), length - 1)
    if stride > 0 and not stride & (stride - 1):  # few processors multiply vectors of int64
        return combine(LEFT_SHIFT, index, (<object>stride).bit_length() - 1)
    return combine(MULTIPLY, index, stride)


cdef View gather_later(View source, Layout lines, list indices, int first_axis, Mode mode):
    cdef View index, offsets = None
    cdef bint foreign = is_foreign(source)
    cdef int axis = first_axis
    for index in indices:
        foreign |= is_foreign(index)
        index = byte_offsets(index, axis, source.layout, mode)
        offsets = index if offsets is None else combine(ADD, offsets, index)
        axis += 1
    return displace(new_view(source.block, lines, source.offset_bytes, 0), offsets, foreign)


cdef View displace(View starts, View offsets, bint foreign):
    cdef PyObject* operands[2]
    operands[:] = [<PyObject*>offsets, <PyObject*>starts]
    cdef View result = pending_view(map_node(gather_loop(starts.layout.dtype), operands, result_layout(starts.layout)))
    if foreign:
        store(result.block)
    return result


def displaced(x, View offsets not None):
    """Return the elements that lie `offsets` bytes from those of `x`. The int64 offsets are not checked."""
    cdef View source = as_source(x)
    return displace(source, offsets, is_foreign(source))


cdef inline Layout result_layout(Layout lines):
    return dense_layout(lines.dtype, lines.ndim, lines.shape, NULL)


cdef View joint_offsets(Layout source, list indices, int first_axis):
    """The bytes from the source's lowest address that int64 indices of one dense layout pick; None for any others."""
    cdef View index
    cdef Layout layout = (<View>indices[0]).layout
    for index in indices:
        if not (same_layout(index.layout, layout) and layout.dense and layout.dtype.code == INT64 and is_plain(index)):
            return None
    cdef View offsets = empty_view(layout)
    cdef int64_t* totals = <int64_t*>readable(offsets)
    cdef const int64_t* positions
    cdef int64_t position
    cdef Py_ssize_t number
    cdef int axis = first_axis
    cdef Choice choice
    for number in range(layout.size):
        totals[number] = -source.low
    for index in indices:
        positions, choice = <int64_t*>readable(index), Choice(source.shape[axis], source.strides[axis], RAISE)
        for number in range(layout.size):
            position = positions[number]
            if <size_t>position >= <size_t>choice.length and not resolve(&position, choice):
                raise out_of_bounds(position, axis, choice.length)
            totals[number] += position * choice.stride
        axis += 1
    return offsets


cdef View gather_now(View source, Layout lines, list indices, int axis, Mode mode):
    """Return None for several indices that are not of the simplest kind."""
    cdef Layout layout = source.layout
    cdef bint several = len(indices) > 1
    cdef View index = joint_offsets(layout, indices, axis) if several else readable_indices(<View>indices[0])
    if index is None:
        return None
    cdef Choice choice = Choice(layout.shape[axis], layout.strides[axis], mode)
    if several:
        choice = Choice(layout.high - layout.low, 1, RAISE)
    return pick_at_once(source, lines, index, axis, layout.low if several else 0, choice)


cdef View pick_at_once(View source, Layout lines, View index, int axis, Py_ssize_t shift, Choice choice):
    cdef View result = empty_view(result_layout(lines))
    cdef const char* positions = readable(index)
    cdef const char* start = readable(source) + shift
    cdef const char* wrong = pick(readable(result), start, lines, positions, index.layout, choice)
    if wrong:
        raise out_of_bounds((<int64_t*>wrong)[0] if index.layout.dtype.code == INT64 else (<int32_t*>wrong)[0],
                            axis, choice.length)
    return result


cdef View gather(View source, Layout lines, list indices, int first_axis, Mode mode, Py_ssize_t lazy_from):
    cdef View result = None
    if source.block.device == HOST and 0 < lines.size < lazy_from:
        result = gather_now(steady(source), lines, indices, first_axis, mode)
    return gather_later(source, lines, indices, first_axis, mode) if result is None else result


cdef View with_axes(View index, int before, int ndim):
    """The same indices, with axes of length 1 around their own."""
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef Layout layout = index.layout
    cdef int axis
    if layout.ndim == ndim:
        return index
    for axis in range(ndim):
        shape[axis] = layout.shape[axis - before] if 0 <= axis - before < layout.ndim else 1
        strides[axis] = layout.strides[axis - before] if 0 <= axis - before < layout.ndim else 0
    return new_view(index.block, get_layout(layout.dtype, ndim, shape, strides), index.offset_bytes, 0)


cdef View gather_axes(View source, list indices, int first_axis, Mode mode):
    """Index neighbouring axes. The indices broadcast together, and their shape takes the place of those axes."""
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef Layout layout = source.layout
    cdef View index
    cdef int axis, own = 0, count = len(indices)
    for index in indices:
        own = max(own, index.layout.ndim)
    cdef int ndim = layout.ndim - count + own
    if ndim > MAX_DIMS:
        raise IndexError(f"the result would have more than {<int>MAX_DIMS} dimensions")
    for axis in range(ndim):
        if first_axis <= axis < first_axis + own:
            shape[axis], strides[axis] = 1, 0
        else:
            shape[axis] = layout.shape[axis if axis < first_axis else axis - own + count]
            strides[axis] = layout.strides[axis if axis < first_axis else axis - own + count]
    for index in indices:
        for axis in range(index.layout.ndim):
            if not broadcasts(&shape[first_axis + own - index.layout.ndim + axis], index.layout.shape[axis]):
                shapes = " ".join([str((<View>each).layout.shape_tuple()) for each in indices])
                raise IndexError(f"shape mismatch: indices could not be broadcast together with shapes {shapes}")
    for axis in range(count):
        index = <View>indices[axis]
        indices[axis] = with_axes(index, first_axis + own - index.layout.ndim, ndim)
    cdef Py_ssize_t row = 1  # the elements that one index picks
    for axis in range(first_axis + own, ndim):
        row *= shape[axis]
    cdef bint suits_a_pass = layout.dtype.kind != c'c' and (row == 1 or row * layout.dtype.itemsize >= MIN_ROW_BYTES)
    return gather(source, get_layout(layout.dtype, ndim, shape, strides), indices, first_axis, mode,
                  MIN_GATHERED if suits_a_pass else PY_SSIZE_T_MAX)


cdef inline bint broadcasts(Py_ssize_t* extent, Py_ssize_t other) noexcept:
    if extent[0] == 1:
        extent[0] = other
    return other == 1 or other == extent[0]


cdef inline View as_source(object x):
    cdef View source = <View>x if is_view(x) else as_view(x, None)
    if source.block.device != HOST and not (source.layout.aligned and is_aligned(source)):  # a GPU faults on that
        return lazy_copy(source, copy_layout(source.layout, source.layout.dtype, None))
    return source


cdef View as_indices(str name, object indices, View source):
    """Return indices on the source's device, or None if they are no integers."""
    cdef View index = <View>indices if is_view(indices) else as_view(indices, None)
    if index.layout.size == 0 and not is_view(indices) and not cnp.PyArray_Check(indices):
        index = as_int64(index)  # an empty list has no dtype of its own
    if index.layout.dtype.kind not in b"iu":
        return None
    if index.block.device == source.block.device:
        return index
    if is_view(indices):
        refuse_mixed(name, source.block.device, index.block.device)
    return transfer(index, source.block.device)


cdef inline bint is_whole_axis(object item):
    return type(item) is slice and item.start is None and item.stop is None and item.step is None


cdef View rotated(View source, int lead, int count):
    """The view in which the `count` axes after the first `lead` come first."""
    cdef int order[MAX_DIMS]
    cdef int axis
    for axis in range(source.layout.ndim):
        order[axis] = axis + lead if axis < count else axis - count if axis < lead + count else axis
    return permute(source, order)


cdef View gather_outermost(View source, list indices, int first_axis):
    """In the memory of NumPy's result, the axes of the indices are outermost."""
    cdef int count = len(indices)
    cdef View result
    try:
        result = gather_axes(rotated(source, first_axis, count), indices, 0, RAISE)
    except IndexError:
        return None  # NumPy names the axis
    return rotated(result, result.layout.ndim - source.layout.ndim + count, first_axis)


cdef inline bint is_small_pick(View source, View index) noexcept:
    """Say whether this is `vector[positions]` on the host, the commonest gather, with a result to be copied at once."""
    if source.block.device != HOST or index.block.device != HOST or not source.layout.ndim == index.layout.ndim == 1:
        return False
    return index.layout.dtype.code == INT64 and 0 < index.layout.size < MIN_GATHERED and is_plain(index)


cdef View pick_now(View source, View index):
    cdef Py_ssize_t still = 0
    return pick_at_once(source, get_layout(source.layout.dtype, 1, index.layout.shape, &still), index, 0, 0,
                        Choice(source.layout.shape[0], source.layout.strides[0], RAISE))


cdef View try_gather(View source, object index):
    if is_view(index) and is_small_pick(source, <View>index):
        return pick_now(steady(source), steady(<View>index))
    cdef tuple items = index if type(index) is tuple else (index,)
    cdef bint hosted = source.block.device == HOST
    cdef View view
    cdef list indices = []
    cdef int first_axis = 0
    if len(items) > source.layout.ndim:
        return None
    # On the host NumPy does whatever would have strides of its own choosing.
    for item in items:
        if not indices and is_whole_axis(item):
            first_axis += 1
            continue
        if not (is_view(item) or (cnp.PyArray_CheckExact(item) and cnp.PyArray_ISINTEGER(item))):
            if hosted or not isinstance(item, (list, int, np.integer)):
                return None
        view = as_indices("indexing", item, source)
        if view is None or (hosted and not (view.layout.c_ordered and view.layout.ndim)):
            return None
        indices.append(view)
    if not indices or (hosted and not source.layout.c_ordered):
        return None
    if hosted and first_axis:
        return gather_outermost(source, indices, first_axis)
    return gather_axes(as_source(source), indices, first_axis, RAISE)


@cython.binding(True)
def take(x, /, indices, axis=None, out=None, mode="raise"):
    """Return the elements at `indices` along an axis. With `axis=None`, `x` is flattened first.

    `mode` says what becomes of an index out of range: "raise", "wrap" or "clip".
    """
    cdef View source = as_source(x), index = as_indices("take", indices, source)
    if index is None or source.layout.size == 0 or (out is not None and source.block.device == HOST):
        return run_numpy(np.take, (source, indices, axis, out, mode), None, False)
    known = MODES.get(mode)
    if known is None:
        raise ValueError(f"take: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if source.layout.ndim == 0 or (axis is None and source.layout.ndim > 1):
        source = ravel(source, None)
    cdef View result = gather_axes(source, [index], 0 if axis is None else normalize_axis(axis, source.layout.ndim),
                                   known)
    if out is None:
        return result if result.layout.ndim else finish(result)
    if out.shape != result.shape:
        raise ValueError(f"take: out has shape {out.shape}, and the result {result.shape}")
    out[...] = result
    return out


@cython.binding(True)
def take_along_axis(x, indices, /, axis=-1):
    """Return, from each line of `x` along an axis, the elements that the matching line of `indices` names."""
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef View source = as_source(x), index = as_indices("take_along_axis", indices, source)
    if index is None:
        raise IndexError(f"take_along_axis: indices must be integers, not {as_view(indices, None).layout.dtype.descr}")
    if axis is None:
        source, axis = ravel(source, None), 0
    cdef Layout layout = source.layout
    cdef int each, chosen = normalize_axis(axis, layout.ndim)
    if index.layout.ndim != layout.ndim:
        raise ValueError(f"take_along_axis: indices of shape {index.layout.shape_tuple()} must have as many axes as "
                         f"{layout.shape_tuple()}")
    for each in range(layout.ndim):
        shape[each] = 1 if each == chosen else layout.shape[each]
        strides[each] = layout.strides[each] if shape[each] != 1 else 0
        if not broadcasts(&shape[each], index.layout.shape[each]):
            raise IndexError(f"take_along_axis: shape mismatch: indices of shape {index.layout.shape_tuple()} do not "
                             f"broadcast with {layout.shape_tuple()} beside axis {chosen}")
    cdef Layout lines = get_layout(layout.dtype, layout.ndim, shape, strides)
    return gather(source, lines, [index], chosen, RAISE,
                  MAX_PICKED_BYTES // layout.dtype.itemsize if index.layout.size == lines.size else MIN_GATHERED)
