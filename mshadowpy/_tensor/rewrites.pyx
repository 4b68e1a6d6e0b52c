"""Operations that some numbers, as an operand, turn into others."""

import numpy as np

from cpython.object cimport PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY, frexp

from mshadowpy._graph.block cimport Block, View, is_foreign, is_view
from mshadowpy._graph.layout cimport Layout, copy_layout
from mshadowpy._graph.nodes cimport map_node
from mshadowpy._ops.dtypes cimport FLOAT32, FLOAT64
from mshadowpy._ops.loops cimport Loop, Operation, uniform_loop
from mshadowpy._runtime.picks cimport WITHIN, find_span
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport copy_view, pending_view
from mshadowpy._tensor.evaluate cimport readable
from mshadowpy._tensor.views cimport steady

from mshadowpy._ops.table import CONSTANT_POWERS


cdef Operation operation_of(object ufunc):
    return Operation(ufunc.__name__, ufunc.nin, ufunc)


cdef object MAX_DIVISOR = 1 << 29
cdef object DIVIDE = np.divide, REMAINDER = np.remainder
cdef set COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
cdef Operation MULTIPLY = operation_of(np.multiply), SQUARE = operation_of(np.square)
cdef Operation BITWISE_AND = operation_of(np.bitwise_and), RIGHT_SHIFT = operation_of(np.right_shift)
cdef dict REAL_POWERS = {0.5: operation_of(np.sqrt), -1: operation_of(np.reciprocal), 1: operation_of(np.positive)}
REAL_POWERS.update({n: Operation(f"power{n}", 2, np.power) for n in CONSTANT_POWERS})


cdef bint may_be_negative(View exponents) except -1:
    """NumPy raises for a negative exponent of an integer, so they are looked at now."""
    cdef Layout layout = exponents.layout
    if layout.dtype.kind != c'i':
        return False
    if exponents.block.device != HOST or layout.dtype.itemsize < 4 or is_foreign(exponents) or not layout.aligned:
        return True
    readable(exponents)
    exponents = steady(exponents) if layout.dense else copy_view(exponents, copy_layout(layout, layout.dtype, None))
    cdef char* data = readable(exponents)
    return <size_t>data % layout.dtype.itemsize != 0 or find_span(data, exponents.layout, PY_SSIZE_T_MAX) != WITHIN


cdef Block power_node(Loop loop, PyObject** operands, Layout layout):
    """A power. Small whole exponents become products, and 0.5 a root, as in NumPy."""
    cdef int code = loop.result.code
    cdef bint real = code == FLOAT32 or code == FLOAT64
    cdef bint whole = loop.result.kind in b"iu"
    exponent = <object>operands[1]
    if isinstance(exponent, View):
        return None if whole and may_be_negative(<View>exponent) else map_node(loop, operands, layout)
    if whole and exponent < 0:
        return None
    if not (real or whole) or not isinstance(<object>operands[0], View):
        return map_node(loop, operands, layout)
    if exponent == 2:
        return map_node(uniform_loop(SQUARE, code), operands, layout)
    cdef PyObject* factors[2]
    if exponent == 3:  # two roundings, so within 2 ulp
        square = pending_view(map_node(uniform_loop(SQUARE, code), operands, None))
        factors[:] = [<PyObject*>square, operands[0]]
        return map_node(uniform_loop(MULTIPLY, code), factors, layout)
    cdef Operation special = REAL_POWERS.get(exponent) if real else None
    return map_node(loop if special is None else uniform_loop(special, code), operands, layout)


cdef Block division_node(Loop loop, PyObject** operands, Layout layout):
    """A quotient or remainder. By a power of two it is exactly a product, a shift or a mask, which cost far less."""
    cdef PyObject* simpler[2]
    cdef Operation operation
    cdef int exponent, code = loop.result.code
    cdef object number, divisor = <object>operands[1]
    if type(divisor) is not float and not (type(divisor) is int and -MAX_DIVISOR < divisor < MAX_DIVISOR):
        return map_node(loop, operands, layout)
    if frexp(divisor, &exponent) != 0.5 or not -100 < exponent < 100:  # so that a reciprocal is normal in float32
        return map_node(loop, operands, layout)
    if loop.ufunc is DIVIDE and (code == FLOAT32 or code == FLOAT64):
        operation, number = MULTIPLY, 1.0 / divisor
    elif loop.result.kind not in b"iu" or exponent >= 8 * loop.result.itemsize:
        return map_node(loop, operands, layout)
    elif loop.ufunc is REMAINDER:
        operation, number = BITWISE_AND, divisor - 1
    else:
        operation, number = RIGHT_SHIFT, exponent - 1
    simpler[:] = [operands[0], <PyObject*>number]
    return map_node(uniform_loop(operation, code), simpler, layout)


cdef Block beyond_range_node(Operation operation, PyObject** operands, Layout layout):
    """A comparison of integers with a Python integer that their dtype cannot hold, which is as far as an infinity."""
    cdef PyObject* widened[2]
    if operation.ufunc not in COMPARISONS:
        return None
    cdef int position = type(<object>operands[1]) is int
    other = <object>operands[1 - position]
    number = <object>operands[position]
    if type(number) is not int or not is_view(other) or (<View>other).layout.dtype.kind not in b"iu":
        return None
    cdef object infinity = INFINITY if number > 0 else -INFINITY
    widened[position], widened[1 - position] = <PyObject*>infinity, <PyObject*>other
    return map_node(uniform_loop(operation, FLOAT64), widened, layout)
