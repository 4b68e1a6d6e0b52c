# The interpreter's way to call an object with no tuple or dict made.
from cpython.object cimport PyObject


cdef extern from "Python.h":
    """
    #define ms_use_vectorcall(object, field) \
        (Py_TYPE(object)->tp_vectorcall_offset = (char *)(field) - (char *)(object), \
         Py_TYPE(object)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL)
    """
    # For every object of its type, each of which must then have a function in that field.
    void use_vectorcall "ms_use_vectorcall"(object function, void** field)
    Py_ssize_t PyVectorcall_NARGS(size_t flagged_count)
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t flagged_count, PyObject* names)
