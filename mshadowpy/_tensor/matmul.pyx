"""Matrix products: a reduction where BLAS has none or would not pay, a pending node for large matrices, or at once."""

import operator

import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy

from mshadowpy._graph.block cimport View, is_foreign, is_view
from mshadowpy._graph.layout cimport Layout, copy_layout, dense_layout
from mshadowpy._graph.nodes cimport product_node
from mshadowpy._ops.dtypes cimport (
    BFLOAT16, BOOL, CLONGDOUBLE, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, UINT64, dtype_at
)
from mshadowpy._runtime.arrays cimport call_quietly
from mshadowpy._runtime.loops cimport real
from mshadowpy._storage.memory cimport HOST, refuse_mixed
from mshadowpy._tensor.convert cimport cast_view, empty_view, export, pending_view, wrap
from mshadowpy._tensor.elementwise cimport Function, combine, function_named
from mshadowpy._tensor.evaluate cimport readable, store
from mshadowpy._tensor.fallback cimport from_numpy, run_numpy
from mshadowpy._tensor.indexing cimport get_item
from mshadowpy._tensor.mode cimport finish
from mshadowpy._tensor.reduce cimport fold
from mshadowpy._tensor.views cimport ravel, steady

from mshadowpy._tensor.overrides import OVERRIDES

cnp.import_array()

cdef enum:
    MIN_PENDING_BYTES = 1 << 16  # a smaller result costs no page faults, and little to copy
    FEW_BOOLS = 1 << 10  # of more, NumPy reads too few to be beaten, since it stops at the first true pair
    TINY_PRODUCT = 1024  # multiplications, which then take less time than a call of BLAS through NumPy
    # BLAS is made for blocks. A pass is ten times as fast on points and on stacks of small matrices.
    NARROW = 4
    SHORT_VECTOR = 8
    MIN_NARROW_SIZE = 512  # elements of the larger factor, unless NumPy would cast one or loop over a stack

cdef struct Matrix:
    Py_ssize_t rows, cols, row_stride, col_stride

cdef object MATMUL = np.matmul, DOT = np.ndarray.dot, WHOLE = slice(None)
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


cdef void multiply_complex(real* out, const char* a, Matrix left, const char* b, Matrix right) noexcept:
    cdef Py_ssize_t row, col, inner
    cdef real[2] total, x, y
    for row in range(left.rows):
        for col in range(right.cols):
            total[0] = total[1] = 0
            for inner in range(left.cols):
                memcpy(x, a + row * left.row_stride + inner * left.col_stride, sizeof(x))
                memcpy(y, b + inner * right.row_stride + col * right.col_stride, sizeof(y))
                total[0] += x[0] * y[0] - x[1] * y[1]
                total[1] += x[0] * y[1] + x[1] * y[0]
            memcpy(out + 2 * (row * right.cols + col), total, sizeof(total))


cdef void multiply_bools(char* out, const char* a, Matrix left, const char* b, Matrix right) noexcept:
    """Each sum ends at its first true pair."""
    cdef Py_ssize_t row, col, inner
    for row in range(left.rows):
        for col in range(right.cols):
            inner = 0
            while inner < left.cols and not (a[row * left.row_stride + inner * left.col_stride]
                                             and b[inner * right.row_stride + col * right.col_stride]):
                inner += 1
            out[row * right.cols + col] = inner < left.cols


cdef inline Matrix as_matrix(Layout layout, bint as_row) noexcept:
    if layout.ndim == 2:
        return Matrix(layout.shape[0], layout.shape[1], layout.strides[0], layout.strides[1])
    if as_row:
        return Matrix(1, layout.shape[0], 0, layout.strides[0])
    return Matrix(layout.shape[0], 1, layout.strides[0], 0)


cdef View looped_product(View left, View right):
    cdef Matrix first = as_matrix(left.layout, True), second = as_matrix(right.layout, False)
    cdef Py_ssize_t[2] shape = [first.rows, second.cols]
    cdef View result = empty_view(dense_layout(left.layout.dtype, left.layout.ndim + right.layout.ndim - 2,
                                               &shape[2 - left.layout.ndim], NULL))
    cdef char* out = readable(result)
    cdef const char* a = readable(left)
    cdef const char* b = readable(right)
    cdef int code = left.layout.dtype.code
    if code == FLOAT32:
        multiply(<float*>out, a, first, b, second)
    elif code == FLOAT64:
        multiply(<double*>out, a, first, b, second)
    elif code == COMPLEX64:
        multiply_complex(<float*>out, a, first, b, second)
    elif code == COMPLEX128:
        multiply_complex(<double*>out, a, first, b, second)
    else:
        multiply_bools(out, a, first, b, second)
    return result


cdef View sum_of_products(View left, View right, int axis, Layout layout=None):
    """Over an axis of the products, which get `layout`. None for dtypes whose sums are NumPy's to work out."""
    cdef int code = left.layout.dtype.code
    if right.layout.dtype.code != code or code > FLOAT64:
        return None
    if code == BOOL and max(left.layout.size, right.layout.size) > FEW_BOOLS:
        return None
    if code != FLOAT16:
        return fold(ADD, combine(MULTIPLY, left, right, None, layout), 1ULL << axis, False, code)
    total = sum_of_products(cast_view(left, dtype_at(FLOAT32), None), cast_view(right, dtype_at(FLOAT32), None), axis)
    return cast_view(total, left.layout.dtype, None)


cdef View whole_product(View left, View right):
    """Of integers or bools, on which NumPy has only a scalar loop. The products run along the right factor's memory."""
    cdef Layout second = right.layout
    if second.ndim == 1:
        return sum_of_products(left, right, 1)
    left = get_item(left, (..., None))
    if left.layout.ndim == 2:
        return sum_of_products(left, right, 0)
    cdef Py_ssize_t[3] shape = [left.layout.shape[0], second.shape[0], second.shape[1]]
    cdef int[3] order = [0, 1 if second.c_ordered else 2, 2 if second.c_ordered else 1]
    return sum_of_products(left, right, 1, dense_layout(second.dtype, 3, shape, order))


cdef bint is_narrow(Layout first, Layout second) noexcept:
    """Say whether this product of real numbers has few terms to an element, and many rows or columns of few."""
    if first.ndim < 2 or second.ndim == 0 or min(first.size, second.size) == 0:
        return False
    cdef Py_ssize_t inner = first.shape[first.ndim - 1]
    if max(first.size, second.size) < MIN_NARROW_SIZE and first.dtype is second.dtype:
        if first.ndim == 2 and second.ndim <= 2:
            return False
    if inner != second.shape[max(second.ndim - 2, 0)]:
        return False
    if max(first.dtype.code, second.dtype.code) not in (FLOAT32, FLOAT64):
        return False
    if (first.ndim > 2 and not first.c_ordered) or (second.ndim > 2 and not second.c_ordered):
        return False  # the result's strides would follow theirs
    if second.ndim == 1:
        return inner <= SHORT_VECTOR
    return inner <= NARROW and min(first.shape[first.ndim - 2], second.shape[second.ndim - 1]) <= NARROW


cdef View narrow_product(View left, View right):
    cdef Py_ssize_t term, inner = left.layout.shape[left.layout.ndim - 1]
    cdef View products, total = None
    cdef bint has_columns = right.layout.ndim > 1
    if not has_columns or right.layout.shape[right.layout.ndim - 1] == 1:
        products = combine(MULTIPLY, left, get_item(right, (..., None, WHOLE, 0)) if has_columns else right)
        return fold(ADD, products, 1ULL << products.layout.ndim - 1, has_columns, products.layout.dtype.code)
    for term in range(inner):
        column, row = get_item(left, (..., term, None)), get_item(right, (..., None, term, WHOLE))
        products = combine(MULTIPLY, column, row)
        if not products.layout.c_contiguous:
            products = combine(MULTIPLY, column, row, None, copy_layout(products.layout, products.layout.dtype, "C"))
        total = combine(ADD, products, total if term else 0.0)  # a sum of -0.0 is 0.0
    return total


cdef inline bint suits_a_loop(Layout first, Layout second) noexcept:
    cdef double products = <double>first.size * (second.shape[1] if second.ndim == 2 else 1)
    cdef int code = first.dtype.code
    if code == BOOL:
        return products > 0 and min(first.ndim, second.ndim) == 1
    if code == COMPLEX64 or code == COMPLEX128:
        return 0 < 4 * products <= TINY_PRODUCT
    return (code == FLOAT32 or code == FLOAT64) and 0 < products <= TINY_PRODUCT


cdef inline bint dot_is_sooner(Layout first, Layout second) noexcept:
    """It has less overhead than matmul. But it copies a matrix with gaps, and takes one element for a scalar."""
    if first.dtype.code == BFLOAT16 or first.rank < first.ndim or second.rank < second.ndim:
        return False
    if first.ndim == second.ndim == 1:
        return True
    return first.dense and second.dense and FLOAT32 <= first.dtype.code <= COMPLEX128


cdef inline object settled(View result, View left, View right):
    if is_foreign(left) or is_foreign(right):
        store(result.block)
    return finish(result)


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
    if is_narrow(first, second):
        return settled(narrow_product(left, right), left, right)
    if not (1 <= first.ndim <= 2 and 1 <= second.ndim <= 2) or first.dtype is not second.dtype:
        return run_numpy(MATMUL, (a, b), None, True)
    if first.shape[first.ndim - 1] != second.shape[0]:
        raise ValueError(f"matmul: inner sizes differ, {first.shape_tuple()} and {second.shape_tuple()}")
    if first.ndim == second.ndim == 1:
        result = sum_of_products(left, right, 0)
    elif code <= UINT64:
        result = whole_product(left, right)
    elif first.ndim == second.ndim == 2 and first.size and FLOAT32 <= code <= CLONGDOUBLE:
        if <double>first.shape[0] * second.shape[1] * first.dtype.itemsize >= MIN_PENDING_BYTES:
            result = pending_view(product_node(left, right))
    if result is None:
        if suits_a_loop(first, second):
            return finish(looped_product(steady(left), steady(right)))
        product = DOT if dot_is_sooner(first, second) else MATMUL
        return from_numpy(call_quietly(product, (export(left, False), export(right, False)), None))
    return settled(result, left, right)


def dot(a, b, out=None):
    """Return `np.dot(a, b)`, which for vectors and matrices is their product."""
    cdef View left = as_factor(a), right = as_factor(b)
    if out is None and left is not None and right is not None:
        # NumPy's matmul has no loop for bfloat16, and gives float32.
        same = left.layout.dtype is right.layout.dtype and left.layout.dtype.code != BFLOAT16
        if right.layout.ndim <= 2 and left.block.device == HOST and is_narrow(left.layout, right.layout):
            return matmul(left, right)
        if same or left.block.device != HOST:
            if 1 <= left.layout.ndim <= 2 and 1 <= right.layout.ndim <= 2:
                return matmul(left, right)
    return run_numpy(np.dot, (a, b), None if out is None else {"out": out}, True)


def inner_of(View a not None, b, /):
    """`np.inner` of a tensor."""
    return dot(a, b) if is_view(b) and a.layout.ndim == 1 == (<View>b).layout.ndim else NotImplemented


def vdot_of(View a not None, b, /):
    """`np.vdot` of a tensor."""
    if not is_view(b) or a.layout.dtype.kind == c'c' or a.layout.size != (<View>b).layout.size:
        return NotImplemented
    return dot(a if a.layout.ndim == 1 else ravel(a, None), b if (<View>b).layout.ndim == 1 else ravel(b, None))


def vecdot_of(View a not None, View b not None, /):
    """`np.vecdot` of two tensors, along their last axes."""
    cdef Layout first = a.layout, second = b.layout
    if first.shape[first.ndim - 1] != second.shape[second.ndim - 1]:
        raise ValueError(f"vecdot: the vectors have {first.shape[first.ndim - 1]} and "
                         f"{second.shape[second.ndim - 1]} elements")
    cdef View left = a, right = b
    if first.dtype.code == FLOAT32 and second.dtype.code == FLOAT64:
        left = cast_view(a, second.dtype, None)
    elif first.dtype.code == FLOAT64 and second.dtype.code == FLOAT32:
        right = cast_view(b, first.dtype, None)
    cdef View result = sum_of_products(left, right, max(first.ndim, second.ndim) - 1)
    return NotImplemented if result is None else settled(result, a, b)


OVERRIDES[np.dot] = dot
