"""Matrix products: a reduction for two vectors, a pending node for large matrices, and else computed at once."""

import operator

import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy

from mshadowpy._graph.block cimport View, is_foreign, is_view
from mshadowpy._graph.layout cimport Layout, dense_layout
from mshadowpy._graph.nodes cimport product_node
from mshadowpy._ops.dtypes cimport BFLOAT16, CLONGDOUBLE, FLOAT32, FLOAT64
from mshadowpy._runtime.arrays cimport call_quietly
from mshadowpy._runtime.loops cimport real
from mshadowpy._storage.memory cimport HOST, refuse_mixed
from mshadowpy._tensor.convert cimport empty_view, export, pending_view, wrap
from mshadowpy._tensor.elementwise cimport Function, combine, function_named
from mshadowpy._tensor.evaluate cimport readable, store
from mshadowpy._tensor.fallback cimport from_numpy, run_numpy
from mshadowpy._tensor.mode cimport finish
from mshadowpy._tensor.reduce cimport fold

from mshadowpy._tensor.overrides import OVERRIDES

cnp.import_array()

cdef enum:
    MIN_PENDING_BYTES = 1 << 16  # a smaller result costs no page faults, and little to copy
    TINY_PRODUCT = 1024  # multiplications, which then take less time than a call of BLAS through NumPy

cdef struct Matrix:
    Py_ssize_t rows, cols, row_stride, col_stride

cdef object MATMUL = np.matmul
cdef object on_device = None  # imported for the first product there
cdef Function ADD = function_named("add"), MULTIPLY = function_named("multiply")


cdef inline View as_factor(object operand):
    return <View>operand if is_view(operand) else wrap(operand, True) if cnp.PyArray_CheckExact(operand) else None


cdef void multiply(real* out, const char* a, Matrix left, const char* b, Matrix right) noexcept:
    cdef Py_ssize_t row, col, inner
    cdef real total, x, y
    for row in range(left.rows):
        for col in range(right.cols):
            total = 0
            for inner in range(left.cols):
                memcpy(&x, a + row * left.row_stride + inner * left.col_stride, sizeof(real))
                memcpy(&y, b + inner * right.row_stride + col * right.col_stride, sizeof(real))
                total += x * y
            out[row * right.cols + col] = total


cdef inline Matrix as_matrix(Layout layout, bint as_row) noexcept:
    if layout.ndim == 2:
        return Matrix(layout.shape[0], layout.shape[1], layout.strides[0], layout.strides[1])
    if as_row:
        return Matrix(1, layout.shape[0], 0, layout.strides[0])
    return Matrix(layout.shape[0], 1, layout.strides[0], 0)


cdef View tiny_product(View left, View right):
    cdef Matrix first = as_matrix(left.layout, True), second = as_matrix(right.layout, False)
    cdef Py_ssize_t[2] shape = [first.rows, second.cols]
    cdef View result = empty_view(dense_layout(left.layout.dtype, left.layout.ndim + right.layout.ndim - 2,
                                               &shape[2 - left.layout.ndim], NULL))
    cdef char* out = readable(result)
    if left.layout.dtype.code == FLOAT32:
        multiply(<float*>out, readable(left), first, readable(right), second)
    else:
        multiply(<double*>out, readable(left), first, readable(right), second)
    return result


cdef object device_product(View left, View right):
    global on_device
    if left.block.device != right.block.device:
        refuse_mixed("matmul", left.block.device, right.block.device)
    if on_device is None:
        from mshadowpy._tensor.device_matmul import multiply_matrices

        on_device = multiply_matrices
    return on_device(left, right)


cdef object matmul(object a, object b):
    cdef View left = as_factor(a), right = as_factor(b), result = None
    if left is None or right is None:
        return run_numpy(operator.matmul, (a, b), None, True)
    if left.block.device != HOST or right.block.device != HOST:
        return device_product(left, right)
    cdef Layout first = left.layout, second = right.layout
    cdef int code = first.dtype.code
    if not (1 <= first.ndim <= 2 and 1 <= second.ndim <= 2) or first.dtype is not second.dtype:
        return run_numpy(MATMUL, (a, b), None, True)
    if first.shape[first.ndim - 1] != second.shape[0]:
        raise ValueError(f"matmul: inner sizes differ, {first.shape_tuple()} and {second.shape_tuple()}")
    cdef bint is_real = code == FLOAT32 or code == FLOAT64
    if is_real and first.ndim == second.ndim == 1:
        result = fold(ADD, combine(MULTIPLY, left, right), 1, False, code)
    elif first.ndim == second.ndim == 2 and first.size and FLOAT32 <= code <= CLONGDOUBLE:
        if <double>first.shape[0] * second.shape[1] * first.dtype.itemsize >= MIN_PENDING_BYTES:
            result = pending_view(product_node(left, right))
    if result is None:
        if is_real and 0 < <double>first.size * (second.shape[1] if second.ndim == 2 else 1) <= TINY_PRODUCT:
            return tiny_product(left, right)
        return from_numpy(call_quietly(MATMUL, (export(left, False), export(right, False)), None))
    if is_foreign(left) or is_foreign(right):
        store(result.block)
    return finish(result)


def dot(a, b, out=None):
    """Return `np.dot(a, b)`, which for vectors and matrices is their product."""
    cdef View left = as_factor(a), right = as_factor(b)
    if out is None and left is not None and right is not None:
        # NumPy's matmul has no loop for bfloat16, and gives float32.
        same = left.layout.dtype is right.layout.dtype and left.layout.dtype.code != BFLOAT16
        if same or left.block.device != HOST:
            if 1 <= left.layout.ndim <= 2 and 1 <= right.layout.ndim <= 2:
                return matmul(left, right)
    return run_numpy(np.dot, (a, b), None if out is None else {"out": out}, True)


OVERRIDES[np.dot] = dot
