from cpython.object cimport PyObject

from mshadowpy._graph.block cimport View


# What the innermost function under @fuse on this thread is known by, or NULL. It is borrowed.
cdef PyObject* current_call() noexcept
cdef void set_current_call(PyObject* call, int change) noexcept  # `change` is 1 on the way in and -1 on the way out
cdef object finish(View result)


cdef inline bint in_fuse() noexcept:
    return current_call() != NULL
