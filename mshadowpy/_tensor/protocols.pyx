"""What NumPy's ufuncs and functions do with a tensor."""

import sys

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.type cimport PyType_IsSubtype

from mshadowpy._graph.block cimport View, points_to_view
from mshadowpy._ops.dtypes cimport FLOAT32, FLOAT64
from mshadowpy._tensor.elementwise cimport Function, apply, call_plainly, function_for, function_named
from mshadowpy._tensor.fallback cimport run_numpy, undispatched
from mshadowpy._tensor.interception cimport intercept_function, intercept_ufunc
from mshadowpy._tensor.matmul cimport matmul
from mshadowpy._tensor.reduce cimport ALL, ANY, MAX, MIN, PROD, SUM, reduce
from mshadowpy._tensor.scans cimport scan
from mshadowpy._tensor.scatter cimport scatter_rows
from mshadowpy._tensor.vectorcall cimport (
    PyObject_Vectorcall, PyVectorcall_NARGS, Vectorcall, as_keywords, as_tuple, call_unpacked
)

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

cdef object MATMUL = np.matmul
cdef dict overrides = OVERRIDES
cdef dict STATISTICS = {np.add: SUM, np.multiply: PROD, np.maximum: MAX, np.minimum: MIN, np.logical_or: ANY,
                        np.logical_and: ALL}


cdef object call_override(object function, PyObject** arguments, size_t flagged_count, PyObject* names):
    override = overrides.get(function)
    if override is None or not PyVectorcall_NARGS(flagged_count):
        return NotImplemented
    try:
        return PyObject_Vectorcall(override, arguments, flagged_count, names)
    except TypeError:
        # A form of call or a dtype that only NumPy takes; or else a fault, for which NumPy raises in its own words.
        return NotImplemented


cdef object call_ufunc(object ufunc, PyObject** inputs, size_t flagged_count, PyObject* names):
    """Return None where NumPy must do the work."""
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    cdef Function function = function_for(ufunc)
    if function is not None:
        return call_plainly(function, inputs, count, names)
    if ufunc is MATMUL and count == 2 and names == NULL:
        return matmul(<object>inputs[0], <object>inputs[1])
    if ufunc in overrides:
        result = call_override(ufunc, inputs, count, names)
        return None if result is NotImplemented else result
    if count and points_to_view(inputs[0]) and FLOAT32 <= (<View>inputs[0]).layout.dtype.code <= FLOAT64:
        if ufunc is getattr(sys.modules.get("scipy.special"), "erf", None):
            return call_plainly(function_named("erf"), inputs, count, names)
    return None


cdef object outer(Function function, tuple inputs):
    cdef PyObject* operands[2]
    if not isinstance(inputs[0], View) or not isinstance(inputs[1], View):
        return None
    column = inputs[0][(..., *[None] * inputs[1].ndim)]
    operands[:] = [<PyObject*>column, <PyObject*>inputs[1]]
    return apply(function, operands)


cdef object call_method(object ufunc, str method, tuple inputs, dict keywords):
    result = None
    if method == "at" and len(inputs) == 3 and scatter_rows(function_for(ufunc), inputs[0], inputs[1], inputs[2]):
        return None
    if method == "outer" and not keywords and function_for(ufunc) is not None:
        result = outer(function_for(ufunc), inputs)
    elif method == "reduce" and ufunc in STATISTICS and isinstance(inputs[0], View):
        if keywords.keys() <= {"axis", "keepdims", "dtype"} and keywords.get("dtype") is None:
            result = reduce(STATISTICS[ufunc], inputs[0], keywords.get("axis", 0), None,
                            keywords.get("keepdims", False), 0)
    elif method == "accumulate" and STATISTICS.get(ufunc, ANY) <= MIN and isinstance(inputs[0], View):
        if keywords.keys() <= {"axis", "dtype"} and type(keywords.get("axis", 0)) is int:
            result = scan(STATISTICS[ufunc], inputs[0], keywords.get("axis", 0), keywords.get("dtype"))
    return run_numpy(getattr(ufunc, method), inputs, keywords, method != "at") if result is None else result


cdef object ufunc_on_tensors(object ufunc, PyObject** inputs, size_t flagged_count, PyObject* names):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    result = call_ufunc(ufunc, inputs, count, names)
    if result is not None:
        return result
    return run_numpy(ufunc, as_tuple(inputs, count), as_keywords(inputs + count, names), True)


cdef object array_ufunc(object self, PyObject** arguments, Py_ssize_t count, PyObject* names):
    """`__array_ufunc__(ufunc, method, *inputs, **keywords)`. The plain call of a ufunc builds no tuple or dict."""
    if count < 2 or type(<object>arguments[1]) is not str:
        raise TypeError("__array_ufunc__ takes a ufunc, the name of one of its methods, and inputs")
    ufunc = <object>arguments[0]
    if PyUnicode_CompareWithASCIIString(<object>arguments[1], "__call__"):
        keywords = as_keywords(arguments + count, names) or {}
        return call_method(ufunc, <str>arguments[1], as_tuple(arguments + 2, count - 2), keywords)
    intercept_ufunc(ufunc, <Vectorcall>ufunc_on_tensors)
    return ufunc_on_tensors(ufunc, arguments + 2, count - 2, names)


cdef PyMethodDef definition = PyMethodDef("__array_ufunc__", <PyCFunction><void*>array_ufunc, FAST_CALL, NULL)


cdef object array_ufunc_method(type owner):
    return PyDescr_NewMethod(<PyTypeObject*>owner, &definition)


cdef object function_on_tensors(object function, PyObject** arguments, size_t flagged_count, PyObject* names):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    result = call_override(function, arguments, flagged_count, names)
    if result is not NotImplemented:
        return result
    return run_numpy(undispatched(function), as_tuple(arguments, count), as_keywords(arguments + count, names), False)


cdef object array_function(object function, object types, tuple arguments, dict keywords):
    for kind in types:
        if kind is not cnp.ndarray and not PyType_IsSubtype(kind, View):
            return run_numpy(function, arguments, keywords, False)
    if function not in overrides:
        return run_numpy(undispatched(function), arguments, keywords, False)
    intercept_function(function, <Vectorcall>function_on_tensors)
    return call_unpacked(<Vectorcall>function_on_tensors, function, arguments, keywords)
