from cpython.object cimport PyObject

from mshadowpy._graph.block cimport View
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.loops cimport Operation


cdef class Function(Operation):
    cdef object eager  # what runs at once, on ndarrays, where there is no loop
    cdef bint simplifies  # some numbers, as its second operand, turn it into another function


cdef Function function_named(str name)
cdef Function function_for(object ufunc)  # None if it cannot be part of a pass

# These return None where NumPy must do the work.
cdef View build(Function function, PyObject** operands, Layout layout)  # lazy even if an operand is foreign
cdef object apply(Function function, PyObject** operands)
cdef object apply_into(View target, Function function, PyObject** operands, View temporary)


cdef inline View combine(Function function, object a, object b=None, object c=None, Layout layout=None):
    """`build`, on up to three operands."""
    cdef PyObject* operands[3]
    operands[:] = [<PyObject*>a, <PyObject*>b, <PyObject*>c]
    return build(function, operands, layout)
