"""Functions that, given a tensor, are one of its methods. A Python wrapper would take as long as the method."""

import functools

cimport cython
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport is_array
from mshadowpy._tensor.vectorcall cimport PyObject_Vectorcall, PyVectorcall_NARGS, use_vectorcall


@cython.final
cdef class Forwarder:
    """`function`, with its signature and its help. For a tensor that is no scalar, `method` takes the same call."""

    cdef void* vectorcall
    cdef object function, method
    cdef dict __dict__

    def __cinit__(self, function, method):
        self.function, self.method, self.vectorcall = function, method, <void*>forward
        use_vectorcall(self, &self.vectorcall)
        functools.update_wrapper(self, function)

    def __call__(self, *arguments, **keywords):
        return self.function(*arguments, **keywords)

    def __reduce__(self):
        return self.__qualname__

    def __repr__(self):
        return f"<mshadowpy function {self.__name__!r}>"


cdef object forward(Forwarder self, PyObject** arguments, size_t flagged_count, PyObject* names):
    if PyVectorcall_NARGS(flagged_count) and is_array(arguments[0]):
        return PyObject_Vectorcall(self.method, arguments, flagged_count, names)
    return PyObject_Vectorcall(self.function, arguments, flagged_count, names)
