"""Where the true elements are. No branch depends on a single element, since those cannot be predicted."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from mshadowpy._graph.block cimport View, new_view
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, dense_layout, get_layout
from mshadowpy._ops.dtypes cimport BOOL, INT64, dtype_at
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.system cimport LINE_BYTES
from mshadowpy._tensor.convert cimport cast_view, empty_view
from mshadowpy._tensor.evaluate cimport keep_budget, readable


cdef enum:
    DENSE_SHARE = 24


cdef Py_ssize_t count_true(const uint8_t* flags, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t lane, rounds, total = 0
    cdef uint8_t counts[LINE_BYTES]  # so that a vector holds many
    while length >= LINE_BYTES:
        rounds = min(length // LINE_BYTES, 255)
        memset(counts, 0, LINE_BYTES)
        for _ in range(rounds):
            for lane in range(LINE_BYTES):
                counts[lane] += flags[lane] != 0
            flags += LINE_BYTES
        for lane in range(LINE_BYTES):
            total += counts[lane]
        length -= rounds * LINE_BYTES
    for lane in range(length):
        total += flags[lane] != 0
    return total


cdef inline bint is_empty_line(const uint8_t* flags) noexcept nogil:
    cdef uint64_t word, merged = 0
    cdef int at
    for at in range(LINE_BYTES // GROUP):
        memcpy(&word, flags + at * GROUP, GROUP)
        merged |= word
    return merged == 0


cdef inline int64_t* list_few(const uint8_t* flags, Py_ssize_t at, Py_ssize_t stop, int64_t* place, Py_ssize_t step,
                              const int64_t* end) noexcept nogil:
    """Write the positions of some true flags, and return where the next goes. Nothing is written from `end` on."""
    while at < stop and place < end:
        place[0] = at
        place += step & -<Py_ssize_t>(flags[at] != 0)
        at += 1
    return place


cdef inline int64_t* list_row(const uint8_t* flags, Py_ssize_t length, int64_t* place, Py_ssize_t step,
                              const int64_t* end, bint is_dense) noexcept nogil:
    """As `list_few`, a group at a time. Where many flags are true, a test for an empty group is often mispredicted."""
    cdef Py_ssize_t lane, at = 0
    cdef uint64_t group
    while at + GROUP <= length:
        if at % LINE_BYTES == 0 and at + LINE_BYTES <= length and is_empty_line(flags + at):
            at += LINE_BYTES
            continue
        memcpy(&group, flags + at, GROUP)
        group |= is_dense
        if group and place + GROUP * step > end:
            place = list_few(flags, at, at + GROUP, place, step, end)
        elif group:
            for lane in range(GROUP):
                place[0] = at + lane
                place += step & -<Py_ssize_t>(flags[at + lane] != 0)
        at += GROUP
    return list_few(flags, at, length, place, step, end)


cdef void list_true(const uint8_t* flags, Layout layout, int64_t* table, Layout entries) noexcept:
    """Fill a table that has an entry for each true flag, and in that a position for each axis."""
    cdef Py_ssize_t position[MAX_DIMS]
    cdef int axis, last = layout.ndim - 1
    cdef Py_ssize_t step = entries.strides[0] >> 3, axis_step = entries.strides[1] >> 3, length = layout.shape[last]
    cdef int64_t* place = table + last * axis_step
    cdef int64_t* end = place + entries.shape[0] * step
    cdef int64_t* row_end
    cdef int64_t* entry
    memset(position, 0, layout.ndim * sizeof(Py_ssize_t))
    for _ in range(layout.size // length):
        row_end = list_row(flags, length, place, step, end, entries.shape[0] > layout.size // DENSE_SHARE)
        for axis in range(last):
            entry = place
            while entry < row_end:
                entry[(axis - last) * axis_step] = position[axis]
                entry += step
        place, flags = row_end, flags + length
        for axis in range(last - 1, -1, -1):
            position[axis] += 1
            if position[axis] < layout.shape[axis]:
                break
            position[axis] = 0


cdef View table_of(View x, bint is_flat, bint by_entries):
    """The positions of the true elements, with a row for each. In memory those rows come first, or else the axes."""
    if x.block.device != HOST or x.layout.ndim == 0 or x.layout.size == 0:
        return None
    keep_budget()
    if x.layout.dtype.code != BOOL or not x.layout.c_contiguous:
        x = cast_view(x, dtype_at(BOOL), None if x.layout.c_contiguous else "C")
    cdef const uint8_t* flags = <const uint8_t*>readable(x)
    cdef Layout layout = dense_layout(x.layout.dtype, 1, &x.layout.size, NULL) if is_flat else x.layout
    cdef Py_ssize_t[2] shape = [count_true(flags, layout.size), layout.ndim]
    cdef int[2] order = [not by_entries, by_entries]
    cdef View table = empty_view(dense_layout(dtype_at(INT64), 2, shape, order))
    if shape[0]:
        list_true(flags, layout, <int64_t*>readable(table), table.layout)
    return table


cdef View column_of(View table, Py_ssize_t axis):
    cdef Layout column = get_layout(table.layout.dtype, 1, table.layout.shape, table.layout.strides)
    return new_view(table.block, column, axis * sizeof(int64_t) if column.size else 0, 0)


cdef View flat_places(View x):
    cdef View table = table_of(x, True, True)
    return None if table is None else column_of(table, 0)


def nonzero_of(View x not None, /):
    """`np.nonzero` of a tensor."""
    cdef View table = table_of(x, False, True)
    return NotImplemented if table is None else tuple([column_of(table, axis) for axis in range(x.layout.ndim)])


def argwhere_of(View x not None, /):
    """`np.argwhere` of a tensor."""
    cdef View table = table_of(x, False, False)
    return NotImplemented if table is None else table


def flatnonzero_of(View x not None, /):
    """`np.flatnonzero` of a tensor."""
    cdef View places = flat_places(x)
    return NotImplemented if places is None else places
