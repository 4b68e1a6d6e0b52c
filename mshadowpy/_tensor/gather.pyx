"""Indexing by tensors of integers, as a node that fuses with what reads it."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from mshadowpy._graph.block cimport View, is_foreign, new_stamp, new_view
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, copy_layout, dense_layout, get_layout, same_layout
from mshadowpy._graph.nodes cimport map_node
from mshadowpy._ops.dtypes cimport INT64, dtype_at
from mshadowpy._ops.loops cimport gather_loop
from mshadowpy._tensor.convert cimport as_view, empty_view, export, lazy_copy, pending_view
from mshadowpy._tensor.elementwise cimport Function, combine, function_named
from mshadowpy._tensor.evaluate cimport readable, store, store_all
from mshadowpy._tensor.reduce cimport fold

cnp.import_array()

cdef enum:
    MIN_GATHERED = 16384  # with fewer elements, a pass to check the indices takes longer than copying at once

cdef Function ADD = function_named("add"), MULTIPLY = function_named("multiply"), LESS = function_named("less")
cdef Function MAXIMUM = function_named("maximum"), MINIMUM = function_named("minimum"), WHERE = function_named("where")


cdef object out_of_bounds(object index, int axis, Py_ssize_t length):
    return IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")


cdef bint check_range(View index, int axis, Py_ssize_t length) except -1:
    """Raise unless every index is in range, and say whether some count from the end."""
    if index.layout.size == 0:
        return False
    lowest = fold(MINIMUM, index, ~0ULL, False, index.layout.dtype.code)
    highest = fold(MAXIMUM, index, ~0ULL, False, index.layout.dtype.code)
    store_all([lowest.block, highest.block, index.block], new_stamp(), None)
    low, high = export(lowest, False).item(), export(highest, False).item()
    if low < -length or high >= length:
        raise out_of_bounds(high if high >= length else low, axis, length)
    return low < 0


cdef View byte_offsets(Layout source, list indices, bint check):
    cdef View index, offsets = None
    cdef int axis
    for axis in range(len(indices)):
        index = <View>indices[axis]
        if index.layout.dtype.kind not in b"iu":
            raise IndexError(f"tensors used as indices must be of integer type, not {index.layout.dtype.descr}")
        wraps = check and check_range(index, axis, source.shape[axis])
        if index.layout.dtype.code != INT64:
            index = lazy_copy(index, copy_layout(index.layout, dtype_at(INT64), None))
        if wraps:
            index = combine(WHERE, combine(LESS, index, 0), combine(ADD, index, source.shape[axis]), index)
        index = combine(MULTIPLY, index, source.strides[axis])
        try:
            offsets = index if offsets is None else combine(ADD, offsets, index)
        except ValueError:
            shapes = " ".join([str((<View>each).layout.shape_tuple()) for each in indices])
            raise IndexError(f"shape mismatch: indices could not be broadcast together with shapes {shapes}") from None
    return offsets


cdef Py_ssize_t pick(char* target, const char* data, const int64_t* indices, Py_ssize_t count, size_t length,
                     Py_ssize_t stride, Py_ssize_t run) noexcept:
    """Copy words of 4 or 8 bytes up to the first index that is out of range, and return how many that was."""
    cdef Py_ssize_t number
    cdef int64_t index
    for number in range(count):
        memcpy(&index, &indices[number], sizeof(int64_t))
        index += length if index < 0 else 0
        if <size_t>index >= length:
            return number
        if run == 4:
            memcpy(target + number * 4, data + index * stride, 4)
        else:
            memcpy(target + number * 8, data + index * stride, 8)
    return count


cdef View gather_now(View source, list indices):
    """Copy the rows that a few int64 indices of one shape pick, or return None if they are not of that kind."""
    cdef Py_ssize_t shape[2 * MAX_DIMS]
    cdef const int64_t* positions[MAX_DIMS]
    cdef Layout layout = source.layout, first = (<View>indices[0]).layout
    cdef int axis, count = len(indices)
    cdef Py_ssize_t position, offset, number = 0, run = layout.dtype.itemsize
    for axis in range(layout.ndim - 1, count - 1, -1):
        if layout.shape[axis] != 1 and layout.strides[axis] != run:
            return None
        run *= layout.shape[axis]
        shape[first.ndim + axis - count] = layout.shape[axis]
    if first.dtype.code != INT64 or not first.c_contiguous or first.ndim + layout.ndim - count > MAX_DIMS:
        return None
    if <double>first.size * run >= MIN_GATHERED * layout.dtype.itemsize:
        return None
    for axis in range(count):
        if not same_layout((<View>indices[axis]).layout, first):
            return None
        positions[axis] = <int64_t*>readable(<View>indices[axis])
    memcpy(shape, first.shape, first.ndim * sizeof(Py_ssize_t))
    cdef View result = empty_view(dense_layout(layout.dtype, first.ndim + layout.ndim - count, shape, NULL))
    cdef char* target = readable(result)
    cdef char* data = readable(source)
    cdef int64_t index
    if count == 1 and (run == 4 or run == 8):
        number = pick(target, data, positions[0], first.size, layout.shape[0], layout.strides[0], run)
    for number in range(number, first.size):
        offset = 0
        for axis in range(count):
            memcpy(&index, &positions[axis][number], sizeof(int64_t))
            position = index + layout.shape[axis] if index < 0 else index
            if not 0 <= position < layout.shape[axis]:
                raise out_of_bounds(index, axis, layout.shape[axis])
            offset += position * layout.strides[axis]
        memcpy(target + number * run, data + offset, run)
    return result


def gather(View source not None, indices, *, bint check=True):
    """Return `source[tuple(indices)]` for tensors of integers that index its leading axes; pending unless it is small.

    Without `check` the caller vouches that every index is from 0 to its axis's length less one.
    """
    cdef Py_ssize_t shape[2 * MAX_DIMS]
    cdef Py_ssize_t strides[2 * MAX_DIMS]
    cdef list views = [as_view(index, None) for index in indices]
    cdef Layout layout = source.layout
    cdef int axis, count = len(views), trailing = layout.ndim - count
    if count == 0 or trailing < 0:
        raise IndexError(f"the tensor is {layout.ndim}-dimensional, but {count} were indexed")
    cdef View result = gather_now(source, views) if check else None
    if result is not None:
        return result
    cdef View offsets = byte_offsets(layout, views, check)
    cdef int lead = offsets.layout.ndim, ndim = lead + trailing
    if ndim > MAX_DIMS:
        raise IndexError(f"the result would have more than {<int>MAX_DIMS} dimensions")
    for axis in range(ndim):
        shape[axis] = offsets.layout.shape[axis] if axis < lead else 1
        strides[axis] = offsets.layout.strides[axis] if axis < lead else 0
    offsets = new_view(offsets.block, get_layout(offsets.layout.dtype, ndim, shape, strides), 0, 0)
    rest = new_view(source.block, get_layout(layout.dtype, trailing, layout.shape + count, layout.strides + count),
                    source.offset_bytes, 0)
    for axis in range(trailing):
        shape[lead + axis] = layout.shape[count + axis]
    cdef PyObject* operands[2]
    operands[:] = [<PyObject*>offsets, <PyObject*>rest]
    result = pending_view(map_node(gather_loop(layout.dtype), operands, dense_layout(layout.dtype, ndim, shape, NULL)))
    if is_foreign(source) or any([is_foreign(index) for index in views]):
        store(result.block)
    return result


cdef View try_gather(View source, object index):
    cdef View view
    cdef list indices = []
    cdef double size = 0
    cdef int axis
    for item in index if type(index) is tuple else (index,):
        if not isinstance(item, View) and not (cnp.PyArray_CheckExact(item) and cnp.PyArray_ISINTEGER(item)):
            return None
        view = as_view(item, None)
        if view.layout.dtype.kind not in b"iu" or not view.layout.c_ordered or view.layout.ndim == 0:
            return None
        indices.append(view)
        size = max(size, view.layout.size)
    for axis in range(len(indices), source.layout.ndim):
        size *= source.layout.shape[axis]
    if not source.layout.c_ordered or not 0 < len(indices) <= source.layout.ndim:
        return None  # for other orders NumPy's result has strides of its own choosing
    return gather(source, indices) if size >= MIN_GATHERED else gather_now(source, indices)
