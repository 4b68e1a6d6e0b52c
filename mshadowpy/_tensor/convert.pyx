"""Between ndarrays and views, and copies of views, to other devices too."""

import warnings

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy

from mshadowpy._graph.block cimport (
    READ_ONLY, VALUE, Block, View, is_array, is_foreign, is_pending, is_whole, new_block, new_view, own
)
from mshadowpy._graph.layout cimport Layout, copy_layout, dense_layout, get_layout, same_layout
from mshadowpy._graph.nodes cimport MAX_NODES, map_node, view_of
from mshadowpy._graph.shortcuts cimport learn_unary, quick_unary
from mshadowpy._ops.dtypes cimport (
    BOOL, COMPLEX64, COMPLEX128, DTYPE_COUNT, FLOAT32, DType, dtype_at, find_dtype, to_dtype
)
from mshadowpy._ops.loops cimport Operation, cast_loop, uniform_loop
from mshadowpy._runtime.accelerator cimport PINNED, Accelerator, find_place, pin, place_of
from mshadowpy._runtime.arrays cimport array_at
from mshadowpy._runtime.boxes cimport SMALL_RUN_BYTES
from mshadowpy._storage.memory cimport HOST, device_at
from mshadowpy._tensor.evaluate cimport exclusive, keep_budget, keep_cap, readable, resident, store, writable

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype descr, void* base)

cdef Operation EITHER = Operation("bitwise_or", 2, np.bitwise_or)
cdef list holders = [None] * DTYPE_COUNT  # by dtype: an ndarray with no axes, through which NumPy reads an element


cdef Layout array_layout(cnp.ndarray array):
    cdef DType dtype = find_dtype(array.descr)
    if dtype is None or not cnp.PyArray_ISNOTSWAPPED(array):
        return None
    return get_layout(dtype, array.ndim, <Py_ssize_t*>array.shape, <Py_ssize_t*>array.strides)


cdef View wrap(cnp.ndarray array, bint foreign):
    cdef Layout layout = array_layout(array)
    if layout is None:
        return None
    cdef Block block = new_block(layout.high - layout.low)
    block.data = array.data + layout.low
    block.writers = foreign
    Py_INCREF(array)
    block.owner = <PyObject*>array
    return new_view(block, layout, -layout.low, 0 if cnp.PyArray_ISWRITEABLE(array) else READ_ONLY)


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Export:
    """The base of an ndarray that shows a block."""

    cdef Block block
    cdef bint to_write

    def __dealloc__(self):
        self.block.writers -= self.to_write
        self.block.release_handle()


cdef cnp.ndarray export(View view, bint to_write):
    return show(view, writable(view) if to_write else readable(view), to_write)


cdef cnp.ndarray show(View view, char* data, bint to_write):
    cdef Export base = Export.__new__(Export)
    base.block = view.block
    base.to_write = to_write
    base.block.handles += 1
    base.block.writers += to_write
    return array_at(data, view.layout, to_write, base)


cdef object scalar_at(const char* element, DType dtype):
    return PyArray_Scalar(<void*>element, dtype.descr, NULL)


cdef object number_at(const char* element, DType dtype):
    if holders[dtype.code] is None:
        holders[dtype.code] = np.empty((), dtype.descr)
    cdef cnp.ndarray holder = <cnp.ndarray>holders[dtype.code]
    memcpy(holder.data, element, dtype.itemsize)
    return cnp.PyArray_GETITEM(holder, holder.data)


cdef bint shows_live_tensor(object array):
    """Say whether an ndarray's memory is that of a tensor which a program may still use."""
    while cnp.PyArray_Check(array) or type(array) is memoryview:
        array = array.obj if type(array) is memoryview else cnp.get_array_base(array)
    return type(array) is Export and (<Export>array).block.handles > 1


cdef Block block_at(int place, Py_ssize_t size_bytes):
    cdef Block block = new_block(size_bytes)
    if place == PINNED:
        pin(block)
    else:
        block.device = place
    return block


cdef View empty_view(Layout layout, int place=HOST):
    return new_view(block_at(place, layout.size * layout.dtype.itemsize), layout, 0, 0)


cdef View pending_view(Block node):
    cdef View view = view_of(node)
    if view.block.weight > MAX_NODES:
        keep_cap(node)
    return view


cdef View lazy_copy(View source, Layout layout):
    """`layout` is dense, and `source` broadcasts to it. If the source is foreign, the caller must evaluate the copy."""
    cdef PyObject* operand = <PyObject*>source
    return pending_view(map_node(cast_loop(source.layout.dtype.code, layout.dtype.code), &operand, layout))


cdef View copy_view(View source, Layout layout):
    cdef View copy
    if not is_foreign(source):
        return lazy_copy(source, layout)
    keep_budget()
    if same_layout(source.layout, layout) and layout.high <= SMALL_RUN_BYTES and source.block.device == HOST:
        copy = empty_view(layout)
        copy.block.ensure_memory()
        memcpy(copy.block.data, readable(source), layout.high)
        return copy
    copy = lazy_copy(source, layout)
    store(copy.block)
    return copy


cdef View in_one_run(View view, int code):
    """Aligned elements of a dtype in C order, through a view that no other thread can rebind."""
    cdef Layout layout = view.layout
    if layout.dtype.code == code and layout.c_contiguous and <size_t>readable(view) % layout.dtype.itemsize == 0:
        return new_view(view.block, view.layout, view.offset_bytes, 0)
    return copy_view(view, dense_layout(dtype_at(code), layout.ndim, layout.shape, NULL))


cdef int copy_across(View target, View source) except -1:
    """Fill a dense view from one that broadcasts to it, and lies in another place. Only its bytes travel."""
    cdef Layout layout = target.layout
    if layout.size == 0:
        return 0
    if not same_layout(source.layout, layout) or (is_pending(source.block) and not is_whole(source)):
        source = lazy_copy(source, layout)
    cdef char* data = resident(source)
    cdef char* place = exclusive(target)
    cdef int number = target.block.device or source.block.device
    if number == HOST:
        memcpy(place, data, layout.high)
        return 0
    return (<Accelerator>device_at(number)).copy(target.block, place, source.block, data, layout.high)


cdef View transfer(View source, int place):
    if place_of(source.block) == place:
        return source
    cdef View result = empty_view(copy_layout(source.layout, source.layout.dtype, None), place)
    copy_across(result, source)
    result.flags = source.flags & VALUE
    return result


cdef int warn_if_lossy(DType source, DType target) except -1:
    if source.kind == c'c' and target.kind != c'c' and target.kind != c'b':
        warnings.warn("Casting complex values to real discards the imaginary part", np.exceptions.ComplexWarning, 1)
    return 0


cdef Layout parts_layout(Layout layout):
    """The layout of the real parts of complex numbers, or of their imaginary parts."""
    return get_layout(dtype_at(layout.dtype.code - COMPLEX64 + FLOAT32), layout.ndim, layout.shape, layout.strides)


cdef View part_of(View source, bint imaginary):
    cdef Layout layout = parts_layout(source.layout)
    return new_view(source.block, layout, source.offset_bytes + imaginary * layout.dtype.itemsize, 0)


cdef bint is_complex_in_memory(View view) noexcept:
    """Say whether its parts can be read as views in a pass that compiles, which no pass on complex numbers does."""
    return COMPLEX64 <= view.layout.dtype.code <= COMPLEX128 and not is_pending(view.block) and not is_foreign(view)


cdef View truth_of_parts(View source, Layout layout):
    cdef PyObject* operands[2]
    real, imaginary = lazy_copy(part_of(source, False), layout), lazy_copy(part_of(source, True), layout)
    operands[:] = [<PyObject*>real, <PyObject*>imaginary]
    return pending_view(map_node(uniform_loop(EITHER, BOOL), operands, layout))


cdef View cast_view(View source, DType dtype, object order):
    cdef bint is_usual = source.layout.dtype.kind != c'c' and (order is None or order == "K")
    cdef PyObject* known = quick_unary(<void*>dtype, <PyObject*>source, 0) if is_usual else NULL
    if known:
        return <View>own(known)
    warn_if_lossy(source.layout.dtype, dtype)
    cdef Layout layout = copy_layout(source.layout, dtype, order)
    if source.layout.dtype.kind == c'c' and dtype.kind in b"iuf" and not is_pending(source.block):
        source = part_of(source, False)  # which compiles
    elif dtype.code == BOOL and is_complex_in_memory(source):
        return truth_of_parts(source, layout)
    cdef View result = copy_view(source, layout)
    if is_usual and is_pending(result.block):
        learn_unary(<void*>dtype, <PyObject*>source, 0, result.block)
    return result


cdef cnp.ndarray native(cnp.ndarray array):
    cdef DType dtype = find_dtype(array.descr) or to_dtype(array.descr)
    return array if cnp.PyArray_ISNOTSWAPPED(array) else array.astype(dtype.descr)


cdef View as_view(object source, DType dtype):
    """A view of anything array-like, perhaps foreign. `dtype`, if any, applies only to what is no array yet."""
    if isinstance(source, View):
        return <View>source
    cdef View view = wrap(source, True) if cnp.PyArray_Check(source) else None
    if view is not None:
        return view
    with np.errstate(all="ignore"):
        array = np.asarray(source, None if dtype is None else dtype.descr)
        return wrap(native(array), True)


def adopt(cnp.ndarray array not None):
    """Return a tensor on the memory of an ndarray in native byte order that nothing else will write."""
    keep_budget()
    return wrap(native(array), False)


cdef View device_array(object x):
    """A view of another library's array on a GPU, or None if `x` is no such thing."""
    if type(x) is list or type(x) is float or type(x) is int or cnp.PyArray_Check(x) or isinstance(x, View):
        return None
    interface = getattr(x, "__cuda_array_interface__", None)
    if interface is None:
        return None
    from mshadowpy._tensor.sharing import from_interface

    return from_interface(x, interface)


cdef View asarray_at(object x, object dtype, object device, object copy, object order):
    cdef int place = find_place(device)
    cdef View view = device_array(x)
    if view is None:
        view = as_view(x, None if dtype is None else to_dtype(dtype))
    cdef bint must_share = copy is not None and not copy
    if place_of(view.block) == place and (place != PINNED or must_share):
        return asarray(x, dtype, None, copy, order=order)
    if must_share:
        raise ValueError(f"asarray: unable to avoid a copy to {device}")
    cdef DType wanted = view.layout.dtype if dtype is None else to_dtype(dtype)
    if wanted is not view.layout.dtype or order is not None or (place_of(view.block) == place and copy):
        view = cast_view(view, wanted, order)
    view = transfer(view, place)
    return new_view(view.block, view.layout, view.offset_bytes, 0) if view.flags & VALUE else view


def asarray(x, /, dtype=None, device=None, copy=None, *, order=None):
    """Return `x` as a tensor.

    A tensor of the right dtype is returned as it is. Anything else is copied, so that nobody can change it under a
    pending expression. With `copy=False` its memory is shared instead, and operations on it run at once.
    Without `device`, the tensor is where `x` is.
    """
    if device is not None:
        return asarray_at(x, dtype, device, copy, order)
    if is_array(<PyObject*>x) and dtype is None and copy is None and order is None:
        return x
    cdef DType wanted = None if dtype is None else to_dtype(dtype)
    cdef bint must_share = copy is not None and not copy
    cdef View view = device_array(x)
    if must_share and view is None and not isinstance(x, View):
        x = np.asarray(x, copy=False)
        if not x.dtype.isnative:
            raise ValueError(f"asarray: dtype {x.dtype.str} is not in native byte order, so it needs a copy")
    if view is None:
        view = as_view(x, wanted)
    cdef Layout layout = view.layout
    cdef bint fits = wanted is None or wanted is layout.dtype
    if order is not None:
        fits &= layout.c_contiguous if order in "Cc" else layout.f_contiguous if order in "Ff" else True
    if must_share and not fits:
        raise ValueError(f"asarray: unable to avoid a copy from {layout.dtype.descr} to dtype={dtype}, order={order}")
    if fits and not copy and (must_share or view is x) and not view.flags & VALUE:
        return view
    return cast_view(view, wanted or layout.dtype, order)


cdef View as_array(object source):
    return <View>source if is_array(<PyObject*>source) else asarray(source)
