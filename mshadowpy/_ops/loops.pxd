cimport cython
from cpython.object cimport PyObject

from mshadowpy._ops.dtypes cimport OPERAND_CODES, DType


cdef enum:
    MAX_OPERANDS = 3


@cython.final
@cython.no_gc
cdef class Loop:
    cdef readonly int number  # its place in the list of all loops, which only grows
    cdef readonly int cost
    cdef readonly str name
    cdef readonly object ufunc
    cdef readonly tuple inputs  # NumPy dtypes
    cdef readonly object output
    cdef bint is_cast, is_gather
    cdef int arity
    cdef int input_codes[MAX_OPERANDS]
    cdef DType result


cdef class Operation:
    cdef readonly str name
    cdef readonly object ufunc
    cdef int arity
    cdef bint simplifies  # a Python number that is a power of two, as second operand, makes it another operation
    cdef PyObject** loops  # by operand codes; borrowed from the list of all loops

    cdef Loop resolve(self, int key)


cdef Loop gather_loop(DType dtype)  # reads the element at an offset in bytes from an address
cdef Loop cast_loop(int source, int target)  # a copy if the two are equal


cdef inline Loop find_loop(Operation operation, int key):
    """`key` holds the operands' codes as digits in base OPERAND_CODES, the first lowest. None: it runs in NumPy."""
    if operation.loops and operation.loops[key]:
        return <Loop>operation.loops[key]
    return operation.resolve(key)


cdef inline Loop uniform_loop(Operation operation, int code):
    """The loop for operands that all have one dtype."""
    return find_loop(operation, code * (1 if operation.arity == 1 else 1 + OPERAND_CODES))
