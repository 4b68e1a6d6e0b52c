from cpython.object cimport PyObject

from mshadowpy._graph.block cimport View, own
from mshadowpy._graph.layout cimport Layout
from mshadowpy._graph.shortcuts cimport quick_binary, quick_unary
from mshadowpy._ops.loops cimport Operation


cdef class Function(Operation):
    cdef void* vectorcall
    cdef object eager  # what runs at once, on ndarrays, where there is no loop


cdef Function function_named(str name)
cdef Function function_for(object ufunc)  # None if it cannot be part of a pass

# These return None where NumPy must do the work.
cdef View build(Function function, PyObject** operands, Layout layout)  # lazy even if an operand is foreign
cdef object call_plainly(Function function, PyObject** arguments, Py_ssize_t count, PyObject* names)
cdef object apply_any(Function function, PyObject** operands)
cdef object apply_into(View target, Function function, PyObject** operands, View temporary)


cdef inline PyObject* usual_result(Function function, PyObject** operands) noexcept:
    if function.arity == 2:
        return quick_binary(<void*>function, operands[0], operands[1])
    return quick_unary(<void*>function, operands[0], 0) if function.arity == 1 else NULL


cdef inline object apply(Function function, PyObject** operands):
    """The result as a program sees it, or None."""
    cdef PyObject* usual = usual_result(function, operands)
    return own(usual) if usual else apply_any(function, operands)


cdef inline View combine(Function function, object a, object b=None, object c=None, Layout layout=None):
    """`build`, on up to three operands."""
    cdef PyObject* operands[3]
    operands[:] = [<PyObject*>a, <PyObject*>b, <PyObject*>c]
    cdef PyObject* usual = usual_result(function, operands) if layout is None else NULL
    return <View>own(usual) if usual else build(function, operands, layout)
