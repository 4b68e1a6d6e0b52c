"""`ufunc.at` for whole rows, which NumPy does one element at a time.

Each thread has its own rows of the target, and passes over the indices of the others. So every row meets its terms in
the order of the indices, on any number of threads.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t

from mshadowpy._graph.block cimport View, is_view
from mshadowpy._graph.layout cimport Layout, copy_layout
from mshadowpy._ops.dtypes cimport FLOAT32, FLOAT64, INT8, INT64, UINT64, dtype_at
from mshadowpy._ops.loops cimport uniform_loop
from mshadowpy._runtime.boxes cimport share_among
from mshadowpy._runtime.routine cimport Call, Operand, Routine
from mshadowpy._runtime.threads cimport run_tiles
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport as_view, copy_view, export
from mshadowpy._tensor.elementwise cimport Function, function_named
from mshadowpy._tensor.evaluate cimport readable
from mshadowpy._tensor.gather cimport check_range
from mshadowpy._tensor.write cimport check_writable

from mshadowpy._runtime.programs import loop_routine

cnp.import_array()

# Chosen with `python -m bench.features`.
cdef enum:
    MIN_ROW = 2  # NumPy has a quick loop for single elements
    ROW_NS = 20
    BYTES_PER_NS = 16

cdef tuple FOLDS = ("add", "subtract", "multiply", "maximum", "minimum")
cdef Function ADD = function_named("add")

cdef struct Scatter:
    const Call* call
    Operand target, terms
    const int64_t* positions
    Py_ssize_t count, length, row_length
    Py_ssize_t wrap  # what is added to a negative position
    int threads


cdef Py_ssize_t row_length(Layout layout) noexcept:
    """How many elements each position of axis 0 has, if they are consecutive and aligned; else 0."""
    cdef Py_ssize_t length = 1
    cdef int axis
    for axis in range(layout.ndim - 1, 0, -1):
        if layout.shape[axis] != 1 and layout.strides[axis] != length * layout.dtype.itemsize:
            return 0
        length *= layout.shape[axis]
    return length if layout.aligned else 0


cdef void scatter_share(void* given, int worker, Py_ssize_t share, bint is_first) noexcept nogil:
    cdef const Scatter* job = <Scatter*>given
    cdef Py_ssize_t first = job.length * share // job.threads, end = job.length * (share + 1) // job.threads
    cdef Py_ssize_t number, position
    cdef Operand[3] operands = [job.target, job.terms, job.target]
    for number in range(job.count):
        position = job.positions[number]
        position += job.wrap if position < 0 else 0
        if first <= position < end:
            operands[0].data = operands[2].data = job.target.data + position * job.target.row_stride
            operands[1].data = job.terms.data + number * job.terms.row_stride
            job.call.function(job.call, operands, 1, job.row_length, False)


cdef bint scatter(Function function, View target, View index, View rows, bint skips) except -1:
    """Return False unless the operands are of the simple kind. If it `skips`, only indices within the target count."""
    cdef Py_ssize_t length = row_length(target.layout), itemsize = target.layout.dtype.itemsize
    cdef int code = target.layout.dtype.code
    if target.block.device != HOST or index.layout.ndim != 1 or index.layout.dtype.kind not in b"iu":
        return False
    if rows.layout.dtype.code != code or not (INT8 <= code <= UINT64 or code == FLOAT32 or code == FLOAT64):
        return False
    if rows.layout.shape_tuple() != (index.layout.size, *target.layout.shape_tuple()[1:]):
        return False
    if length < MIN_ROW or row_length(rows.layout) != length:
        return False
    check_writable(target)
    if not skips:
        check_range(index, 0, target.layout.shape[0])
    # A copy, since the indices may lie in the target.
    cdef View positions = copy_view(index, copy_layout(index.layout, dtype_at(INT64), "C"))
    cdef Scatter job
    job.positions = <int64_t*>readable(positions)
    cdef cnp.ndarray terms = export(rows, False), out = export(target, True)
    if np.may_share_memory(terms, out) or not (cnp.PyArray_ISALIGNED(terms) and cnp.PyArray_ISALIGNED(out)):
        return False
    cdef Routine routine = loop_routine(uniform_loop(function, code))
    job.call, job.count, job.length, job.row_length = &routine.call, index.layout.size, out.shape[0], length
    job.target, job.terms = Operand(out.data, out.strides[0], itemsize), Operand(terms.data, terms.strides[0], itemsize)
    job.wrap = 0 if skips else job.length
    cdef double work_ns = job.count * (ROW_NS + <double>length * itemsize / BYTES_PER_NS)
    job.threads = share_among(work_ns)
    if out.strides[0] < length * itemsize:  # the rows may overlap
        job.threads = 1
    with nogil:
        run_tiles(scatter_share, &job, 0, job.threads, job.threads, work_ns / job.threads)
    return True


cdef bint scatter_rows(Function function, object target, object index, object rows) except -1:
    """Do `function.at(target, index, rows)` and return True, if the operands are of this simple kind."""
    if function is None or function.name not in FOLDS or not is_view(target):
        return False
    for each in (index, rows):
        if not (is_view(each) or (cnp.PyArray_CheckExact(each) and cnp.PyArray_ISNUMBER(each))):
            return False
    return scatter(function, <View>target, as_view(index, None), as_view(rows, None), False)


def add_rows(View target not None, View index not None, View rows not None):
    """Add each row to the target's row that its index names, if there is one. Say whether that could be done here."""
    return scatter(ADD, target, index, rows, True)
