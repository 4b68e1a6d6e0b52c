"""The dtypes that tensors hold, numbered so that tables can be indexed by them."""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype descr, void* place, object value) except -1
    void PyArray_ScalarAsCtype(object scalar, void* place)

cdef object FLOAT64_SCALAR = np.float64
cdef double SAFE_IN_ANY_FLOAT = 65504.0


@cython.final
@cython.no_gc
cdef class DType:
    """One of the dtypes that tensors hold, in native byte order."""


cdef DType describe(int code, cnp.dtype descr):
    cdef DType dtype = DType.__new__(DType)
    dtype.descr = descr
    dtype.code = code
    known_dtypes[code] = <PyObject*>dtype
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
cdef dict by_scalar_type = {known.descr.type: known for known in by_code}
cdef dict by_spec = {  # the usual spellings, which NumPy would parse each time
    spec: known for known in by_code
    for spec in (known.descr.type, known.descr.name, known.descr.char, known.descr.str[1:])
}


cdef DType find_dtype(cnp.dtype descr):
    if 0 <= descr.type_num < cnp.NPY_NTYPES_LEGACY:
        return <DType>by_number[descr.type_num]
    # Known by name, so that ml_dtypes is imported only by those who use it.
    if (<object>descr).type.__name__ != "bfloat16":
        return None
    if len(by_code) == BFLOAT16:
        by_code.append(describe(BFLOAT16, np.dtype((<object>descr).type)))
    return <DType>by_code[BFLOAT16]


cdef DType scalar_dtype(object scalar):
    return by_scalar_type.get(type(scalar)) or (find_dtype(scalar.dtype) if isinstance(scalar, cnp.generic) else None)


cdef DType held_dtype(object spec):
    cdef DType dtype = by_spec.get(spec) if type(spec) is type or type(spec) is str else None
    if dtype is not None:
        return dtype
    if not cnp.PyArray_DescrCheck(spec):
        if type(spec) is str and spec == "bfloat16":
            from ml_dtypes import bfloat16 as spec
        spec = np.dtype(spec)
    return find_dtype(<cnp.dtype>spec) if cnp.PyArray_IsNativeByteOrder((<cnp.dtype>spec).byteorder) else None


cdef DType to_dtype(object spec):
    cdef DType dtype = held_dtype(spec)
    if dtype is None:
        raise TypeError(f"a tensor holds numbers or bools in native byte order, not dtype {np.dtype(spec)}")
    return dtype


def as_code(spec):
    """Return the number of a dtype."""
    return to_dtype(spec).code


def numpy_dtype(int code):
    """Return the NumPy dtype that has this number."""
    return (<DType>by_code[code]).descr


cdef bint pack_any_number(object number, int code, char* place) except -1:
    if type(number) is FLOAT64_SCALAR and pack_real(PyFloat_AS_DOUBLE(number), code, place):
        return True
    cdef DType dtype = dtype_at(code)
    if type(number) is <object>dtype.descr.typeobj and code != BFLOAT16:
        PyArray_ScalarAsCtype(number, place)
        return True
    cdef int overflow = 0
    cdef int64_t whole
    if code == BOOL and (type(number) is bool or is_small_int(<PyObject*>number)):
        place[0] = digit_value(<PyObject*>number) != 0
        return True
    if type(number) is int or type(number) is bool:
        whole = PyLong_AsLongLongAndOverflow(number, &overflow)
        if not overflow and pack_whole(whole, code, place):
            return True
    cdef bint small = is_python_number(number) and -SAFE_IN_ANY_FLOAT <= number <= SAFE_IN_ANY_FLOAT
    try:
        if small or dtype.kind in b"biu" or type(number) is <object>dtype.descr.typeobj:
            PyArray_Pack(dtype.descr, place, number)
        else:
            with np.errstate(all="ignore"):
                PyArray_Pack(dtype.descr, place, number)
    except OverflowError:
        return False
    return True
