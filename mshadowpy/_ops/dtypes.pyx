"""The dtypes that tensors hold, numbered so that tables can be indexed by them."""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype descr, void* place, object value) except -1

cdef double SAFE_IN_ANY_FLOAT = 65504.0


@cython.final
@cython.no_gc
cdef class DType:
    """One of the dtypes that tensors hold, in native byte order."""


cdef DType describe(int code, cnp.dtype descr):
    cdef DType dtype = DType.__new__(DType)
    dtype.descr = descr
    dtype.code = code
    dtype.itemsize = descr.itemsize
    dtype.alignment = descr.alignment
    dtype.kind = c'f' if code == BFLOAT16 else descr.kind
    return dtype


cdef list by_code = [describe(code, np.dtype(name)) for code, name in enumerate(
    ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g", "c8", "c16", "G"]
)]
# C has several names for one integer or float, so two of NumPy's type numbers can be one dtype.
cdef list by_number = [None] * cnp.NPY_NTYPES_LEGACY
for letter in "?bBhHiIlLqQefdgFDG":
    by_number[np.dtype(letter).num] = next(known for known in by_code if known.descr == letter)


cdef DType dtype_at(int code):
    return <DType>by_code[code]


cdef DType find_dtype(cnp.dtype descr):
    if 0 <= descr.type_num < cnp.NPY_NTYPES_LEGACY:
        return <DType>by_number[descr.type_num]
    # Known by name, so that ml_dtypes is imported only by those who use it.
    if descr.type.__name__ != "bfloat16":
        return None
    if len(by_code) == BFLOAT16:
        by_code.append(describe(BFLOAT16, np.dtype(descr.type)))
    return <DType>by_code[BFLOAT16]


cdef DType to_dtype(object spec):
    if not cnp.PyArray_DescrCheck(spec):
        if type(spec) is str and spec == "bfloat16":
            from ml_dtypes import bfloat16 as spec
        spec = np.dtype(spec)
    cdef DType dtype = find_dtype(<cnp.dtype>spec)
    if dtype is None:
        raise TypeError(f"a tensor holds numbers or bools, not dtype {spec}")
    return dtype


def as_dtype(spec):
    """Return the NumPy dtype that a tensor uses for `spec`, or raise TypeError."""
    return to_dtype(spec).descr


def as_code(spec):
    """Return the number of a dtype."""
    return to_dtype(spec).code


def numpy_dtype(int code):
    """Return the NumPy dtype that has this number."""
    return dtype_at(code).descr


cdef bint pack_number(object number, DType dtype, char* place) except -1:
    cdef double real
    cdef float single
    cdef int64_t whole
    cdef int32_t narrow
    cdef int overflow = 0
    cdef bint small = False
    if type(number) is float:
        real = PyFloat_AS_DOUBLE(number)
    elif type(number) is int:
        whole = PyLong_AsLongLongAndOverflow(number, &overflow)
        narrow = <int32_t>whole
        real = <double>whole
        if not overflow and dtype.code == INT64:
            memcpy(place, &whole, 8)
            return True
        if not overflow and dtype.code == INT32 and narrow == whole:
            memcpy(place, &narrow, 4)
            return True
    else:
        overflow = 1
    if not overflow:
        if dtype.code == FLOAT64:
            memcpy(place, &real, 8)
            return True
        if dtype.code == FLOAT32:
            single = <float>real
            memcpy(place, &single, 4)
            return True
        small = -SAFE_IN_ANY_FLOAT <= real <= SAFE_IN_ANY_FLOAT
    try:
        if small or dtype.kind in b"biu" or type(number) is dtype.descr.type:
            PyArray_Pack(dtype.descr, place, number)
        else:
            with np.errstate(all="ignore"):
                PyArray_Pack(dtype.descr, place, number)
    except OverflowError:
        return False
    return True
