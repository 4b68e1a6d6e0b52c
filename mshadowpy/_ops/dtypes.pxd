cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport int16_t, int32_t, int64_t
from libc.string cimport memcpy


cdef extern from "Python.h":
    """
    #define ms_is_one_digit(number) PyUnstable_Long_IsCompact((PyLongObject *)(number))
    #define ms_digit_value(number) PyUnstable_Long_CompactValue((PyLongObject *)(number))
    """
    bint is_one_digit "ms_is_one_digit"(PyObject* integer)
    Py_ssize_t digit_value "ms_digit_value"(PyObject* integer)
    double float_value "PyFloat_AS_DOUBLE"(PyObject* number)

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


cdef PyObject* known_dtypes[DTYPE_COUNT]  # by code; borrowed

cdef DType find_dtype(cnp.dtype descr)  # None if tensors cannot hold it; the byte order is ignored
cdef DType scalar_dtype(object scalar)  # None for anything but a NumPy scalar that tensors can hold
cdef DType held_dtype(object spec)  # None if tensors cannot hold it as it is
cdef DType to_dtype(object spec)  # which raises then
cdef bint pack_any_number(object number, int code, char* place) except -1


cdef inline DType dtype_at(int code):
    return <DType>known_dtypes[code]


cdef inline bint is_python_number(object candidate) noexcept:
    return type(candidate) is float or type(candidate) is int


cdef inline bint is_small_int(PyObject* candidate) noexcept:
    """Say whether `digit_value` can read it."""
    return candidate.ob_type == <PyTypeObject*>int and is_one_digit(candidate)


cdef inline bint pack_real(double real, int code, char* place) noexcept:
    cdef float single = <float>real
    if code == FLOAT32:
        memcpy(place, &single, 4)
    elif code == FLOAT64:
        memcpy(place, &real, 8)
    return code == FLOAT32 or code == FLOAT64


cdef inline bint pack_whole(int64_t whole, int code, char* place) noexcept:
    if not INT8 <= code <= UINT64:
        return pack_real(<double>whole, code, place)
    cdef bint is_signed = (code - INT8) % 2 == 0
    cdef int bits = (8 << (code - INT8) // 2) - is_signed
    if (whole < 0 and not is_signed) or (bits < 63 and whole >> bits != whole >> 63):
        return False
    if code >= INT64:
        memcpy(place, &whole, 8)
    elif code >= INT32:
        (<int32_t*>place)[0] = <int32_t>whole
    elif code >= INT16:
        (<int16_t*>place)[0] = <int16_t>whole
    else:
        place[0] = <char>whole
    return True


cdef inline bint pack_number(PyObject* number, int code, char* place) except -1:
    """Write a number as the dtype `code`, as NumPy converts it. Return False if it does not fit."""
    if number.ob_type == <PyTypeObject*>float and pack_real(float_value(number), code, place):
        return True
    if is_small_int(number) and pack_whole(digit_value(number), code, place):
        return True
    return pack_any_number(<object>number, code, place)
