cimport cython
cimport numpy as cnp


cdef enum:
    BOOL, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64
    FLOAT16, FLOAT32, FLOAT64, LONGDOUBLE, COMPLEX64, COMPLEX128, CLONGDOUBLE, BFLOAT16
    DTYPE_COUNT
    # Python's numbers, which take the precision of the arrays beside them.
    WEAK_INT = DTYPE_COUNT
    WEAK_FLOAT, WEAK_COMPLEX
    OPERAND_CODES
    MAX_ITEMSIZE = 32


@cython.final
@cython.no_gc
cdef class DType:
    cdef readonly cnp.dtype descr
    cdef readonly int code
    cdef Py_ssize_t itemsize, alignment
    cdef char kind  # NumPy's letter, but "f" for bfloat16


cdef DType dtype_at(int code)
cdef DType find_dtype(cnp.dtype descr)  # None if tensors cannot hold it; the byte order is ignored
cdef DType to_dtype(object spec)
cdef bint pack_number(object number, DType dtype, char* place) except -1  # False if it does not fit
