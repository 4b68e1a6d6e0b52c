"""Tells whether the right-hand side of a write is an object that nothing can use afterwards."""

import opcode

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport View, is_pending, is_view

cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX >= 0x030E0000
    #define ms_sole_reference(object) PyUnstable_Object_IsUniqueReferencedTemporary(object)
    #else
    #define ms_sole_reference(object) (Py_REFCNT(object) == 1)
    #endif
    #define ms_frame_code(frame) ((PyObject *)PyFrame_GetCode(frame))
    #define ms_code_bytes(code) PyCode_GetCode((PyCodeObject *)(code))
    """
    ctypedef struct PyFrameObject
    bint sole_reference "ms_sole_reference"(PyObject* operand)
    PyFrameObject* PyEval_GetFrame()
    int PyFrame_GetLasti(PyFrameObject* frame)
    object frame_code "ms_frame_code"(PyFrameObject* frame)
    bytes code_bytes "ms_code_bytes"(object code)

cdef bint writes[256]
for name in ("BINARY_OP", "STORE_SUBSCR", "STORE_SLICE"):
    if name in opcode.opmap:
        writes[opcode.opmap[name]] = True


cdef bint is_temporary(PyObject* operand) noexcept:
    """For a pending tensor only."""
    # One reference is also what a tuple has in `operator.isub(*pair)`. It is the interpreter's own, to be dropped
    # next, only if the interpreter is carrying out the write itself.
    cdef bint sole = sole_reference(operand)
    if not (sole and is_view(<object>operand) and is_pending((<View>operand).block)):
        return False
    cdef PyFrameObject* frame = PyEval_GetFrame()
    if frame == NULL or PyFrame_GetLasti(frame) < 0:
        return False
    instructions = code_bytes(frame_code(frame))
    return writes[<unsigned char>PyBytes_AS_STRING(instructions)[PyFrame_GetLasti(frame)]]
