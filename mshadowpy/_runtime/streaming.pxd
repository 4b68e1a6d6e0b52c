from mshadowpy._runtime.program cimport Stage
from mshadowpy._runtime.routine cimport Operand


# `operands` is followed by room for as many again.
cdef void run_streaming(const Stage* stage, Operand* operands, Py_ssize_t rows, Py_ssize_t cols) noexcept nogil
