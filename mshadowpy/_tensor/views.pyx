"""Views with another shape or order of axes."""

import numpy as np

from cpython.number cimport PyNumber_Index
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport PADDING_COPY, READ_ONLY, VALUE, Block, View, new_view
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, copy_layout, dense_layout, get_layout, parse_shape, result_layout
from mshadowpy._ops.dtypes cimport DType
from mshadowpy._storage.system cimport magnitude
from mshadowpy._tensor.convert cimport as_view, copy_view, parts_layout


cdef int normalize_axis(object axis, int ndim) except -1:
    if type(axis) is bool:
        raise TypeError("an axis must be an integer, not a bool")
    cdef Py_ssize_t number = axis if type(axis) is int else PyNumber_Index(axis)
    if not -ndim <= number < ndim:
        raise np.exceptions.AxisError(number, ndim)
    return number + ndim if number < 0 else number


cdef uint64_t parse_axes(object axis, int ndim) except? 0:
    cdef uint64_t axes = 0, bit
    if axis is None:
        return (~0ULL) >> (64 - ndim) if ndim else 0
    if type(axis) is not tuple:
        if ndim == 0 and PyNumber_Index(axis) in (0, -1):  # as NumPy allows
            return 0
        return 1ULL << normalize_axis(axis, ndim)
    for item in <tuple>axis:
        bit = 1ULL << normalize_axis(item, ndim)
        if axes & bit:
            raise ValueError(f"duplicate value in 'axis': {axis}")
        axes |= bit
    return axes


cdef Layout without(Layout layout, uint64_t axes, bint keepdims):
    """The layout at the first position of these axes."""
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef int axis, ndim = 0
    for axis in range(layout.ndim):
        if keepdims or not axes >> axis & 1:
            shape[ndim] = 1 if axes >> axis & 1 else layout.shape[axis]
            strides[ndim] = layout.strides[axis]
            ndim += 1
    return get_layout(layout.dtype, ndim, shape, strides)


cdef View derive_from_value(View source, Layout layout, Py_ssize_t shift):
    """A scalar has no views, so this is one of a copy."""
    return derive(copy_view(source, source.layout), layout, shift)


cdef View permute(View source, const int* axes):
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef Layout layout = source.layout
    cdef int axis
    if source.flags & VALUE:
        return source
    for axis in range(layout.ndim):
        shape[axis] = layout.shape[axes[axis]]
        strides[axis] = layout.strides[axes[axis]]
    return derive(source, get_layout(layout.dtype, layout.ndim, shape, strides), 0)


cdef View transpose(View source, object axes):
    cdef int order[MAX_DIMS]
    cdef int axis, ndim = source.layout.ndim
    cdef uint64_t seen = 0
    if axes is None:
        for axis in range(ndim):
            order[axis] = ndim - 1 - axis
        return permute(source, order)
    cdef tuple given = tuple(axes)
    for axis in range(ndim if len(given) == ndim else 0):
        order[axis] = normalize_axis(given[axis], ndim)
        seen |= 1ULL << order[axis]
    if len(given) != ndim or seen != parse_axes(None, ndim):
        raise ValueError(f"transpose: axes {given} don't match shape {source.layout.shape_tuple()}")
    return permute(source, order)


cdef View swap_axes(View source, int first, int second):
    cdef int order[MAX_DIMS]
    cdef int axis
    for axis in range(source.layout.ndim):
        order[axis] = second if axis == first else first if axis == second else axis
    return permute(source, order)


cdef View squeeze(View source, object axis):
    cdef Layout layout = source.layout
    cdef uint64_t axes = parse_axes(axis, layout.ndim)
    cdef int position
    for position in range(layout.ndim):
        if axes >> position & 1 and layout.shape[position] != 1:
            if axis is not None:
                raise ValueError(f"cannot squeeze axis {position} of shape {layout.shape_tuple()}: its size is not 1")
            axes ^= 1ULL << position
    return derive(source, without(layout, axes, False), 0)


cdef bint regroup(Layout layout, const Py_ssize_t* old_strides, int ndim, const Py_ssize_t* shape,
                  Py_ssize_t* strides) noexcept:
    """Find strides that show the elements in C order under a new shape of the same size, if there are any."""
    cdef Py_ssize_t stride = layout.dtype.itemsize, left = 1  # what remains of a run of old axes with one stride
    cdef int axis, old = layout.ndim - 1
    for axis in range(ndim - 1, -1, -1):
        while left % shape[axis]:
            if layout.shape[old] != 1:
                if left == 1:
                    stride = old_strides[old]
                elif old_strides[old] != stride * left:
                    return False
                left *= layout.shape[old]
            old -= 1
        strides[axis] = stride
        stride *= shape[axis]
        left //= shape[axis]
    return True


cdef Layout as_if_unpadded(View view):
    """The layout that the view would have if its container had no padding."""
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef Layout layout = view.layout
    cdef Block block = view.block
    cdef int axis
    if block.pitch_bytes == block.row_bytes:
        return layout
    for axis in range(layout.ndim):
        strides[axis] = layout.strides[axis] - layout.strides[axis] // block.pitch_bytes * (
            block.pitch_bytes - block.row_bytes)
    return get_layout(layout.dtype, layout.ndim, layout.shape, strides)


cdef View reshape_copy(View source, int ndim, const Py_ssize_t* shape, bint for_padding):
    cdef View copy = copy_view(source, copy_layout(source.layout, source.layout.dtype, "C"))
    layout = dense_layout(source.layout.dtype, ndim, shape, NULL)
    return new_view(copy.block, layout, 0, PADDING_COPY if for_padding else 0)


cdef View reshape(View source, object shape, object order, object copy):
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef Layout layout = source.layout
    cdef int axis, unknown = -1, ndim = parse_shape(shape, extents)
    if order is not None and order != "C" and order != "c":
        if order not in ("F", "f", "A", "a"):
            raise ValueError(f"reshape: order must be 'C', 'F' or 'A', not {order!r}")
        if order in "Ff" or (layout.f_contiguous and not layout.c_contiguous):
            reverse = [extents[axis] for axis in range(ndim - 1, -1, -1)]
            return transpose(reshape(transpose(source, None), reverse, None, copy), None)
    for axis in range(ndim):
        if extents[axis] < 0:
            if unknown >= 0:
                raise ValueError(f"reshape: can only specify one unknown dimension, not {shape}")
            unknown, extents[axis] = axis, 1
    cdef Py_ssize_t known = dense_layout(layout.dtype, ndim, extents, NULL).size
    if known != layout.size if unknown < 0 else known == 0 or layout.size % known:
        raise ValueError(f"cannot reshape array of size {layout.size} into shape {shape}")
    if unknown >= 0:
        extents[unknown] = layout.size // known
    if copy:
        return reshape_copy(source, ndim, extents, False)
    if layout.c_contiguous:
        return derive(source, dense_layout(layout.dtype, ndim, extents, NULL), 0)
    if regroup(layout, layout.strides, ndim, extents, strides):
        return derive(source, get_layout(layout.dtype, ndim, extents, strides), 0)
    cdef Layout unpadded = as_if_unpadded(source)
    cdef bint for_padding = regroup(layout, unpadded.strides, ndim, extents, strides)
    if copy is not None:
        hint = "; its rows are padded, so create the container with pad=False" if for_padding else ""
        raise ValueError(f"unable to reshape {layout.shape_tuple()} to {shape} without a copy{hint}")
    return reshape_copy(source, ndim, extents, for_padding)


cdef View in_order(View source, object order):
    """The view whose C order is this order of the source. For "K", a stride of 0 says nothing of its axis's place."""
    if order is None or order == "C":
        return source
    cdef Layout layout = as_if_unpadded(source)
    cdef void* operand = <void*>layout
    if order == "K":
        layout = result_layout("ravel", layout.dtype, &operand, 1)
    else:
        layout = copy_layout(layout, layout.dtype, order)
    return transpose(source, sorted(range(layout.ndim), key=lambda axis: -layout.strides[axis]))


cdef View ravel(View source, object order):
    source = in_order(source, order)
    cdef Layout layout = source.layout
    if layout.c_contiguous:
        return derive(source, dense_layout(layout.dtype, 1, &layout.size, NULL), 0)
    return reshape_copy(source, 1, &layout.size, as_if_unpadded(source).c_contiguous)


cdef View flat_to_2d(View source):
    cdef Layout layout = source.layout
    cdef Py_ssize_t rows = 1
    cdef int axis
    for axis in range(layout.ndim - 1):
        rows *= layout.shape[axis]
    return reshape(source, (rows, layout.shape[layout.ndim - 1] if layout.ndim else 1), None, False)


cdef View complex_part(View source, bint imaginary):
    cdef Layout layout = parts_layout(source.layout)
    return derive(source, layout, imaginary * layout.dtype.itemsize)


def broadcast_to(x, /, shape):
    """Return a read-only view of `x` with this shape."""
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef View source = as_view(x, None)
    if source is not x:
        source = copy_view(source, copy_layout(source.layout, source.layout.dtype, None))
    cdef Layout layout = source.layout
    cdef int axis, ndim = parse_shape(shape, extents), lead = ndim - layout.ndim
    for axis in range(max(ndim, -lead)):
        strides[axis] = 0
        if lead < 0 or (axis >= lead and layout.shape[axis - lead] not in (1, extents[axis])):
            raise ValueError(f"cannot broadcast shape {layout.shape_tuple()} to {shape}")
        if axis >= lead and layout.shape[axis - lead] != 1:
            strides[axis] = layout.strides[axis - lead]
    source = derive(source, get_layout(layout.dtype, ndim, extents, strides), 0)
    source.flags = READ_ONLY
    return source


cdef bint may_overlap(Layout layout) noexcept:
    cdef Py_ssize_t stride, span = layout.dtype.itemsize
    cdef int position
    for position in range(layout.rank - 1, -1, -1):
        stride = magnitude(layout.strides[layout.order[position]])
        if stride < span:
            return True
        span += stride * (layout.shape[layout.order[position]] - 1)
    return False


def strided_view(View source not None, shape, strides, offset=0):
    """Return a view of the source's block, with strides and an offset from its first element in bytes.

    It is read-only if two of its elements may share memory.
    """
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef Py_ssize_t steps[MAX_DIMS]
    cdef int axis, ndim = parse_shape(shape, extents)
    if parse_shape(strides, steps) != ndim:
        raise ValueError(f"strides {strides} do not match shape {shape}")
    cdef Py_ssize_t shift = offset, size_bytes = source.block.size_bytes
    cdef Layout layout = dense_layout(source.layout.dtype, ndim, extents, NULL)
    if layout.size == 0:
        return derive(source, layout, 0)
    # In floats first, so that no absurd stride can wrap round into the block.
    cdef double reach = abs(<double>shift)
    for axis in range(ndim):
        reach = max(reach, abs(<double>steps[axis]) * (extents[axis] - 1))
    if reach <= size_bytes:
        layout = get_layout(layout.dtype, ndim, extents, steps)
    if reach > size_bytes or not -layout.low <= source.offset_bytes + shift <= size_bytes - layout.high:
        raise ValueError(f"shape {shape} with strides {strides} at offset {offset} reaches outside the tensor's block, "
                         f"which runs from byte {-source.offset_bytes} to {size_bytes - source.offset_bytes}")
    source = derive(source, layout, shift)
    source.flags |= READ_ONLY if may_overlap(layout) else 0
    return source


cdef View reinterpret(View source, DType dtype):
    """The same bytes as another dtype, or None if its size differs and the last axis cannot take that up."""
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef Layout layout = source.layout
    cdef int axis, last = layout.ndim - 1
    for axis in range(layout.ndim):
        shape[axis], strides[axis] = layout.shape[axis], layout.strides[axis]
    if dtype.itemsize != layout.dtype.itemsize:
        if last < 0 or strides[last] != layout.dtype.itemsize or shape[last] * strides[last] % dtype.itemsize:
            return None
        shape[last], strides[last] = shape[last] * strides[last] // dtype.itemsize, dtype.itemsize
    return derive(source, get_layout(dtype, layout.ndim, shape, strides), 0)
