"""What NumPy's ufuncs and functions do with a tensor."""

import sys

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.type cimport PyType_IsSubtype

from mshadowpy._graph.block cimport View
from mshadowpy._tensor.convert cimport wrap
from mshadowpy._tensor.elementwise cimport Function, apply, apply_into, function_for, function_named
from mshadowpy._tensor.fallback cimport run_numpy
from mshadowpy._tensor.matmul cimport matmul
from mshadowpy._tensor.reduce cimport ALL, ANY, MAX, MIN, PROD, SUM, reduce
from mshadowpy._tensor.scatter cimport scatter_rows

from mshadowpy._tensor.overrides import OVERRIDES

cnp.import_array()

cdef extern from "Python.h":
    ctypedef void* PyCFunction
    ctypedef struct PyMethodDef:
        const char* ml_name
        PyCFunction ml_meth
        int ml_flags
        const char* ml_doc
    int FAST_CALL "(METH_FASTCALL | METH_KEYWORDS)"
    object PyDescr_NewMethod(PyTypeObject* owner, PyMethodDef* definition)
    int PyUnicode_CompareWithASCIIString(object text, const char* other)
    PyObject** PySequence_Fast_ITEMS(object sequence)

cdef object MATMUL = np.matmul
cdef dict overrides = OVERRIDES
cdef dict STATISTICS = {np.add: SUM, np.multiply: PROD, np.maximum: MAX, np.minimum: MIN, np.logical_or: ANY,
                        np.logical_and: ALL}


cdef object call_override(object function, tuple arguments, dict keywords):
    override = overrides.get(function)
    if override is None or not arguments:
        return NotImplemented
    try:
        return override(*arguments, **keywords) if keywords else override(*arguments)
    except TypeError:
        # A form of call or a dtype that only NumPy takes; or else a fault, for which NumPy raises in its own words.
        return NotImplemented


cdef object outer(Function function, tuple inputs):
    cdef PyObject* operands[2]
    if not isinstance(inputs[0], View) or not isinstance(inputs[1], View):
        return None
    column = inputs[0][(..., *[None] * inputs[1].ndim)]
    operands[:] = [<PyObject*>column, <PyObject*>inputs[1]]
    return apply(function, operands)


cdef object call_ufunc(object ufunc, tuple inputs, dict keywords):
    cdef Function function = function_for(ufunc)
    if function is None:
        if ufunc is MATMUL and not keywords:
            return matmul(inputs[0], inputs[1])
        if ufunc in overrides:
            result = call_override(ufunc, inputs, keywords)
            return None if result is NotImplemented else result
        if ufunc is not getattr(sys.modules.get("scipy.special"), "erf", None):
            return None
        if not isinstance(inputs[0], View) or (<View>inputs[0]).layout.dtype.descr.char not in "fd":
            return None
        function = function_named("erf")
    if not keywords:
        return apply(function, PySequence_Fast_ITEMS(inputs))
    if len(keywords) > 1 or "out" not in keywords:
        return None
    out = keywords["out"][0]
    target = wrap(out, True) if cnp.PyArray_CheckExact(out) else out
    if not isinstance(target, View) or apply_into(target, function, PySequence_Fast_ITEMS(inputs), None) is None:
        return None
    return out


cdef object any_ufunc(object ufunc, str method, tuple inputs, dict keywords):
    result = None
    if method == "__call__":
        result = call_ufunc(ufunc, inputs, keywords)
    elif method == "at" and len(inputs) == 3 and scatter_rows(function_for(ufunc), inputs[0], inputs[1], inputs[2]):
        return None
    elif method == "outer" and not keywords and function_for(ufunc) is not None:
        result = outer(function_for(ufunc), inputs)
    elif method == "reduce" and ufunc in STATISTICS and isinstance(inputs[0], View):
        if keywords.keys() <= {"axis", "keepdims", "dtype"} and keywords.get("dtype") is None:
            result = reduce(STATISTICS[ufunc], inputs[0], keywords.get("axis", 0), None,
                            keywords.get("keepdims", False), 0)
    if result is not None:
        return result
    return run_numpy(getattr(ufunc, method), inputs, keywords, method != "at")


cdef object array_ufunc(object self, PyObject** arguments, Py_ssize_t count, PyObject* names):
    """`__array_ufunc__(ufunc, method, *inputs, **keywords)`. The plain call of a ufunc builds no tuple or dict."""
    cdef Function function
    cdef Py_ssize_t at
    if count < 2 or type(<object>arguments[1]) is not str:
        raise TypeError("__array_ufunc__ takes a ufunc, the name of one of its methods, and inputs")
    if names == NULL and PyUnicode_CompareWithASCIIString(<object>arguments[1], "__call__") == 0:
        function = function_for(<object>arguments[0])
        result = apply(function, arguments + 2) if function is not None and function.arity == count - 2 else None
        if result is not None:
            return result
    inputs = tuple([<object>arguments[at] for at in range(2, count)])
    keywords = {name: <object>arguments[count + at] for at, name in enumerate(<tuple>names if names else ())}
    return any_ufunc(<object>arguments[0], <str>arguments[1], inputs, keywords)


cdef PyMethodDef definition = PyMethodDef("__array_ufunc__", <PyCFunction><void*>array_ufunc, FAST_CALL, NULL)


cdef object array_ufunc_method(type owner):
    return PyDescr_NewMethod(<PyTypeObject*>owner, &definition)


cdef object array_function(object function, object types, tuple arguments, dict keywords):
    for kind in types:
        if kind is not cnp.ndarray and not PyType_IsSubtype(kind, View):
            break
    else:
        result = call_override(function, arguments, keywords)
        if result is not NotImplemented:
            return result
        function = getattr(function, "_implementation", function)  # which spares a second dispatch
    return run_numpy(function, arguments, keywords, False)
