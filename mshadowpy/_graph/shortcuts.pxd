from cpython.object cimport PyObject

from mshadowpy._graph.block cimport Block


# Each gives a new reference to a view of the result, in the usual case: the operands are tensors on our own memory or
# plain numbers, and the same has been built on their layouts before. In any other they give NULL, and set no error.
# `what` is an operation; or for one tensor anything else that lives for ever, and that a `detail` may complete.
cdef PyObject* quick_unary(void* what, PyObject* x, size_t detail) noexcept
cdef PyObject* quick_binary(void* what, PyObject* a, PyObject* b) noexcept

# These note a node that has just been built on the operands themselves.
cdef void learn_unary(void* what, PyObject* x, size_t detail, Block node) noexcept
cdef void learn_binary(void* what, PyObject* a, PyObject* b, Block node) noexcept
