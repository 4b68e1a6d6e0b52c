"""Spares calls on tensors NumPy's search for an override, which takes ten times as long as building a node.

An object that Python calls by the vectorcall protocol holds the address of its own entry point. Once one of NumPy's
functions has handed us a call, that address becomes ours. We take a call only where the search could have no other
outcome, and pass any other on as it came.
"""

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS

from mshadowpy._graph.block cimport spares, type_of
from mshadowpy._tensor.vectorcall cimport PyVectorcall_NARGS, Vectorcall, total_count, vectorcall_field

cnp.import_array()

cdef struct Detour:
    Vectorcall theirs, ours

cdef Detour ufuncs = Detour(NULL, NULL), functions = Detour(NULL, NULL)
cdef set PLAIN_TYPES = set(map(id, [complex, slice, type, *np.sctypeDict.values()]))  # a class need not be hashable
cdef PyTypeObject* container_type = NULL


def set_container_type(type kind):
    """Name the one subclass of Tensor that is known to keep its protocols."""
    global container_type
    container_type = <PyTypeObject*>kind


cdef inline bint is_tensor(PyObject* argument) noexcept:
    return type_of(argument) == spares.view_type or type_of(argument) == container_type


cdef bint are_plain(PyObject** arguments, Py_ssize_t count, bint nested) noexcept:
    """Say whether none of these can have an override but ours."""
    cdef Py_ssize_t position
    for position in range(count):
        if is_tensor(arguments[position]):
            continue
        argument = <object>arguments[position]
        if type(argument) is float or type(argument) is int or argument is None or cnp.PyArray_CheckExact(argument):
            continue
        if type(argument) is bool or type(argument) is str:
            continue
        if (type(argument) is tuple or type(argument) is list) and not nested:
            if not are_plain(PySequence_Fast_ITEMS(argument), PySequence_Fast_GET_SIZE(argument), True):
                return False
        elif not cnp.PyArray_DescrCheck(argument) and <size_t>type_of(arguments[position]) not in PLAIN_TYPES:
            return False
    return True


cdef object enter_ufunc(PyObject* ufunc, PyObject** arguments, size_t flagged_count, PyObject* names):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    if 1 <= count <= 2 and (is_tensor(arguments[0]) or is_tensor(arguments[count - 1])):
        if count == (<cnp.ufunc>ufunc).nin and are_plain(arguments, total_count(count, names), False):
            if names == NULL or (len(<tuple>names) == 1 and (<tuple>names)[0] == "out"):
                return ufuncs.ours(ufunc, arguments, flagged_count, names)
    return ufuncs.theirs(ufunc, arguments, flagged_count, names)


cdef object enter_function(PyObject* function, PyObject** arguments, size_t flagged_count, PyObject* names):
    if PyVectorcall_NARGS(flagged_count) and is_tensor(arguments[0]):
        if are_plain(arguments + 1, total_count(flagged_count, names) - 1, False):
            return functions.ours(function, arguments, flagged_count, names)
    return functions.theirs(function, arguments, flagged_count, names)


cdef void divert(object function, Detour* detour, Vectorcall entry, Vectorcall ours) noexcept:
    """One whose entry point differs from the first of its kind is left as it is."""
    cdef void** field = vectorcall_field(function)
    if field and field[0] and (detour.theirs == NULL or field[0] == <void*>detour.theirs):
        detour[0] = Detour(<Vectorcall>field[0], ours)
        field[0] = <void*>entry


cdef void intercept_ufunc(object ufunc, Vectorcall ours) noexcept:
    if type(ufunc) is cnp.ufunc:
        divert(ufunc, &ufuncs, enter_ufunc, ours)


cdef void intercept_function(object function, Vectorcall ours) noexcept:
    divert(function, &functions, enter_function, ours)
