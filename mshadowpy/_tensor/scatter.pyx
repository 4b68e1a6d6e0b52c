"""`ufunc.at` for whole rows, which NumPy does one element at a time."""

import numpy as np

cimport numpy as cnp

from mshadowpy._graph.block cimport View, is_view
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.dtypes cimport FLOAT32, FLOAT64, INT8, UINT64
from mshadowpy._ops.loops cimport uniform_loop
from mshadowpy._runtime.routine cimport Operand, Routine
from mshadowpy._tensor.convert cimport as_view, export
from mshadowpy._tensor.elementwise cimport Function
from mshadowpy._tensor.gather cimport check_range
from mshadowpy._tensor.write cimport check_writable

from mshadowpy._runtime.programs import loop_routine

cnp.import_array()

cdef enum:
    MIN_ROW = 4

cdef tuple FOLDS = ("add", "subtract", "multiply", "maximum", "minimum")


cdef Py_ssize_t row_length(Layout layout) noexcept:
    """How many elements each position of axis 0 has, if they are consecutive and aligned; else 0."""
    cdef Py_ssize_t length = 1
    cdef int axis
    for axis in range(layout.ndim - 1, 0, -1):
        if layout.shape[axis] != 1 and layout.strides[axis] != length * layout.dtype.itemsize:
            return 0
        length *= layout.shape[axis]
    return length if layout.aligned else 0


cdef bint scatter_rows(Function function, object target, object index, object rows) except -1:
    """Do `function.at(target, index, rows)` and return True, if the operands are of this simple kind."""
    if function is None or function.name not in FOLDS or not is_view(target):
        return False
    if not all([is_view(each) or cnp.PyArray_CheckExact(each) for each in (index, rows)]):
        return False
    if index.ndim != 1 or index.dtype.kind not in "iu" or rows.dtype != target.dtype:
        return False
    cdef View whole = <View>target, source = as_view(rows, None)
    cdef Py_ssize_t length = row_length(whole.layout)
    cdef int code = whole.layout.dtype.code
    if rows.shape != (len(index), *target.shape[1:]) or length < MIN_ROW or row_length(source.layout) != length:
        return False
    if not (INT8 <= code <= UINT64 or code == FLOAT32 or code == FLOAT64):
        return False
    check_writable(whole)
    check_range(as_view(index, None), 0, whole.layout.shape[0])
    cdef cnp.ndarray positions = np.array(index, np.intp), terms = export(source, False), out = export(whole, True)
    if np.may_share_memory(terms, out) or not (cnp.PyArray_ISALIGNED(terms) and cnp.PyArray_ISALIGNED(out)):
        return False
    cdef Routine routine = loop_routine(uniform_loop(function, code))
    cdef Operand operands[3]
    cdef Py_ssize_t number, position, itemsize = whole.layout.dtype.itemsize, count = len(positions)
    with nogil:
        for number in range(count):
            position = (<Py_ssize_t*>positions.data)[number]
            position += out.shape[0] if position < 0 else 0
            operands[0] = operands[2] = Operand(out.data + position * out.strides[0], 0, itemsize)
            operands[1] = Operand(terms.data + number * terms.strides[0], 0, itemsize)
            routine.call.function(&routine.call, operands, 1, length, False)
    return True
