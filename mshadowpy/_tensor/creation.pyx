"""New tensors. One that is filled with a scalar stays pending, so it costs no memory until it is used as an array."""

from cpython.object cimport PyObject
from libc.stdint cimport INT32_MAX

from mshadowpy._graph.block cimport View
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, copy_layout, dense_layout, parse_shape
from mshadowpy._graph.nodes cimport index_node, map_node
from mshadowpy._ops.dtypes cimport FLOAT64, INT32, INT64, DType, dtype_at, to_dtype
from mshadowpy._ops.loops cimport cast_loop
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport as_view, copy_view, empty_view, pending_view
from mshadowpy._tensor.write cimport fit_value

from mshadowpy._storage.device import check_device


cdef Layout new_layout(object shape, object dtype, object order, object device):
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef int ndim = parse_shape(shape, extents)
    if device is not None:
        check_device(device)
    cdef Layout layout = dense_layout(dtype_at(FLOAT64) if dtype is None else to_dtype(dtype), ndim, extents, NULL)
    if order is None or order == "C":
        return layout
    if order not in ("c", "F", "f"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return copy_layout(layout, layout.dtype, order)


cdef Layout like_layout(object model, object dtype, object order, object shape, object device):
    cdef Layout layout = as_view(model, None).layout
    cdef DType wanted = layout.dtype if dtype is None else to_dtype(dtype)
    if device is not None:
        check_device(device)
    if shape is None:
        return copy_layout(layout, wanted, order)
    fortran = order == "F" or (order != "C" and layout.f_contiguous and not layout.c_contiguous)
    return new_layout(shape, wanted.descr, "F" if fortran else "C", None)


cdef View filled(Layout layout, object value):
    cdef PyObject* operand = <PyObject*>value
    node = None
    if type(value) is int or (type(value) is float and layout.dtype.kind in b"fc"):
        node = map_node(cast_loop(layout.dtype.code, layout.dtype.code), &operand, layout)
    if node is not None:
        return pending_view(node)
    return copy_view(fit_value(empty_view(layout), value if type(value) is int else as_view(value, None)), layout)


def empty(shape, dtype=None, order="C", *, device=None):
    """Return a tensor whose contents are unspecified. Its memory is taken at first use."""
    return empty_view(new_layout(shape, dtype, order, device))


def zeros(shape, dtype=None, order="C", *, device=None):
    """Return a tensor of zeros."""
    return filled(new_layout(shape, dtype, order, device), 0)


def ones(shape, dtype=None, order="C", *, device=None):
    """Return a tensor of ones."""
    return filled(new_layout(shape, dtype, order, device), 1)


def full(shape, fill_value, dtype=None, order="C", *, device=None):
    """Return a tensor that is filled with a value, whose dtype it takes by default."""
    if dtype is None:
        dtype = as_view(fill_value, None).layout.dtype.descr
    return filled(new_layout(shape, dtype, order, device), fill_value)


def empty_like(x, /, dtype=None, order="K", subok=True, shape=None, *, device=None):
    """Return a tensor like `x`, whose contents are unspecified."""
    return empty_view(like_layout(x, dtype, order, shape, device))


def zeros_like(x, /, dtype=None, order="K", subok=True, shape=None, *, device=None):
    """Return a tensor of zeros like `x`."""
    return filled(like_layout(x, dtype, order, shape, device), 0)


def ones_like(x, /, dtype=None, order="K", subok=True, shape=None, *, device=None):
    """Return a tensor of ones like `x`."""
    return filled(like_layout(x, dtype, order, shape, device), 1)


def full_like(x, /, fill_value, dtype=None, order="K", subok=True, shape=None, *, device=None):
    """Return a tensor like `x` that is filled with a value."""
    return filled(like_layout(x, dtype, order, shape, device), fill_value)


def positions(Py_ssize_t length):
    """Return 0, 1, 2 and so on as a pending tensor, of int32 if that holds them: it converts to floats fastest."""
    return pending_view(index_node(length, INT32 if length <= INT32_MAX else INT64, HOST))
