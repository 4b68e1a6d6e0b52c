"""`t[indices] = rows`, and `ufunc.at` for whole rows, which NumPy does one element at a time.

Each thread has its own rows of the target, and passes over the indices of the others. So every row meets its terms in
the order of the indices, on any number of threads.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from mshadowpy._graph.block cimport View, are_apart, is_view
from mshadowpy._graph.layout cimport Layout, copy_layout, dense_layout
from mshadowpy._ops.dtypes cimport FLOAT32, FLOAT64, INT8, INT64, UINT64, dtype_at, is_python_number, pack_number
from mshadowpy._ops.loops cimport uniform_loop
from mshadowpy._runtime.boxes cimport BYTES_PER_NS, share_among
from mshadowpy._runtime.copies cimport copy_strided
from mshadowpy._runtime.loops cimport real
from mshadowpy._runtime.routine cimport Call, Operand, Routine
from mshadowpy._runtime.threads cimport SHARE_NS, run_tiles
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.system cimport ceil_div
from mshadowpy._tensor.convert cimport as_view, copy_view, empty_view, export
from mshadowpy._tensor.elementwise cimport Function, function_named
from mshadowpy._tensor.evaluate cimport readable
from mshadowpy._tensor.gather cimport check_range, is_plain
from mshadowpy._tensor.views cimport steady
from mshadowpy._tensor.write cimport check_writable

from mshadowpy._runtime.programs import loop_routine

cnp.import_array()

# Chosen with `python -m bench.features`.
cdef enum:
    MIN_ROW = 2  # NumPy has a quick loop for single elements
    BATCH = 256
    ROW_NS = 2
    CACHED_BYTES = 1 << 20  # single elements of a smaller target are put faster than their indices are sifted

cdef tuple FOLDS = ("add", "subtract", "multiply", "maximum", "minimum")
cdef Function ADD = function_named("add")

cdef struct Scatter:
    const Call* call  # NULL for a sum of floats, which is the usual case and is worth a loop in line
    bint assigns
    Operand target, terms
    const int64_t* positions
    Py_ssize_t count, length, row_length, itemsize
    Py_ssize_t wrap  # what is added to a negative position
    int threads


cdef Py_ssize_t row_length(Layout layout, Operand* rows) noexcept:
    """How many elements each position of axis 0 has, if they are evenly spaced and aligned; else 0."""
    cdef Py_ssize_t length = 1
    cdef int axis
    rows.row_stride, rows.col_stride = layout.strides[0] if layout.ndim else 0, layout.dtype.itemsize
    for axis in range(layout.ndim - 1, 0, -1):
        if length == 1 and layout.shape[axis] != 1:
            rows.col_stride = layout.strides[axis]
        elif layout.shape[axis] != 1 and layout.strides[axis] != length * rows.col_stride:
            return 0
        length *= layout.shape[axis]
    return length if layout.aligned else 0


cdef inline void put_words(const Scatter* job, const Py_ssize_t* positions, const Py_ssize_t* numbers, Py_ssize_t count,
                           size_t size) noexcept nogil:
    cdef Operand target = job.target, terms = job.terms
    cdef Py_ssize_t at
    for at in range(count):
        memcpy(target.data + positions[at] * target.row_stride, terms.data + numbers[at] * terms.row_stride, size)


cdef void put_batch(const Scatter* job, const Py_ssize_t* positions, const Py_ssize_t* numbers,
                    Py_ssize_t count) noexcept nogil:
    cdef Operand[2] operands = [job.terms, job.target]
    cdef Py_ssize_t at, size = job.row_length * job.itemsize
    if job.row_length > 1 and not job.target.col_stride == job.terms.col_stride == job.itemsize:
        for at in range(count):
            operands[0].data = job.terms.data + numbers[at] * job.terms.row_stride
            operands[1].data = job.target.data + positions[at] * job.target.row_stride
            copy_strided(operands, 1, job.row_length, job.itemsize, False)
    elif size == 4:  # a constant makes each copy one instruction
        put_words(job, positions, numbers, count, 4)
    elif size == 8:
        put_words(job, positions, numbers, count, 8)
    else:
        put_words(job, positions, numbers, count, size)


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
    if job.assigns:
        put_batch(job, positions, numbers, count)
    elif job.call == NULL and job.target.col_stride == sizeof(float):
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


cdef inline bint holds_rows(Layout rows, Py_ssize_t count, Layout target) noexcept:
    cdef int axis
    if rows.ndim != target.ndim or rows.shape[0] != count:
        return False
    for axis in range(1, rows.ndim):
        if rows.shape[axis] != target.shape[axis]:
            return False
    return True


cdef bint scatter(Function function, View target, View index, View rows, bint skips) except -1:
    """Return False unless the operands are of the simple kind. If it `skips`, only indices within the target count.

    With no function the rows are assigned, and one element may stand for them all.
    """
    cdef Scatter job
    cdef Layout layout = target.layout
    cdef int code = layout.dtype.code
    cdef Py_ssize_t length = row_length(layout, &job.target), itemsize = layout.dtype.itemsize
    if target.block.device != HOST or not layout.ndim or index.layout.ndim != 1 or length == 0:
        return False
    if index.layout.dtype.kind not in b"iu" or rows.layout.dtype.code != code:
        return False
    if function is None and rows.layout.ndim == 0:
        job.terms.row_stride = job.terms.col_stride = 0
    elif not holds_rows(rows.layout, index.layout.size, layout) or row_length(rows.layout, &job.terms) != length:
        return False
    if function is not None:
        if length < MIN_ROW or not job.target.col_stride == job.terms.col_stride == itemsize:
            return False
        if not (INT8 <= code <= UINT64 or code == FLOAT32 or code == FLOAT64):
            return False
    check_writable(target)
    if not skips:
        check_range(index, 0, layout.shape[0])
    index = steady(index)
    readable(index)
    readable(target)
    if index.layout.dtype.code != INT64 or not (index.layout.dense and is_plain(index) and are_apart(index, target)):
        index = copy_view(index, copy_layout(index.layout, dtype_at(INT64), "C"))
    # Exports, so that another thread's expressions run at once and do not wait on memory that is changing.
    cdef cnp.ndarray terms = export(rows, False), out = export(target, True)
    job.positions = <int64_t*>readable(index)
    if not (are_apart(rows, target) and cnp.PyArray_ISALIGNED(terms) and cnp.PyArray_ISALIGNED(out)):
        return False
    cdef bint is_own = function is None or (function is ADD and code > UINT64)
    cdef Routine routine = None if is_own else loop_routine(uniform_loop(function, code))
    job.call, job.assigns, job.itemsize = NULL if is_own else &routine.call, function is None, itemsize
    job.count, job.length, job.row_length = index.layout.size, layout.shape[0], length
    job.target.data, job.terms.data = out.data, terms.data
    job.wrap = 0 if skips else job.length
    cdef double work_ns = job.count * (ROW_NS + <double>length * itemsize / BYTES_PER_NS)
    cdef bint rows_are_apart = job.target.row_stride >= length * job.target.col_stride > 0
    job.threads = share_among(work_ns) if rows_are_apart and (length > 1 or layout.high > CACHED_BYTES) else 1
    if work_ns < SHARE_NS:
        scatter_share(&job, 0, 0, True)
        return True
    with nogil:
        run_tiles(scatter_share, &job, sizeof(job), 0, job.threads, job.threads, work_ns / job.threads)
    return True


cdef inline bint is_numeric_array(object candidate) noexcept:
    return is_view(candidate) or (cnp.PyArray_CheckExact(candidate) and cnp.PyArray_ISNUMBER(candidate))


cdef bint scatter_rows(Function function, object target, object index, object rows) except -1:
    """Do `function.at(target, index, rows)` and return True, if the operands are of this simple kind."""
    if function is None or function.name not in FOLDS or not is_view(target):
        return False
    if not (is_numeric_array(index) and is_numeric_array(rows)):
        return False
    return scatter(function, <View>target, as_view(index, None), as_view(rows, None), False)


cdef bint assign_rows(View target, object index, object value) except -1:
    """Do `target[index] = value` and return True, if the operands are of this simple kind."""
    cdef View rows
    if not is_numeric_array(index) or target.block.device != HOST:
        return False
    if is_python_number(value) and (type(value) is int or target.layout.dtype.kind in b"fc"):
        rows = empty_view(dense_layout(target.layout.dtype, 0, NULL, NULL))
        if not pack_number(<PyObject*>value, target.layout.dtype.code, readable(rows)):
            return False
    elif is_numeric_array(value):
        rows = as_view(value, None)
    else:
        return False
    return scatter(None, target, as_view(index, None), rows, False)


def add_rows(View target not None, View index not None, View rows not None):
    """Add each row to the target's row that its index names, if there is one. Say whether that could be done here.

    The target must be new.
    """
    return scatter(ADD, target, index, rows, True)
