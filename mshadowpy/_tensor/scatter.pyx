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
from mshadowpy._runtime.boxes cimport BYTES_PER_NS, share_among
from mshadowpy._runtime.loops cimport real
from mshadowpy._runtime.routine cimport Call, Operand, Routine
from mshadowpy._runtime.threads cimport run_tiles
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.system cimport ceil_div
from mshadowpy._tensor.convert cimport as_view, copy_view, export
from mshadowpy._tensor.elementwise cimport Function, function_named
from mshadowpy._tensor.evaluate cimport readable
from mshadowpy._tensor.gather cimport check_range, is_plain
from mshadowpy._tensor.write cimport check_writable

from mshadowpy._runtime.programs import loop_routine

cnp.import_array()

# Chosen with `python -m bench.features`.
cdef enum:
    MIN_ROW = 2  # NumPy has a quick loop for single elements
    BATCH = 256
    ROW_NS = 2

cdef tuple FOLDS = ("add", "subtract", "multiply", "maximum", "minimum")
cdef Function ADD = function_named("add")

cdef struct Scatter:
    const Call* call  # NULL for a sum of floats, which is the usual case and is worth a loop in line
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


cdef inline void add_batch(real* kind, const Scatter* job, const Py_ssize_t* positions, const Py_ssize_t* numbers,
                           Py_ssize_t count, Py_ssize_t length) noexcept nogil:
    cdef Operand target = job.target, terms = job.terms
    cdef real* total
    cdef const real* row
    cdef Py_ssize_t at, col
    for at in range(count):
        total = <real*>(target.data + positions[at] * target.row_stride)
        row = <real*>(terms.data + numbers[at] * terms.row_stride)
        for col in range(length):
            total[col] += row[col]


cdef void fold_batch(const Scatter* job, const Py_ssize_t* positions, const Py_ssize_t* numbers,
                     Py_ssize_t count) noexcept nogil:
    cdef Operand[3] operands = [job.target, job.terms, job.target]
    cdef Py_ssize_t at
    if job.call == NULL and job.target.col_stride == sizeof(float):
        add_batch(<float*>NULL, job, positions, numbers, count, job.row_length)
    elif job.call == NULL:
        add_batch(<double*>NULL, job, positions, numbers, count, job.row_length)
    else:
        for at in range(count):
            operands[0].data = operands[2].data = job.target.data + positions[at] * job.target.row_stride
            operands[1].data = job.terms.data + numbers[at] * job.terms.row_stride
            job.call.function(job.call, operands, 1, job.row_length, False)


cdef void scatter_share(void* given, int worker, Py_ssize_t share, bint is_first) noexcept nogil:
    """A batch of its own indices is found with no branch, which would be mispredicted every other time."""
    cdef const Scatter* job = <Scatter*>given
    cdef Py_ssize_t first = job.length * share // job.threads, end = job.length * (share + 1) // job.threads
    cdef Py_ssize_t positions[BATCH]
    cdef Py_ssize_t numbers[BATCH]
    cdef Py_ssize_t batch, number, position, found
    for batch in range(ceil_div(job.count, BATCH)):
        found = 0
        for number in range(batch * BATCH, min((batch + 1) * BATCH, job.count)):
            position = job.positions[number] + (job.wrap if job.positions[number] < 0 else 0)
            positions[found], numbers[found] = position, number
            found += <size_t>(position - first) < <size_t>(end - first)
        fold_batch(job, positions, numbers, found)


cdef bint scatter(Function function, View target, View index, View rows, bint skips) except -1:
    """Return False unless the operands are of the simple kind. If it `skips`, only indices within the target count."""
    cdef Py_ssize_t length = row_length(target.layout), itemsize = target.layout.dtype.itemsize
    cdef int code = target.layout.dtype.code
    if target.block.device != HOST or not target.layout.ndim or index.layout.ndim != 1:
        return False
    if index.layout.dtype.kind not in b"iu":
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
    cdef View positions = index if skips else None  # a user's may lie in the target
    if positions is None or index.layout.dtype.code != INT64 or not (index.layout.dense and is_plain(index)):
        positions = copy_view(index, copy_layout(index.layout, dtype_at(INT64), "C"))
    cdef Scatter job
    job.positions = <int64_t*>readable(positions)
    cdef cnp.ndarray terms = export(rows, False), out = export(target, True)
    if np.may_share_memory(terms, out) or not (cnp.PyArray_ISALIGNED(terms) and cnp.PyArray_ISALIGNED(out)):
        return False
    cdef bint sums_floats = function is ADD and code > UINT64
    cdef Routine routine = None if sums_floats else loop_routine(uniform_loop(function, code))
    job.call = NULL if sums_floats else &routine.call
    job.count, job.length, job.row_length = index.layout.size, out.shape[0], length
    job.target, job.terms = Operand(out.data, out.strides[0], itemsize), Operand(terms.data, terms.strides[0], itemsize)
    job.wrap = 0 if skips else job.length
    cdef double work_ns = job.count * (ROW_NS + <double>length * itemsize / BYTES_PER_NS)
    job.threads = share_among(work_ns)
    if out.strides[0] < length * itemsize:  # the rows may overlap
        job.threads = 1
    with nogil:
        run_tiles(scatter_share, &job, sizeof(job), 0, job.threads, job.threads, work_ns / job.threads)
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
    """Add each row to the target's row that its index names, if there is one. Say whether that could be done here.

    The target must be new.
    """
    return scatter(ADD, target, index, rows, True)
