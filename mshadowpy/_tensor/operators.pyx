"""Python's operators on tensors. What the engine does not take goes to the same operator on ndarrays."""

import operator

from cpython.object cimport PyObject

from mshadowpy._graph.block cimport VALUE, View, is_pending
from mshadowpy._tensor.elementwise cimport Function, apply, apply_into, function_named
from mshadowpy._tensor.fallback cimport run_numpy
from mshadowpy._tensor.temporaries cimport is_temporary


cdef class Operator:
    """An element-wise function, and the operator that spells it."""


cdef Operator python_operator(str name, str ufunc_name):
    cdef Operator spelling = Operator.__new__(Operator)
    spelling.function = function_named(ufunc_name)
    spelling.eager = getattr(operator, f"__{name}__")
    spelling.eager_in_place = getattr(operator, f"__i{name}__", None)
    return spelling


cdef object unary(Operator spelling, View x):
    cdef PyObject* operand = <PyObject*>x
    result = apply(<Function>spelling.function, &operand)
    return run_numpy(spelling.eager, (x,), None, True) if result is None else result


cdef object binary(Operator spelling, object a, object b):
    cdef PyObject* operands[2]
    operands[:] = [<PyObject*>a, <PyObject*>b]
    result = apply(<Function>spelling.function, operands)
    return run_numpy(spelling.eager, (a, b), None, True) if result is None else result


cdef object in_place(Operator spelling, View target, void* other):
    """`other` is passed without a reference of its own, so that its count still tells whether it is a temporary."""
    cdef PyObject* operands[2]
    operands[:] = [<PyObject*>target, <PyObject*>other]
    if target.flags & VALUE:
        return NotImplemented
    cdef bint temporary = (isinstance(<object>other, View) and is_pending((<View>other).block)
                           and other != <void*>target and is_temporary(<PyObject*>other))
    result = apply_into(target, <Function>spelling.function, operands, temporary)
    return run_numpy(spelling.eager_in_place, (target, <object>other), None, False) if result is None else result
