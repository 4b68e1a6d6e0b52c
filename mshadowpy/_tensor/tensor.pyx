"""The Tensor class: ndarray's attributes and methods, each handed to the module that does the work."""

import abc
import collections.abc
import functools
import operator
import sys

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyObject_GetBuffer
from cpython.object cimport PyObject, PyTypeObject
from cpython.type cimport PyType_Check, PyType_Modified

from mshadowpy._graph.block cimport PADDING_COPY, READ_ONLY, VALUE, Block, View, is_pending, is_view
from mshadowpy._graph.layout cimport copy_layout
from mshadowpy._ops.dtypes cimport DType, held_dtype
from mshadowpy._tensor.arithmetic cimport Arithmetic
from mshadowpy._tensor.convert cimport cast_view, empty_view, export
from mshadowpy._tensor.creation cimport filled
from mshadowpy._tensor.evaluate cimport keep_budget, store
from mshadowpy._tensor.fallback cimport run_numpy, to_numpy
from mshadowpy._tensor.indexing cimport get_item, get_number, set_item
from mshadowpy._tensor.mode cimport finish, in_fuse
from mshadowpy._tensor.parts cimport diagonal_of
from mshadowpy._tensor.placement cimport device_of, move, on_host
from mshadowpy._tensor.protocols cimport array_function, array_ufunc_method
from mshadowpy._tensor.records cimport load_record, save_record
from mshadowpy._tensor.reduce cimport (
    ALL, ANY, ARGMAX, ARGMIN, MAX, MEAN, MIN, PROD, STD, SUM, VAR, Statistic, masked, reduce
)
from mshadowpy._tensor.scans cimport scan
from mshadowpy._tensor.callers cimport is_shuffling, is_temporary
from mshadowpy._tensor.views cimport (
    complex_part, flat_to_2d, in_order, normalize_axis, ravel, reinterpret, reshape, squeeze, swap_axes, transpose
)
from mshadowpy._tensor.write cimport check_writable, write_value

from mshadowpy._graph.block import set_view_type
from mshadowpy._tensor import interchange, parts, records
from mshadowpy._tensor.elementwise import clip, get_function
from mshadowpy._tensor.fuse import is_fused_code
from mshadowpy._tensor.matmul import dot
from mshadowpy._tensor.nonzero import nonzero_of

cdef extern from *:
    """
    #define ms_drop_placeholder(buffer) Py_CLEAR((buffer)->obj)
    """
    PyObject* PyEval_GetGlobals()
    void drop_placeholder "ms_drop_placeholder"(Py_buffer* buffer)  # the None that Cython puts there

cdef object ABC_GLOBALS = vars(abc)
cdef object NO_VALUE = np._NoValue  # the default that wrappers of NumPy's functions pass on


cdef bint asks_for_sequence():
    return sys._getframe().f_locals.get("cls") is collections.abc.Sequence


cdef inline bint can_write(View view) noexcept:
    return not view.flags & (READ_ONLY | PADDING_COPY | VALUE)


cdef inline object kept_scalar(View source, View result):
    return finish(result) if source.flags & VALUE else result


cdef object statistic(Statistic kind, str name, View x, object axis, object dtype, object out, object keepdims,
                      object ddof, object where, str option, object value):
    """`option` names a further keyword of the function, which only NumPy takes unless its `value` is None."""
    if keepdims is NO_VALUE:
        keepdims = False
    if out is None and value is None and (dtype is None or held_dtype(dtype) is not None):
        terms = x if where is True else masked(kind, x, where)
        result = None if terms is None else reduce(kind, terms, axis, dtype, keepdims, ddof)
        if result is not None:
            return result
    keywords = {"axis": axis, "out": out, "keepdims": keepdims}
    if where is not True:
        keywords["where"] = where
    if value is not None:
        keywords[option] = value
    if dtype is not None:
        keywords["dtype"] = dtype
    if ddof:
        keywords["ddof"] = ddof
    function = getattr(np if x.flags & VALUE else np.ndarray, name)
    return run_numpy(function, (x,), keywords, kind < ARGMAX)  # argmax would copy a read-only array


cdef object running(str name, View x, object axis, object dtype, object out):
    result = scan(PROD if name == "cumprod" else SUM, x, axis, dtype) if out is None else None
    if result is not None:
        return result
    return run_numpy(getattr(np if x.flags & VALUE else np.ndarray, name), (x, axis, dtype, out), None, False)


@cython.no_gc
cdef class Tensor(Arithmetic):
    """A view of a block of memory, or of a pending expression that will fill it. It behaves as an ndarray does."""

    __array_priority__ = 1.0

    def __init__(self, *arguments, **keywords):
        raise TypeError("make a tensor with ms.asarray, ms.zeros and the like, or with ms.TensorContainer")

    @property
    def __class__(self):
        # So that `isinstance(x, np.ndarray)` in a fused function's module goes the way that it went without.
        cdef PyObject* caller = PyEval_GetGlobals()
        if caller != NULL and in_fuse() and is_fused_code(<object>caller):
            return np.ndarray
        # Shuffling works, so NumPy's need not warn that this is no Sequence.
        return list if caller == <PyObject*>ABC_GLOBALS and is_shuffling(1) and asks_for_sequence() else type(self)

    @property
    def shape(self):
        return self.layout.shape_tuple()

    @shape.setter
    def shape(self, shape):
        if type(self) is not Tensor or self.flags & VALUE:
            raise AttributeError("cannot set the shape of a scalar or a container; use reshape or resize")
        self.layout = reshape(self, shape, None, False).layout

    @property
    def ndim(self):
        return self.layout.ndim

    @property
    def size(self):
        return self.layout.size

    @property
    def dtype(self):
        return self.layout.dtype.descr

    @property
    def itemsize(self):
        return self.layout.dtype.itemsize

    @property
    def nbytes(self):
        return self.layout.size * self.layout.dtype.itemsize

    @property
    def strides(self):
        return tuple([self.layout.strides[axis] for axis in range(self.layout.ndim)])

    @property
    def offset(self):
        """The bytes from the start of the block to the first element."""
        return self.offset_bytes

    @property
    def device(self):
        return device_of(self)

    @property
    def pending(self):
        """Whether the elements are yet to be computed."""
        return is_pending(self.block)

    @property
    def flags(self):
        return interchange.Flags(self)

    @property
    def data(self):
        return export(self, can_write(self) and in_fuse()).data

    @property
    def ctypes(self):
        return export(self, can_write(self)).ctypes

    @property
    def T(self):
        return kept_scalar(self, transpose(self, None))

    @property
    def mT(self):
        if self.layout.ndim < 2:
            raise ValueError("matrix transpose with ndim < 2 is undefined")
        return swap_axes(self, self.layout.ndim - 2, self.layout.ndim - 1)

    @property
    def real(self):
        return kept_scalar(self, complex_part(self, False)) if self.layout.dtype.kind == c'c' else self

    @real.setter
    def real(self, value):
        write_value(self.real, value, False)

    @property
    def imag(self):
        if self.layout.dtype.kind == c'c':
            return kept_scalar(self, complex_part(self, True))
        cdef View zeros = filled(copy_layout(self.layout, self.layout.dtype, "A"), 0, self.block.device)
        zeros.flags = READ_ONLY
        return kept_scalar(self, zeros)

    @imag.setter
    def imag(self, value):
        if self.layout.dtype.kind != c'c':
            raise TypeError("array does not have imaginary part to set")
        write_value(self.imag, value, False)

    @property
    def flat(self):
        return export(self, can_write(self)).flat

    @flat.setter
    def flat(self, value):
        self.numpy(True).flat = value

    @cython.always_allow_keywords(False)
    def eval(self):
        """Compute the elements now, and return this tensor."""
        cdef Block block = self.block
        if is_pending(block):
            store(block)
            keep_budget()
        return self

    def numpy(self, writable=False):
        """Return an ndarray on the same memory, which sees later writes.

        While a writable one is alive, operations on this tensor's block run at once.
        """
        if writable:
            check_writable(self)
        return export(self, writable)

    def pieces(self, max_bytes):
        """Yield read-only ndarrays that hold the elements in C order, without storing a pending tensor whole."""
        return records.pieces(self, max_bytes)

    def to_device(self, device, /, *, stream=None):
        """Return the tensor on `device`."""
        return move(self, device, stream)

    def astype(self, dtype, order="K", casting="unsafe", subok=True, copy=True, *, device=None):
        """Return the elements as another dtype."""
        if device is not None:
            return move(self.astype(dtype, order, casting, subok, copy), device, None)
        cdef DType target = held_dtype(dtype)
        if casting != "unsafe" or target is None:
            return run_numpy(operator.methodcaller("astype", dtype, order, casting, subok, copy), (self,), None, False)
        if not copy and target is self.layout.dtype:
            if order in (None, "K", "A") or (self.layout.c_contiguous if order == "C" else self.layout.f_contiguous):
                return self
        return kept_scalar(self, cast_view(self, target, order))

    def view(self, dtype=None, type=None):
        """Return a view of the same bytes, as another dtype if one is given."""
        cdef View result = None
        if type is None and not (PyType_Check(dtype) and issubclass(dtype, np.ndarray)):
            target = self.layout.dtype if dtype is None else held_dtype(dtype)
            result = None if target is None else reinterpret(self, target)
        if result is not None:
            return kept_scalar(self, result)
        given = [argument for argument in (dtype, type) if argument is not None]
        return run_numpy(operator.methodcaller("view", *given), (self,), None, False)

    def copy(self, order="C"):
        """Return a copy."""
        return kept_scalar(self, cast_view(self, self.layout.dtype, order))

    def setflags(self, write=None):
        """Make this view read-only."""
        if write is not None:
            interchange.Flags(self).writeable = write

    def is_integer(self):
        """Say whether a scalar is a whole number."""
        return to_numpy(on_host(self)).is_integer()

    def __trunc__(self):
        return int(self)

    def fill(self, value):
        """Set every element to a scalar."""
        if not isinstance(value, (int, float)) and np.ndim(value):
            raise ValueError(f"fill takes a scalar, not shape {np.shape(value)}")
        write_value(self, value, False)

    def reshape(self, *shape, order="C", copy=None):
        """Return a view with another shape, or a copy where no strides can give one."""
        if not shape:
            raise TypeError("reshape takes a shape")
        return kept_scalar(self, reshape(self, shape[0] if len(shape) == 1 else shape, order, copy))

    def ravel(self, order="C"):
        """Return the elements on one axis; as a view if they are contiguous."""
        return ravel(self, order)

    def flatten(self, order="C"):
        """Return a copy of the elements on one axis."""
        return ravel(cast_view(in_order(self, order), self.layout.dtype, "C"), None)

    def flat_to_2d(self):
        """Return the view whose rows run over all axes but the last."""
        return flat_to_2d(self)

    def transpose(self, *axes):
        """Return a view with the axes in another order; reversed by default."""
        if len(axes) == 1 and (axes[0] is None or isinstance(axes[0], (tuple, list)) or np.ndim(axes[0])):
            return kept_scalar(self, transpose(self, axes[0]))
        return kept_scalar(self, transpose(self, axes or None))

    def swapaxes(self, axis1, axis2, /):
        """Return a view with two axes exchanged."""
        return swap_axes(self, normalize_axis(axis1, self.layout.ndim), normalize_axis(axis2, self.layout.ndim))

    def squeeze(self, axis=None):
        """Return a view without some or all of the axes of length 1."""
        if self.flags & VALUE:
            return self
        return squeeze(self, axis)

    def diagonal(self, offset=0, axis1=0, axis2=1):
        """Return a read-only view of the diagonals across two axes, which become the last."""
        return parts.diagonal(self, offset, axis1, axis2)

    def trace(self, offset=0, axis1=0, axis2=1, dtype=None, out=None):
        """Return the sums of the diagonals across two axes."""
        return statistic(SUM, "sum", diagonal_of(self, offset, axis1, axis2), -1, dtype, out, False, 0.0, True, None,
                         None)

    def conjugate(self):
        """Return the complex conjugate."""
        return get_function("conjugate")(self) if self.layout.dtype.kind == c'c' else self

    def conj(self):
        """Return the complex conjugate."""
        return self.conjugate()

    def dot(self, b, out=None):
        """Return the dot product."""
        return dot(self, b, out)

    def clip(self, min=None, max=None, out=None, **others):
        """Limit the elements to an interval."""
        return clip(self, min, max, out, **others)

    def sum(self, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
        """Return the sum over axes. Its error grows as the logarithm of their length."""
        return statistic(SUM, "sum", self, axis, dtype, out, keepdims, 0.0, where, "initial", initial)

    def prod(self, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
        """Return the product over axes."""
        return statistic(PROD, "prod", self, axis, dtype, out, keepdims, 0.0, where, "initial", initial)

    def mean(self, axis=None, dtype=None, out=None, keepdims=False, *, where=True):
        """Return the mean over axes."""
        return statistic(MEAN, "mean", self, axis, dtype, out, keepdims, 0.0, where, None, None)

    def var(self, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=True, mean=None):
        """Return the variance over axes."""
        return statistic(VAR, "var", self, axis, dtype, out, keepdims, ddof, where, "mean", mean)

    def std(self, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=True, mean=None):
        """Return the standard deviation over axes."""
        return statistic(STD, "std", self, axis, dtype, out, keepdims, ddof, where, "mean", mean)

    def max(self, axis=None, out=None, keepdims=False, initial=None, where=True):
        """Return the greatest element over axes, or a NaN if there is one."""
        return statistic(MAX, "max", self, axis, None, out, keepdims, 0.0, where, "initial", initial)

    def min(self, axis=None, out=None, keepdims=False, initial=None, where=True):
        """Return the least element over axes, or a NaN if there is one."""
        return statistic(MIN, "min", self, axis, None, out, keepdims, 0.0, where, "initial", initial)

    def any(self, axis=None, out=None, keepdims=False, *, where=True):
        """Return whether any element over axes is true."""
        return statistic(ANY, "any", self, axis, None, out, keepdims, 0.0, where, None, None)

    def all(self, axis=None, out=None, keepdims=False, *, where=True):
        """Return whether every element over axes is true."""
        return statistic(ALL, "all", self, axis, None, out, keepdims, 0.0, where, None, None)

    def argmax(self, axis=None, out=None, *, keepdims=False):
        """Return the position of the first greatest element, or of the first NaN."""
        return statistic(ARGMAX, "argmax", self, axis, None, out, keepdims, 0.0, True, None, None)

    def argmin(self, axis=None, out=None, *, keepdims=False):
        """Return the position of the first least element, or of the first NaN."""
        return statistic(ARGMIN, "argmin", self, axis, None, out, keepdims, 0.0, True, None, None)

    def cumsum(self, axis=None, dtype=None, out=None):
        """Return the running sums along an axis. With `axis=None`, the tensor is flattened first."""
        return running("cumsum", self, axis, dtype, out)

    def cumprod(self, axis=None, dtype=None, out=None):
        """Return the running products along an axis. With `axis=None`, the tensor is flattened first."""
        return running("cumprod", self, axis, dtype, out)

    def nonzero(self):
        """Return the positions of the elements that are not zero, as a tensor for each axis."""
        places = nonzero_of(self)
        return run_numpy(np.nonzero, (self,), None, True) if places is NotImplemented else places

    def item(self, *index):
        """Return one element as a Python number."""
        return get_number(on_host(self), index)

    def tolist(self):
        """Return the elements as nested lists of Python numbers."""
        return export(on_host(self), False).tolist()

    def save_binary(self, stream, *, index_dtype="int32"):
        """Write mshadow's record: the shape, then the elements in C order, without padding."""
        save_record(self, stream, index_dtype)

    def load_binary(self, stream, *, ndim=None, index_dtype="int32", reversed_shape=False):
        """Read one of mshadow's records, of this dtype and shape. If that fails, the tensor is as it was."""
        check_writable(self)

        def allocate(shape):
            if tuple(shape) != self.shape:
                raise ValueError(f"load_binary: the record has shape {tuple(shape)}, and the tensor {self.shape}")
            return empty_view(copy_layout(self.layout, self.layout.dtype, "C"))

        rank = self.layout.ndim if ndim is None else ndim
        write_value(self, load_record(stream, self, rank, index_dtype, reversed_shape, allocate), False)

    def __len__(self):
        if self.layout.ndim == 0:
            raise TypeError("len() of unsized object")
        return self.layout.shape[0]

    def __iter__(self):
        if self.layout.ndim == 0:
            raise TypeError("iteration over a 0-d tensor")
        return (get_item(self, position) for position in range(self.layout.shape[0]))

    def __contains__(self, value):
        return bool(np.any(self == value))

    def __getitem__(self, index):
        if type(index) is int and self.layout.ndim > 1 and is_shuffling(0):
            return get_item(self, index).copy()
        return get_item(self, index)

    def __setitem__(self, index, value):
        set_item(self, index, value, is_view(value) and is_temporary(<PyObject*>value),
                 is_view(index) and is_temporary(<PyObject*>index))

    def __delitem__(self, index):
        raise ValueError("cannot delete tensor elements")

    def __repr__(self):
        return interchange.represent(export(on_host(self), False), type(self).__name__)

    def __str__(self):
        return str(to_numpy(on_host(self)))

    def __format__(self, specification):
        return format(to_numpy(on_host(self)), specification)

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        array = export(self, can_write(self) and (flags & PyBUF_WRITABLE or in_fuse()))
        drop_placeholder(buffer)
        PyObject_GetBuffer(array, buffer, flags)

    def __array__(self, dtype=None, copy=None):
        return np.array(export(self, can_write(self) and in_fuse()), dtype, copy=copy)

    def __array_function__(self, function, types, arguments, keywords):
        return array_function(function, types, arguments, keywords)

    def __copy__(self):
        return self.copy("K")

    def __deepcopy__(self, memo):
        return self.copy("K")

    def __reduce_ex__(self, protocol):
        return interchange.reduce_tensor(self, protocol)


def add_method(str name, function):
    """Give Tensor a method that is written in Python. It cannot be one of the interpreter's slots."""
    (<dict>(<PyTypeObject*>Tensor).tp_dict)[name] = function
    PyType_Modified(Tensor)


@cython.binding(True)
def _through_numpy(name):
    of_array, of_scalar = getattr(np.ndarray, name), getattr(np.generic, name, None)

    @functools.wraps(of_array)
    def method(View self not None, *arguments, **keywords):
        function = of_scalar if self.flags & VALUE and of_scalar else of_array
        return run_numpy(function, (self, *arguments), keywords, False)

    return method


for _name in (
    "argpartition", "argsort", "byteswap", "choose", "compress", "partition", "put", "repeat", "round",
    "searchsorted", "sort", "take", "tobytes", "tofile",
):
    add_method(_name, _through_numpy(_name))
add_method("__array_ufunc__", array_ufunc_method(Tensor))
set_view_type(Tensor)
