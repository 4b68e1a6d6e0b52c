"""Matrix products: a reduction for two vectors, a pending node for large matrices, and else NumPy's at once."""

import operator

import numpy as np

cimport numpy as cnp

from mshadowpy._graph.block cimport View, is_foreign, is_view
from mshadowpy._graph.layout cimport Layout
from mshadowpy._graph.nodes cimport product_node
from mshadowpy._ops.dtypes cimport CLONGDOUBLE, FLOAT32, FLOAT64
from mshadowpy._runtime.arrays cimport call_quietly
from mshadowpy._tensor.convert cimport export, pending_view, wrap
from mshadowpy._tensor.elementwise cimport Function, combine, function_named
from mshadowpy._tensor.evaluate cimport store
from mshadowpy._tensor.fallback cimport from_numpy, run_numpy
from mshadowpy._tensor.mode cimport finish
from mshadowpy._tensor.reduce cimport fold

from mshadowpy._tensor.overrides import OVERRIDES

cnp.import_array()

cdef enum:
    MIN_PENDING_BYTES = 1 << 16  # a smaller result costs no page faults, and little to copy
    SMALL_FACTOR = 1024  # elements; for those np.dot is quicker than np.matmul, even if it has to copy them

cdef object MATMUL = np.matmul, DOT = np.ndarray.dot
cdef Function ADD = function_named("add"), MULTIPLY = function_named("multiply")


cdef inline View as_factor(object operand):
    return <View>operand if is_view(operand) else wrap(operand, True) if cnp.PyArray_CheckExact(operand) else None


cdef object matmul(object a, object b):
    cdef View left = as_factor(a), right = as_factor(b), result = None
    if left is None or right is None:
        return run_numpy(operator.matmul, (a, b), None, True)
    cdef Layout first = left.layout, second = right.layout
    cdef int code = first.dtype.code
    if not (1 <= first.ndim <= 2 and 1 <= second.ndim <= 2) or first.dtype is not second.dtype:
        return run_numpy(MATMUL, (a, b), None, True)
    if first.shape[first.ndim - 1] != second.shape[0]:
        raise ValueError(f"matmul: inner sizes differ, {first.shape_tuple()} and {second.shape_tuple()}")
    cdef bint real = code == FLOAT32 or code == FLOAT64
    if real and first.ndim == second.ndim == 1:
        result = fold(ADD, combine(MULTIPLY, left, right), 1, False, code)
    elif first.ndim == second.ndim == 2 and first.size and FLOAT32 <= code <= CLONGDOUBLE:
        if <double>first.shape[0] * second.shape[1] * first.dtype.itemsize >= MIN_PENDING_BYTES:
            result = pending_view(product_node(left, right))
    if result is None:
        function = DOT if real and max(first.size, second.size) <= SMALL_FACTOR else MATMUL
        return from_numpy(call_quietly(function, (export(left, False), export(right, False)), None))
    if is_foreign(left) or is_foreign(right):
        store(result.block)
    return finish(result)


def dot(a, b, out=None):
    """Return `np.dot(a, b)`, which for vectors and matrices is their product."""
    cdef View left = as_factor(a), right = as_factor(b)
    if out is None and left is not None and right is not None and left.layout.dtype is right.layout.dtype:
        if 1 <= left.layout.ndim <= 2 and 1 <= right.layout.ndim <= 2:
            return matmul(left, right)
    return run_numpy(np.dot, (a, b), None if out is None else {"out": out}, True)


OVERRIDES[np.dot] = dot
