"""What the calling code is doing, for the two cases in which that changes what a tensor must do."""

import opcode

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport View, is_pending, is_view

cdef extern from "Python.h":
    """
    #define ms_frame_code(frame) ((PyObject *)PyFrame_GetCode(frame))
    #define ms_code_bytes(code) PyCode_GetCode((PyCodeObject *)(code))
    """
    ctypedef struct PyFrameObject
    bint sole_reference "PyUnstable_Object_IsUniqueReferencedTemporary"(PyObject* operand)
    PyFrameObject* PyEval_GetFrame()
    int PyFrame_GetLasti(PyFrameObject* frame)
    object frame_code "ms_frame_code"(PyFrameObject* frame)
    bytes code_bytes "ms_code_bytes"(object code)

cdef bint writes[256]
cdef bint calls[256]
for name, number in opcode.opmap.items():
    if number < 256:
        writes[number] = name in ("BINARY_OP", "STORE_SUBSCR", "STORE_SLICE")
        calls[number] = name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX")


cdef inline bint is_running(PyFrameObject* frame, const bint* opcodes) noexcept:
    if frame == NULL or PyFrame_GetLasti(frame) < 0:
        return False
    instructions = code_bytes(frame_code(frame))
    return opcodes[<unsigned char>PyBytes_AS_STRING(instructions)[PyFrame_GetLasti(frame)]]


cdef bint is_temporary(PyObject* operand) noexcept:
    """Say whether the right-hand side of a write is a pending tensor that nothing can use afterwards."""
    # A function in C may use a temporary again after it has written it. The interpreter, in a write, drops it next.
    cdef bint sole = sole_reference(operand)
    if not (sole and is_view(<object>operand) and is_pending((<View>operand).block)):
        return False
    return is_running(PyEval_GetFrame(), writes)


cdef bint is_shuffling(int depth) noexcept:
    """Say whether the Python code `depth` frames up may be calling a function named shuffle.

    NumPy's cannot be overridden, and takes anything but an ndarray for a list: it swaps `x[i], x[j] = x[j], x[i]`,
    which loses rows if those are views.
    """
    cdef PyFrameObject* frame = PyEval_GetFrame()
    outer = (<object>frame).f_back if depth and frame else None
    frame = frame if depth == 0 else NULL if outer is None else <PyFrameObject*>outer
    if not is_running(frame, calls):
        return False
    code = frame_code(frame)
    return "shuffle" in code.co_names and "__getitem__" not in code.co_names and "getitem" not in code.co_names
