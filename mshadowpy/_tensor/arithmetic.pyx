"""The operators of a tensor: each slot, and the function that it stands for."""

import operator

cimport cython
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport VALUE, View
from mshadowpy._tensor.elementwise cimport Function, apply, function_named
from mshadowpy._tensor.fallback cimport run_numpy, to_numpy
from mshadowpy._tensor.matmul cimport matmul
from mshadowpy._tensor.operators cimport Operator, binary, in_place, python_operator, unary

cdef Operator ADD = python_operator("add", "add")
cdef Operator SUBTRACT = python_operator("sub", "subtract")
cdef Operator MULTIPLY = python_operator("mul", "multiply")
cdef Operator DIVIDE = python_operator("truediv", "divide")
cdef Operator FLOOR_DIVIDE = python_operator("floordiv", "floor_divide")
cdef Operator REMAINDER = python_operator("mod", "remainder")
cdef Operator AND = python_operator("and", "bitwise_and")
cdef Operator OR = python_operator("or", "bitwise_or")
cdef Operator XOR = python_operator("xor", "bitwise_xor")
cdef Operator LEFT_SHIFT = python_operator("lshift", "left_shift")
cdef Operator RIGHT_SHIFT = python_operator("rshift", "right_shift")
cdef Operator POWER = python_operator("pow", "power")
cdef Operator NEGATIVE = python_operator("neg", "negative")
cdef Operator POSITIVE = python_operator("pos", "positive")
cdef Operator ABSOLUTE = python_operator("abs", "absolute")
cdef Operator INVERT = python_operator("invert", "invert")
# In the order of Py_LT and the rest.
cdef tuple COMPARISONS = tuple([python_operator(name, ufunc) for name, ufunc in [
    ("lt", "less"), ("le", "less_equal"), ("eq", "equal"), ("ne", "not_equal"), ("gt", "greater"),
    ("ge", "greater_equal"),
]])
cdef Function SQUARE = function_named("square"), SQRT = function_named("sqrt")
cdef Function RECIPROCAL = function_named("reciprocal")


cdef inline object multiply(object a, object b):
    if type(a) is list or type(b) is list or type(a) is tuple or type(b) is tuple:
        if (<View>(a if isinstance(a, View) else b)).flags & VALUE:  # a scalar repeats a sequence
            return run_numpy(operator.mul, (a, b), None, True)
    return binary(MULTIPLY, a, b)


cdef object power(View base, object exponent):
    """For three exponents NumPy's operator calls another function, whose dtype or bits can differ from power's."""
    cdef PyObject* operand = <PyObject*>base
    cdef Function function = None
    cdef bint inexact = base.layout.dtype.kind in b"fc"
    if type(exponent) is int:
        function = SQUARE if exponent == 2 else RECIPROCAL if exponent == -1 and inexact else None
    elif type(exponent) is float and exponent == 0.5 and inexact:
        function = SQRT
    result = None if function is None or base.flags & VALUE else apply(function, &operand)
    return binary(POWER, base, exponent) if result is None else result


@cython.no_gc
cdef class Arithmetic(View):
    """A view with ndarray's operators."""

    def __add__(self, other):
        return binary(ADD, self, other)

    def __radd__(self, other):
        return binary(ADD, other, self)

    def __iadd__(self, other):
        return in_place(ADD, self, <void*>other)

    def __sub__(self, other):
        return binary(SUBTRACT, self, other)

    def __rsub__(self, other):
        return binary(SUBTRACT, other, self)

    def __isub__(self, other):
        return in_place(SUBTRACT, self, <void*>other)

    def __mul__(self, other):
        return multiply(self, other)

    def __rmul__(self, other):
        return multiply(other, self)

    def __imul__(self, other):
        return in_place(MULTIPLY, self, <void*>other)

    def __truediv__(self, other):
        return binary(DIVIDE, self, other)

    def __rtruediv__(self, other):
        return binary(DIVIDE, other, self)

    def __itruediv__(self, other):
        return in_place(DIVIDE, self, <void*>other)

    def __floordiv__(self, other):
        return binary(FLOOR_DIVIDE, self, other)

    def __rfloordiv__(self, other):
        return binary(FLOOR_DIVIDE, other, self)

    def __ifloordiv__(self, other):
        return in_place(FLOOR_DIVIDE, self, <void*>other)

    def __mod__(self, other):
        return binary(REMAINDER, self, other)

    def __rmod__(self, other):
        return binary(REMAINDER, other, self)

    def __imod__(self, other):
        return in_place(REMAINDER, self, <void*>other)

    def __and__(self, other):
        return binary(AND, self, other)

    def __rand__(self, other):
        return binary(AND, other, self)

    def __iand__(self, other):
        return in_place(AND, self, <void*>other)

    def __or__(self, other):
        return binary(OR, self, other)

    def __ror__(self, other):
        return binary(OR, other, self)

    def __ior__(self, other):
        return in_place(OR, self, <void*>other)

    def __xor__(self, other):
        return binary(XOR, self, other)

    def __rxor__(self, other):
        return binary(XOR, other, self)

    def __ixor__(self, other):
        return in_place(XOR, self, <void*>other)

    def __lshift__(self, other):
        return binary(LEFT_SHIFT, self, other)

    def __rlshift__(self, other):
        return binary(LEFT_SHIFT, other, self)

    def __ilshift__(self, other):
        return in_place(LEFT_SHIFT, self, <void*>other)

    def __rshift__(self, other):
        return binary(RIGHT_SHIFT, self, other)

    def __rrshift__(self, other):
        return binary(RIGHT_SHIFT, other, self)

    def __irshift__(self, other):
        return in_place(RIGHT_SHIFT, self, <void*>other)

    def __pow__(self, other, modulus):
        return power(self, other) if modulus is None else NotImplemented

    def __rpow__(self, other, modulus):
        return binary(POWER, other, self) if modulus is None else NotImplemented

    def __ipow__(self, other):
        if self.layout.dtype.kind == c'c':
            return NotImplemented if self.flags & VALUE else run_numpy(operator.ipow, (self, other), None, False)
        return in_place(POWER, self, <void*>other)

    def __divmod__(self, other):
        return binary(FLOOR_DIVIDE, self, other), binary(REMAINDER, self, other)

    def __rdivmod__(self, other):
        return binary(FLOOR_DIVIDE, other, self), binary(REMAINDER, other, self)

    def __matmul__(self, other):
        return matmul(self, other)

    def __rmatmul__(self, other):
        return matmul(other, self)

    def __imatmul__(self, other):
        return run_numpy(operator.imatmul, (self, other), None, False)

    def __neg__(self):
        return unary(NEGATIVE, self)

    def __pos__(self):
        return unary(POSITIVE, self)

    def __abs__(self):
        return unary(ABSOLUTE, self)

    def __invert__(self):
        return unary(INVERT, self)

    def __richcmp__(self, other, int comparison):
        return binary(<Operator>COMPARISONS[comparison], self, other)

    def __hash__(self):
        if not self.flags & VALUE:
            raise TypeError("unhashable type: 'Tensor'")
        return hash(to_numpy(self))

    def __bool__(self):
        return bool(to_numpy(self))

    def __int__(self):
        return int(to_numpy(self))

    def __float__(self):
        return float(to_numpy(self))

    def __complex__(self):
        return complex(to_numpy(self))

    def __index__(self):
        if self.layout.ndim:
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(to_numpy(self))

    def __round__(self, ndigits=None):
        return run_numpy(round, (self, ndigits), None, True)
