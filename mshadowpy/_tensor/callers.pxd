from cpython.object cimport PyObject


cdef bint is_temporary(PyObject* operand) noexcept
cdef bint is_shuffling(int depth) noexcept
