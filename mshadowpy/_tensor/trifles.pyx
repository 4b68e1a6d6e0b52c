"""Public functions that do so little that the call of a Python function would be most of their time."""

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from mshadowpy._graph.block cimport View, is_array, is_view
from mshadowpy._ops.dtypes cimport BOOL, INT64, dtype_at
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport as_array, cast_view, export, scalar_at
from mshadowpy._tensor.fallback cimport from_numpy, undispatched
from mshadowpy._tensor.indexing cimport get_item
from mshadowpy._tensor.reduce cimport SUM, reduce

from mshadowpy._tensor.convert import asarray

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    cnp.dtype PyArray_PromoteTypes(cnp.dtype first, cnp.dtype second)
    Py_ssize_t PyArray_CountNonzero(cnp.ndarray array) except -1

cdef enum:
    FEW_COUNTED = 64  # stored elements, which are counted in less time than a pass takes to start

cdef object NUMPYS_RESULT_TYPE = undispatched(np.result_type), NUMPYS_CAN_CAST = undispatched(np.can_cast)


cdef inline object as_tensor(object x):
    return x if is_view(x) else as_array(x)


cpdef object dtype_of(object x):
    """Return the dtype of a tensor or an ndarray, and anything else as it is."""
    return (<View>x).layout.dtype.descr if is_view(x) else x.dtype if cnp.PyArray_Check(x) else x


def real(x, /):
    """Return the real parts, as a view."""
    return as_tensor(x).real


def imag(x, /):
    """Return the imaginary parts, as a view."""
    return as_tensor(x).imag


def reshape(x, /, shape, order="C", *, copy=None):
    """Return a view with another shape, or a copy where no strides can give one."""
    if order == "C" and copy is None:
        return as_tensor(x).reshape(shape)
    return as_tensor(x).reshape(shape, order=order, copy=copy)


def ravel(x, /, order="C"):
    """Return the elements on one axis; as a view if they are contiguous."""
    return as_array(x).ravel(order)


def transpose(x, /, axes=None):
    """Return a view with the axes in another order; reversed by default."""
    return as_tensor(x).transpose(axes)


def swapaxes(x, /, axis1, axis2):
    """Return a view with two axes exchanged."""
    return as_array(x).swapaxes(axis1, axis2)


def squeeze(x, /, axis=None):
    """Return a view without some or all of the axes of length 1."""
    return as_tensor(x).squeeze(axis)


cdef object at_least(int ndim, tuple arrays):
    if len(arrays) != 1:
        return tuple([at_least(ndim, (each,)) for each in arrays])
    cdef View x = as_array(arrays[0])
    return x if x.layout.ndim >= ndim else get_item(x, (None, None) if ndim - x.layout.ndim == 2 else None)


def atleast_1d(*arrays):
    """Return each argument with at least one axis; as a tuple, if there are several."""
    return at_least(1, arrays)


def atleast_2d(*arrays):
    """Return each argument with at least two axes, the new ones first; as a tuple, if there are several."""
    return at_least(2, arrays)


def ascontiguousarray(x, /, dtype=None):
    """Return `x` in C order, with at least one axis and no padding."""
    if dtype is not None or not is_array(<PyObject*>x):
        x = asarray(x, dtype, order="C")
    elif not (<View>x).layout.c_contiguous:
        return cast_view(<View>x, (<View>x).layout.dtype, "C")
    return x if (<View>x).layout.ndim else get_item(<View>x, None)


def count_nonzero(x, /, axis=None, *, keepdims=False):
    """Return how many elements over axes are not zero."""
    cdef View flags = as_array(x)
    cdef int64_t count
    if axis is None and keepdims is False and flags.layout.size <= FEW_COUNTED and flags.block.data:
        if flags.block.device == HOST:
            count = PyArray_CountNonzero(export(flags, False))
            return from_numpy(scalar_at(<char*>&count, dtype_at(INT64)))
    if flags.layout.dtype.code != BOOL:
        flags = cast_view(flags, dtype_at(BOOL), None)
    return reduce(SUM, flags, axis, None, keepdims, 0)


def result_type(*arrays_and_dtypes):
    """Return the dtype that promotion gives these tensors, dtypes and Python numbers."""
    if len(arrays_and_dtypes) == 2 and is_view(arrays_and_dtypes[0]) and is_view(arrays_and_dtypes[1]):
        return PyArray_PromoteTypes((<View>arrays_and_dtypes[0]).layout.dtype.descr,
                                    (<View>arrays_and_dtypes[1]).layout.dtype.descr)
    return NUMPYS_RESULT_TYPE(*[x.dtype if is_view(x) else x for x in arrays_and_dtypes])


def can_cast(from_, /, to, casting="safe"):
    """Say whether a dtype, or that of a tensor, can be cast to another under a rule."""
    return NUMPYS_CAN_CAST(dtype_of(from_), dtype_of(to), casting)


def on_tensors_only(function):
    """Return an override that declines ndarrays: NumPy gives views of those, where `function` would copy them."""

    def override(*arrays):
        for x in arrays:
            if not is_view(x):
                return NotImplemented
        return function(*arrays)

    return override
