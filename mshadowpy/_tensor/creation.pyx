"""New tensors. One that is filled with a scalar stays pending, so it costs no memory until it is used as an array."""

from cpython.object cimport PyObject
from libc.stdint cimport INT32_MAX

from mshadowpy._graph.block cimport Block, View
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, copy_layout, dense_layout, parse_shape
from mshadowpy._graph.nodes cimport index_node, map_node
from mshadowpy._ops.dtypes cimport FLOAT64, INT32, INT64, DType, dtype_at, to_dtype
from mshadowpy._ops.loops cimport cast_loop
from mshadowpy._runtime.accelerator cimport PINNED, find_place
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport as_view, copy_view, empty_view, pending_view, transfer
from mshadowpy._tensor.parts cimport diagonal_of
from mshadowpy._tensor.write cimport fit_value, write_value

from mshadowpy._tensor.parts import diagonal


cdef inline int place_for(object device, object model) except -2:
    """The place that is named, or else the device of a model that is a tensor."""
    if device is not None:
        return find_place(device)
    return (<View>model).block.device if model is not None and isinstance(model, View) else HOST


cdef Layout new_layout(object shape, object dtype, object order):
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef int ndim = parse_shape(shape, extents)
    cdef Layout layout = dense_layout(dtype_at(FLOAT64) if dtype is None else to_dtype(dtype), ndim, extents, NULL)
    if order is None or order == "C":
        return layout
    if order not in ("c", "F", "f"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return copy_layout(layout, layout.dtype, order)


cdef Layout like_layout(object model, object dtype, object order, object shape):
    cdef Layout layout = as_view(model, None).layout
    cdef DType wanted = layout.dtype if dtype is None else to_dtype(dtype)
    if shape is None:
        return copy_layout(layout, wanted, order)
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef int axes[MAX_DIMS]
    cdef int ndim = parse_shape(shape, extents)
    cdef bint fortran = layout.f_contiguous and not layout.c_contiguous
    if order in ("A", "a"):
        order = "F" if fortran else "C"
    elif order is None or order in ("K", "k"):
        if ndim == layout.ndim and not (layout.c_contiguous or fortran):
            strides = [-abs(stride) for stride in layout.strides[:ndim]]
            for position, axis in enumerate(sorted(range(ndim), key=strides.__getitem__)):
                axes[position] = axis
            return dense_layout(wanted, ndim, extents, axes)
        order = "F" if fortran and ndim == layout.ndim else "C"
    return new_layout(shape, wanted.descr, order)


cdef View filled(Layout layout, object value, int place):
    cdef PyObject* operand = <PyObject*>value
    cdef Block node = None
    if place == PINNED:
        return transfer(filled(layout, value, HOST), PINNED)
    if type(value) is int or (type(value) is float and layout.dtype.kind in b"fc"):
        node = map_node(cast_loop(layout.dtype.code, layout.dtype.code), &operand, layout)
    if node is not None:
        node.device = place
        return pending_view(node)
    cdef View source = fit_value(empty_view(layout), value if type(value) is int else as_view(value, None))
    if source.block.device != place:
        source = transfer(copy_view(source, copy_layout(source.layout, layout.dtype, None)), place)
    return copy_view(source, layout)


def empty(shape, dtype=None, order="C", *, device=None):
    """Return a tensor whose contents are unspecified. Its memory is taken at first use."""
    return empty_view(new_layout(shape, dtype, order), place_for(device, None))


def zeros(shape, dtype=None, order="C", *, device=None):
    """Return a tensor of zeros."""
    return filled(new_layout(shape, dtype, order), 0, place_for(device, None))


def ones(shape, dtype=None, order="C", *, device=None):
    """Return a tensor of ones."""
    return filled(new_layout(shape, dtype, order), 1, place_for(device, None))


def full(shape, fill_value, dtype=None, order="C", *, device=None):
    """Return a tensor that is filled with a value, whose dtype it takes by default."""
    if dtype is None:
        dtype = as_view(fill_value, None).layout.dtype.descr
    return filled(new_layout(shape, dtype, order), fill_value, place_for(device, fill_value))


def empty_like(x, /, dtype=None, order="K", subok=True, shape=None, *, device=None):
    """Return a tensor like `x`, whose contents are unspecified."""
    return empty_view(like_layout(x, dtype, order, shape), place_for(device, x))


def zeros_like(x, /, dtype=None, order="K", subok=True, shape=None, *, device=None):
    """Return a tensor of zeros like `x`."""
    return filled(like_layout(x, dtype, order, shape), 0, place_for(device, x))


def ones_like(x, /, dtype=None, order="K", subok=True, shape=None, *, device=None):
    """Return a tensor of ones like `x`."""
    return filled(like_layout(x, dtype, order, shape), 1, place_for(device, x))


def full_like(x, /, fill_value, dtype=None, order="K", subok=True, shape=None, *, device=None):
    """Return a tensor like `x` that is filled with a value."""
    return filled(like_layout(x, dtype, order, shape), fill_value, place_for(device, x))


def positions(Py_ssize_t length, device=None):
    """Return 0, 1, 2 and so on as a pending tensor, of int32 if that holds them: it converts to floats fastest."""
    cdef int place = place_for(device, None)
    return pending_view(index_node(length, INT32 if length <= INT32_MAX else INT64, HOST if place == PINNED else place))


def diag_of(View v not None, k=0):
    """`np.diag` of a tensor."""
    if type(k) is not int or not 1 <= v.layout.ndim <= 2:
        return NotImplemented
    if v.layout.ndim == 2:
        return diagonal(v, k)
    side = v.layout.size + abs(k)
    cdef View matrix = filled(new_layout((side, side), v.layout.dtype.descr, None), 0, v.block.device)
    write_value(diagonal_of(matrix, k, 0, 1), v, False)
    return matrix
