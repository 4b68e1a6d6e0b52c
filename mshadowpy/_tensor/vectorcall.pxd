# The interpreter's way to call an object with no tuple or dict made.
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM


# The values of the keywords follow the positional arguments, and `names` is NULL or a tuple.
ctypedef object (*Vectorcall)(PyObject* function, PyObject** arguments, size_t flagged_count, PyObject* names)

cdef extern from "Python.h":
    """
    #define ms_use_vectorcall(object, field) \
        (Py_TYPE(object)->tp_vectorcall_offset = (char *)(field) - (char *)(object), \
         Py_TYPE(object)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL)
    #define ms_vectorcall_field(object) (PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HAVE_VECTORCALL) ? \
        (void **)((char *)(object) + Py_TYPE(object)->tp_vectorcall_offset) : NULL)
    """
    # For every object of its type, each of which must then have a function in that field.
    void use_vectorcall "ms_use_vectorcall"(object function, void** field)
    void** vectorcall_field "ms_vectorcall_field"(object function)  # NULL if it has none
    Py_ssize_t PyVectorcall_NARGS(size_t flagged_count)
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t flagged_count, PyObject* names)


cdef inline Py_ssize_t total_count(size_t flagged_count, PyObject* names) noexcept:
    return PyVectorcall_NARGS(flagged_count) + (len(<tuple>names) if names else 0)


cdef inline void set_new_item(tuple items, Py_ssize_t position, object item) noexcept:
    Py_INCREF(item)
    PyTuple_SET_ITEM(items, position, item)


cdef inline tuple as_tuple(PyObject** arguments, Py_ssize_t count):
    cdef tuple items = PyTuple_New(count)
    cdef Py_ssize_t position
    for position in range(count):
        set_new_item(items, position, <object>arguments[position])
    return items


cdef inline dict as_keywords(PyObject** values, PyObject* names):
    """None if there are no names."""
    cdef Py_ssize_t position
    if names == NULL:
        return None
    return {(<tuple>names)[position]: <object>values[position] for position in range(len(<tuple>names))}


cdef inline object call_unpacked(Vectorcall call, object function, tuple arguments, dict keywords):
    cdef tuple names = tuple(keywords) if keywords else None
    cdef tuple everything = arguments + tuple(keywords.values()) if keywords else arguments
    return call(<PyObject*>function, PySequence_Fast_ITEMS(everything), len(arguments),
                <PyObject*>names if keywords else NULL)
