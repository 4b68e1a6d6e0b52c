"""The operators of a tensor: each slot, and the function that it stands for."""

import operator

cimport cython
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport VALUE, View, is_view, own
from mshadowpy._graph.shortcuts cimport quick_binary
from mshadowpy._ops.dtypes cimport is_python_number
from mshadowpy._tensor.elementwise cimport Function, apply, apply_any, apply_into, function_named
from mshadowpy._tensor.fallback cimport run_numpy, to_numpy
from mshadowpy._tensor.matmul cimport matmul
from mshadowpy._tensor.placement cimport on_host
from mshadowpy._tensor.callers cimport is_temporary


@cython.final
cdef class Operator:
    """An element-wise function, and the operator on ndarrays that takes what the function does not."""

    cdef Function function
    cdef object eager, eager_in_place


cdef Operator python_operator(str name, str ufunc_name):
    cdef Operator spelling = Operator.__new__(Operator)
    spelling.function = function_named(ufunc_name)
    spelling.eager = getattr(operator, f"__{name}__")
    spelling.eager_in_place = getattr(operator, f"__i{name}__", None)
    return spelling


cdef object unary(Operator spelling, View x):
    cdef PyObject* operand = <PyObject*>x
    result = apply(spelling.function, &operand)
    return run_numpy(spelling.eager, (x,), None, True) if result is None else result


cdef object any_binary(Operator spelling, object a, object b):
    cdef PyObject* operands[2]
    operands[:] = [<PyObject*>a, <PyObject*>b]
    if spelling is MULTIPLY and (type(a) is list or type(b) is list or type(a) is tuple or type(b) is tuple):
        if (<View>(a if isinstance(a, View) else b)).flags & VALUE:  # a scalar repeats a sequence
            return run_numpy(operator.mul, (a, b), None, True)
    result = apply_any(spelling.function, operands)
    return run_numpy(spelling.eager, (a, b), None, True) if result is None else result


cdef inline object binary(void* spelling, object a, object b):
    cdef PyObject* usual = quick_binary(<void*>(<Operator>spelling).function, <PyObject*>a, <PyObject*>b)
    return own(usual) if usual else any_binary(<Operator>spelling, a, b)


cdef object in_place(Operator spelling, View target, void* other):
    """`other` is passed without a reference of its own, so that its count still tells whether it is a temporary."""
    cdef PyObject* operands[2]
    operands[:] = [<PyObject*>target, <PyObject*>other]
    if target.flags & VALUE:
        return NotImplemented
    cdef bint temporary = is_temporary(<PyObject*>other)
    result = apply_into(target, spelling.function, operands, <View>other if temporary else None)
    return run_numpy(spelling.eager_in_place, (target, <object>other), None, False) if result is None else result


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
    return binary(<void*>POWER, base, exponent) if result is None else result


@cython.no_gc
@cython.c_api_binop_methods(True)
cdef class Arithmetic(View):
    """A view with ndarray's operators. A binary one serves both sides, as in the C API."""

    def __add__(a, b):
        return binary(<void*>ADD, a, b)

    def __iadd__(self, other):
        return in_place(ADD, self, <void*>other)

    def __sub__(a, b):
        return binary(<void*>SUBTRACT, a, b)

    def __isub__(self, other):
        return in_place(SUBTRACT, self, <void*>other)

    def __mul__(a, b):
        return binary(<void*>MULTIPLY, a, b)

    def __imul__(self, other):
        return in_place(MULTIPLY, self, <void*>other)

    def __truediv__(a, b):
        return binary(<void*>DIVIDE, a, b)

    def __itruediv__(self, other):
        return in_place(DIVIDE, self, <void*>other)

    def __floordiv__(a, b):
        return binary(<void*>FLOOR_DIVIDE, a, b)

    def __ifloordiv__(self, other):
        return in_place(FLOOR_DIVIDE, self, <void*>other)

    def __mod__(a, b):
        return binary(<void*>REMAINDER, a, b)

    def __imod__(self, other):
        return in_place(REMAINDER, self, <void*>other)

    def __and__(a, b):
        return binary(<void*>AND, a, b)

    def __iand__(self, other):
        return in_place(AND, self, <void*>other)

    def __or__(a, b):
        return binary(<void*>OR, a, b)

    def __ior__(self, other):
        return in_place(OR, self, <void*>other)

    def __xor__(a, b):
        return binary(<void*>XOR, a, b)

    def __ixor__(self, other):
        return in_place(XOR, self, <void*>other)

    def __lshift__(a, b):
        return binary(<void*>LEFT_SHIFT, a, b)

    def __ilshift__(self, other):
        return in_place(LEFT_SHIFT, self, <void*>other)

    def __rshift__(a, b):
        return binary(<void*>RIGHT_SHIFT, a, b)

    def __irshift__(self, other):
        return in_place(RIGHT_SHIFT, self, <void*>other)

    def __pow__(a, b, modulus):
        if modulus is not None:
            return NotImplemented
        return power(<View>a, b) if is_view(a) else binary(<void*>POWER, a, b)

    def __ipow__(Arithmetic self, other):
        if self.layout.dtype.kind == c'c':
            return NotImplemented if self.flags & VALUE else run_numpy(operator.ipow, (self, other), None, False)
        return in_place(POWER, self, <void*>other)

    def __divmod__(a, b):
        if not (is_view(a) or is_python_number(a)) or not (is_view(b) or is_python_number(b)):
            return run_numpy(divmod, (a, b), None, True)
        return binary(<void*>FLOOR_DIVIDE, a, b), binary(<void*>REMAINDER, a, b)

    def __matmul__(a, b):
        return matmul(a, b)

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
        return binary(<void*>COMPARISONS[comparison], self, other)

    def __hash__(self):
        if not self.flags & VALUE:
            raise TypeError("unhashable type: 'Tensor'")
        return hash(to_numpy(on_host(self)))

    def __bool__(self):
        return bool(to_numpy(on_host(self)))

    def __int__(self):
        return int(to_numpy(on_host(self)))

    def __float__(self):
        return float(to_numpy(on_host(self)))

    def __complex__(self):
        return complex(to_numpy(on_host(self)))

    def __index__(self):
        if self.layout.ndim:
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(to_numpy(on_host(self)))

    def __round__(self, ndigits=None):
        return run_numpy(round, (on_host(self) if self.flags & VALUE else self, ndigits), None, True)
