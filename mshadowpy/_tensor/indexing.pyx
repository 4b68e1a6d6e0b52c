"""`t[index]` and `t[index] = value`. Integers, slices, None and the ellipsis give views."""

import operator

cimport numpy as cnp
from cpython.number cimport PyNumber_AsSsize_t
from cpython.object cimport PyObject
from cpython.slice cimport PySlice_GetIndicesEx
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.string cimport memcpy

from mshadowpy._graph.block cimport VALUE, View, hold, own, pop_view, spares
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, dense_layout, get_layout
from mshadowpy._ops.dtypes cimport digit_value, is_small_int, pack_number
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport copy_view, empty_view, export, number_at, scalar_at
from mshadowpy._tensor.evaluate cimport readable, writable
from mshadowpy._tensor.fallback cimport run_numpy
from mshadowpy._tensor.gather cimport try_gather
from mshadowpy._tensor.masks cimport is_number, read_masked, write_masked
from mshadowpy._tensor.mode cimport finish, in_fuse
from mshadowpy._tensor.scatter cimport assign_rows
from mshadowpy._tensor.views cimport derive
from mshadowpy._tensor.write cimport check_writable, write_value

cnp.import_array()

cdef extern from "Python.h":
    ctypedef struct PySliceObject:
        PyObject* start
        PyObject* stop
        PyObject* step
    PyObject** PySequence_Fast_ITEMS(object sequence)

cdef enum Selected:
    ELEMENT
    VIEW
    ADVANCED

cdef struct Selection:
    int ndim
    Py_ssize_t shift
    Py_ssize_t shape[2 * MAX_DIMS]
    Py_ssize_t strides[2 * MAX_DIMS]

# The last plain slice. Those of a stencil all have one layout.
cdef Layout sliced_layout = None, slice_layout = None
cdef Py_ssize_t slice_first = 0, slice_last = 0


cdef inline bint is_integer(object item) noexcept:
    if type(item) is int or isinstance(item, cnp.integer):
        return True
    return isinstance(item, View) and (<View>item).flags & VALUE and (<View>item).layout.dtype.kind in b"iu"


cdef inline int keep(Selection* selection, int ndim, Py_ssize_t extent, Py_ssize_t stride) noexcept:
    selection.shape[ndim], selection.strides[ndim] = extent, stride
    return ndim + 1


cdef inline bint read_bound(PyObject* bound, Py_ssize_t length, Py_ssize_t* position) noexcept:
    if not is_small_int(bound):
        return <object>bound is None
    cdef Py_ssize_t number = digit_value(bound)
    position[0] = max(number + length, 0) if number < 0 else min(number, length)
    return True


cdef inline Py_ssize_t read_plain_slice(PyObject* item, Py_ssize_t length, Py_ssize_t* start) noexcept:
    """Return how many elements a slice takes, in a third of Python's time; or -1 if it has a step or odd bounds."""
    cdef PySliceObject* parts = <PySliceObject*>item
    cdef Py_ssize_t stop = length
    start[0] = 0
    if <object>parts.step is None and read_bound(parts.start, length, start) and read_bound(parts.stop, length, &stop):
        return max(stop - start[0], 0)
    return -1


cdef inline Py_ssize_t resolve_slice(PyObject* item, Py_ssize_t length, Py_ssize_t* start, Py_ssize_t* step) except -1:
    cdef Py_ssize_t stop, extent = read_plain_slice(item, length, start)
    step[0] = 1
    if extent >= 0:
        return extent
    PySlice_GetIndicesEx(<object>item, length, start, &stop, step, &extent)
    return extent


cdef inline bint is_basic(PyObject* item) noexcept:
    return type(<object>item) is slice or <object>item is None or <object>item is Ellipsis or is_integer(<object>item)


cdef Selected refuse(Layout layout, PyObject** items, Py_ssize_t count) except? ADVANCED:
    """Raise for basic items that do not fit. If any is not basic, that is for NumPy to judge."""
    cdef Py_ssize_t position, consumed = 0, ellipses = 0
    for position in range(count):
        if not is_basic(items[position]):
            return ADVANCED
        ellipses += <object>items[position] is Ellipsis
        consumed += <object>items[position] is not None and <object>items[position] is not Ellipsis
    if consumed > layout.ndim:
        raise IndexError(f"too many indices: the tensor is {layout.ndim}-dimensional, but {consumed} were indexed")
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    raise IndexError(f"the result would have more than {<int>MAX_DIMS} dimensions")


cdef inline Selected select(Layout layout, object index, Selection* selection) except? ADVANCED:
    cdef PyObject* single = <PyObject*>index
    cdef PyObject** items = PySequence_Fast_ITEMS(index) if type(index) is tuple else &single
    cdef Py_ssize_t position, later, start, step, extent, count = len(<tuple>index) if type(index) is tuple else 1
    cdef Py_ssize_t shift = 0, left
    cdef PyObject* item
    cdef int axis = 0, ndim = 0
    cdef bint has_ellipsis = False
    for position in range(count):
        item = items[position]
        if type(<object>item) is slice and axis < layout.ndim:
            extent = resolve_slice(item, layout.shape[axis], &start, &step)
            ndim = keep(selection, ndim, extent, layout.strides[axis] * (step if extent else 1))
            shift += start * layout.strides[axis] if extent else 0
            axis += 1
        elif <object>item is None and ndim < MAX_DIMS:
            ndim = keep(selection, ndim, 1, 0)
        elif <object>item is Ellipsis and not has_ellipsis:
            has_ellipsis, left = True, layout.ndim - axis
            for later in range(position + 1, count):
                left -= <object>items[later] is not None
            for _ in range(left):
                ndim = keep(selection, ndim, layout.shape[axis], layout.strides[axis])
                axis += 1
        elif axis < layout.ndim and is_integer(<object>item):
            start = digit_value(item) if is_small_int(item) else PyNumber_AsSsize_t(<object>item, IndexError)
            extent = layout.shape[axis]
            if not -extent <= start < extent:
                for later in range(position + 1, count):
                    if not is_basic(items[later]):  # after an ellipsis, it may not be this axis that is meant
                        return ADVANCED
                raise IndexError(f"index {start} is out of bounds for axis {axis} with size {extent}")
            shift += (start + extent if start < 0 else start) * layout.strides[axis]
            axis += 1
        else:
            return refuse(layout, items, count)
    for axis in range(axis, layout.ndim):
        ndim = keep(selection, ndim, layout.shape[axis], layout.strides[axis])
    if ndim > MAX_DIMS:
        return refuse(layout, items, count)
    selection.ndim, selection.shift = ndim, shift
    return VIEW if ndim or has_ellipsis else ELEMENT


cdef inline View selected_view(View source, Selection* selection):
    cdef Layout layout = get_layout(source.layout.dtype, selection.ndim, selection.shape, selection.strides)
    return derive(source, layout, selection.shift)


cdef inline bint add_index(Layout layout, int axis, PyObject* item, Py_ssize_t* shift) noexcept:
    if not is_small_int(item):
        return False
    cdef Py_ssize_t number = digit_value(item)
    number += layout.shape[axis] if number < 0 else 0
    if not 0 <= number < layout.shape[axis]:
        return False
    shift[0] += number * layout.strides[axis]
    return True


cdef inline Selected select_quickly(Layout layout, object index, Selection* selection) except? ADVANCED:
    """As `select`, with a short way for an element of a vector or a matrix, which loops ask for most."""
    selection.shift = selection.ndim = 0
    if layout.ndim == 1 and add_index(layout, 0, <PyObject*>index, &selection.shift):
        return ELEMENT
    if layout.ndim == 2 and type(index) is tuple and len(<tuple>index) == 2:
        if add_index(layout, 0, PySequence_Fast_ITEMS(index)[0], &selection.shift):
            if add_index(layout, 1, PySequence_Fast_ITEMS(index)[1], &selection.shift):
                return ELEMENT
    return select(layout, index, selection)


cdef inline Py_ssize_t slice_axis(PyObject* item, PyObject* layout, int axis, Py_ssize_t* shift) noexcept:
    """Return how many elements a plain slice takes. For any other item that is not above 0."""
    cdef Py_ssize_t start
    if type(<object>item) is not slice:
        return 0
    cdef Py_ssize_t extent = read_plain_slice(item, (<Layout>layout).shape[axis], &start)
    shift[0] += start * (<Layout>layout).strides[axis]
    return extent


cdef int note_slice(Layout whole, Py_ssize_t first, Py_ssize_t last) except -1:
    global sliced_layout, slice_layout, slice_first, slice_last
    cdef Py_ssize_t[2] shape = [first, last]
    slice_layout = get_layout(whole.dtype, whole.ndim, shape, whole.strides)
    sliced_layout, slice_first, slice_last = whole, first, last
    return 0


cdef object get_item(View source, object index):
    """A plain slice of each axis of a vector or a matrix takes a short way."""
    cdef PyObject* layout = <PyObject*>source.layout
    cdef Py_ssize_t first = 0, last = 1, shift = 0
    if (<Layout>layout).ndim == 1:
        first = slice_axis(<PyObject*>index, layout, 0, &shift)
    elif (<Layout>layout).ndim == 2 and type(index) is tuple and PyTuple_GET_SIZE(index) == 2:
        first = slice_axis(PyTuple_GET_ITEM(index, 0), layout, 0, &shift)
        last = slice_axis(PyTuple_GET_ITEM(index, 1), layout, 1, &shift)
    if first <= 0 or last <= 0 or spares.view_count == 0:
        return get_any_item(source, index)
    if layout != <PyObject*>sliced_layout or first != slice_first or last != slice_last:
        note_slice(<Layout>layout, first, last)
    hold(<PyObject*>source.block)
    return own(pop_view(<PyObject*>source.block, <PyObject*>slice_layout, source.offset_bytes + shift, source.flags))


cdef object get_any_item(View source, object index):
    cdef Selection selection
    cdef Selected kind = select_quickly(source.layout, index, &selection)
    if kind == VIEW:
        return selected_view(source, &selection)
    if kind == ADVANCED:
        taken = read_masked(source, index)
        if taken is None:
            taken = try_gather(source, index)
        return run_numpy(operator.getitem, (source, index), None, True) if taken is None else taken
    cdef View value
    if source.block.device != HOST:
        value = selected_view(source, &selection)
        return finish(copy_view(value, value.layout))
    cdef char* element = readable(source) + selection.shift
    if in_fuse():
        return scalar_at(element, source.layout.dtype)
    value = empty_view(dense_layout(source.layout.dtype, 0, NULL, NULL))
    value.block.ensure_memory()
    memcpy(value.block.data, element, source.layout.dtype.itemsize)
    value.flags = VALUE
    return value


cdef object get_number(View source, tuple index):
    """`source.item(*index)`, on the host."""
    cdef Layout layout = source.layout
    cdef Py_ssize_t flat, shift = 0
    cdef int axis
    cdef bint found = len(index) == layout.ndim or (not index and layout.size == 1)
    if len(index) == 1 and is_small_int(<PyObject*>index[0]):
        flat = digit_value(<PyObject*>index[0])
        flat += layout.size if flat < 0 else 0
        found = 0 <= flat < layout.size
        for axis in range(layout.ndim - 1 if found else -1, -1, -1):
            shift += flat % layout.shape[axis] * layout.strides[axis]
            flat //= layout.shape[axis]
    else:
        for axis in range(len(index)):
            found = found and add_index(layout, axis, <PyObject*>index[axis], &shift)
    return number_at(readable(source) + shift, layout.dtype) if found else export(source, False).item(*index)


cdef int set_item(View target, object index, object value, bint temporary, bint temporary_index) except -1:
    cdef Selection selection
    cdef long double packed[2]
    cdef int code = target.layout.dtype.code
    if target.flags:
        check_writable(target)
    if index is Ellipsis:
        return write_value(target, value, temporary)
    cdef Selected kind = select_quickly(target.layout, index, &selection)
    if kind == ADVANCED:
        if not write_masked(target, index, value, temporary_index) and not assign_rows(target, index, value):
            run_numpy(operator.setitem, (target, index, value), None, False)
    elif target.block.device != HOST:
        write_value(selected_view(target, &selection), value, temporary)
    elif kind == ELEMENT and is_number(value) and pack_number(<PyObject*>value, code, <char*>packed):
        memcpy(writable(target) + selection.shift, packed, target.layout.dtype.itemsize)
    elif kind == ELEMENT and not (isinstance(value, View) and (<View>value).layout.ndim == 0):
        run_numpy(operator.setitem, (target, index, value), None, False)
    else:
        write_value(selected_view(target, &selection), value, temporary)
    return 0
