"""Layouts: a dtype, a shape and strides, and NumPy's rules for the layout of a result."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF
from libc.stdint cimport uint64_t

from mshadowpy._graph.shelf cimport WAYS, Shelf, place_of_digest, put_first
from mshadowpy._ops.dtypes cimport DType
from mshadowpy._storage.system cimport magnitude

cdef enum:
    INLINE_DIMS = 4
    SHELF_BITS = 9

cdef Shelf shelves[1 << SHELF_BITS]


@cython.final
@cython.no_gc
@cython.freelist(32)
cdef class Layout:
    """Where the elements of a view lie, relative to its first."""

    def __dealloc__(self):
        if self.shape != self.own_dims:
            PyMem_Free(self.shape)

    cdef tuple shape_tuple(self):
        if self._shape_tuple is None:
            self._shape_tuple = as_tuple(self.shape, self.ndim)
        return self._shape_tuple


cdef tuple as_tuple(const Py_ssize_t* numbers, int count):
    return tuple([numbers[position] for position in range(count)])


cdef Py_ssize_t count_elements(DType dtype, int ndim, const Py_ssize_t* shape) except -1:
    cdef Py_ssize_t size = 1
    cdef double size_bytes = dtype.itemsize
    cdef int axis
    for axis in range(ndim):
        if shape[axis] < 0:
            raise ValueError(f"negative dimensions are not allowed: {as_tuple(shape, ndim)}")
        size_bytes *= max(shape[axis], 1)
        if size_bytes >= <double>PY_SSIZE_T_MAX:
            raise ValueError(f"shape {as_tuple(shape, ndim)} of {dtype.descr} is too big for any memory")
        size *= shape[axis]
    return size


cdef void classify(Layout layout) noexcept:
    cdef Py_ssize_t stride, expected = layout.dtype.itemsize
    cdef int axis, position
    layout.high = layout.dtype.itemsize
    layout.aligned = layout.c_ordered = True
    for axis in range(layout.ndim):
        if layout.shape[axis] <= 1:
            continue
        stride = layout.strides[axis]
        layout.aligned &= stride & (layout.dtype.alignment - 1) == 0
        if stride < 0:
            layout.low += stride * (layout.shape[axis] - 1)
        else:
            layout.high += stride * (layout.shape[axis] - 1)
        position = layout.rank
        while position and magnitude(layout.strides[layout.order[position - 1]]) < magnitude(stride):
            layout.order[position] = layout.order[position - 1]
            position -= 1
        layout.order[position] = axis
        layout.c_ordered &= position == layout.rank
        layout.rank += 1
    layout.dense = layout.c_contiguous = layout.f_contiguous = True
    if layout.size == 0:
        layout.low = layout.high = 0
        return
    for position in range(layout.rank - 1, -1, -1):
        axis = layout.order[position]
        if layout.strides[axis] != expected:
            layout.dense = layout.c_contiguous = layout.f_contiguous = False
        elif position and layout.order[position - 1] > axis:
            layout.c_contiguous = False
        elif position:
            layout.f_contiguous = False
        expected *= layout.shape[axis]
    layout.is_result = layout.dense and layout.rank == layout.ndim


cdef inline bint has_dims(Layout layout, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides) noexcept:
    cdef int axis
    if layout.ndim != ndim:
        return False
    for axis in range(ndim):
        if layout.shape[axis] != shape[axis] or layout.strides[axis] != strides[axis]:
            return False
    return True


cdef Layout get_layout(DType dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides):
    if ndim == 1:  # with a constant, the loops are straight code
        return find_layout(dtype, 1, shape, strides)
    return find_layout(dtype, 2, shape, strides) if ndim == 2 else find_layout(dtype, ndim, shape, strides)


cdef inline Layout find_layout(DType dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides):
    cdef uint64_t digest = dtype.code + 1
    cdef int axis, way
    for axis in range(ndim):
        digest = (digest << 21 | digest >> 43) + <uint64_t>shape[axis] * 0x100000001B3ULL + <uint64_t>strides[axis]
    cdef Shelf* shelf = &shelves[place_of_digest(digest, SHELF_BITS)]
    cdef PyObject* known
    for way in range(WAYS):
        known = shelf.entries[way]
        if known and (<Layout>known).dtype is dtype and has_dims(<Layout>known, ndim, shape, strides):
            return <Layout>(put_first(shelf, way, known) if way else known)
    return new_layout(shelf, dtype, ndim, shape, strides)


cdef Layout new_layout(Shelf* shelf, DType dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides):
    cdef int axis
    cdef Layout layout = Layout.__new__(Layout)
    layout.size = count_elements(dtype, ndim, shape)
    layout.dtype = dtype
    layout.ndim = ndim
    layout.shape = layout.own_dims
    if ndim > INLINE_DIMS:
        layout.shape = <Py_ssize_t*>PyMem_Malloc(3 * ndim * sizeof(Py_ssize_t))
        if layout.shape == NULL:
            raise MemoryError()
    layout.strides = layout.shape + ndim
    layout.order = layout.strides + ndim
    for axis in range(ndim):
        layout.shape[axis] = shape[axis]
        layout.strides[axis] = strides[axis]
    classify(layout)
    Py_INCREF(layout)
    Py_XDECREF(put_first(shelf, WAYS - 1, <PyObject*>layout))
    return layout


cdef Layout dense_layout(DType dtype, int ndim, const Py_ssize_t* shape, const int* axes):
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef size_t stride = dtype.itemsize  # unsigned, so it may wrap for a shape that get_layout then refuses
    cdef int position, axis
    for axis in range(ndim):
        if shape[axis] == 0:
            stride = 0
    for position in range(ndim - 1, -1, -1):
        axis = axes[position] if axes else position
        strides[axis] = stride
        stride *= shape[axis]
    return get_layout(dtype, ndim, shape, strides)


cdef inline Py_ssize_t spread_stride(Layout layout, int axis, int ndim) noexcept:
    """The size of the stride along an axis of the broadcast result; 0 where the operand says nothing of order."""
    axis -= ndim - layout.ndim
    return magnitude(layout.strides[axis]) if axis >= 0 and layout.shape[axis] != 1 else 0


cdef void order_axes(void** operands, int count, int ndim, int* axes) noexcept:
    """NumPy's order "K": an axis moves inside another only if every operand that has both agrees."""
    cdef Py_ssize_t own, other
    cdef int axis, position, place, index, inside
    for axis in range(ndim - 1, -1, -1):
        place = axis
        for position in range(axis + 1, ndim):
            inside = -1
            for index in range(count):
                own = spread_stride(<Layout>operands[index], axis, ndim)
                other = spread_stride(<Layout>operands[index], axes[position], ndim)
                if own and other:
                    inside = inside != 0 and own < other
            if inside == 0:
                break
            if inside == 1:
                place = position
        for position in range(axis, place):
            axes[position] = axes[position + 1]
        axes[place] = axis


cdef Layout broadcast_layout(str name, DType dtype, void** operands, int count):
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef int axes[MAX_DIMS]
    cdef int ndim = 0, index, axis, lead
    cdef Py_ssize_t extent
    cdef bint c_order = True
    for index in range(count):
        ndim = max(ndim, (<Layout>operands[index]).ndim)
        c_order &= (<Layout>operands[index]).c_ordered
    for axis in range(ndim):
        shape[axis] = 1
    for index in range(count):
        lead = ndim - (<Layout>operands[index]).ndim
        for axis in range(lead, ndim):
            extent = (<Layout>operands[index]).shape[axis - lead]
            if shape[axis] == 1:
                shape[axis] = extent
            elif extent != 1 and extent != shape[axis]:
                shapes = " and ".join([str((<Layout>operands[index]).shape_tuple()) for index in range(count)])
                raise ValueError(f"{name}: operands could not be broadcast together with shapes {shapes}")
    if c_order:
        return dense_layout(dtype, ndim, shape, NULL)
    order_axes(operands, count, ndim, axes)
    return dense_layout(dtype, ndim, shape, axes)


cdef Layout find_result_layout(str name, DType dtype, void** operands, int count):
    cdef Layout result = broadcast_layout(name, dtype, operands, count)
    if not 1 <= count <= 2:
        return result
    cdef KnownResult* entry = result_entry(<void*>dtype, operands[0], operands[count - 1])
    cdef KnownResult former = entry[0]
    entry[0] = KnownResult(<PyObject*>operands[0], <PyObject*>operands[count - 1], <PyObject*>result)
    Py_XINCREF(entry.first)
    Py_XINCREF(entry.second)
    Py_XINCREF(entry.result)
    Py_XDECREF(former.first)
    Py_XDECREF(former.second)
    Py_XDECREF(former.result)
    return result


cdef Layout copy_layout(Layout source, DType dtype, object order):
    """The layout of a copy, for NumPy's orders "K", "A", "C" and "F"."""
    cdef int axes[MAX_DIMS]
    cdef int axis, position = 0
    if order is not None and order != "K":
        if order != "C" and order != "A" and order != "F":
            if order not in ("k", "a", "c", "f"):
                raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
            return copy_layout(source, dtype, order.upper())
        if order == "C" or (order == "A" and (source.c_contiguous or not source.f_contiguous)):
            return dense_layout(dtype, source.ndim, source.shape, NULL)
        for axis in range(source.ndim):
            axes[axis] = source.ndim - 1 - axis
        return dense_layout(dtype, source.ndim, source.shape, axes)
    if source.c_contiguous:
        return dense_layout(dtype, source.ndim, source.shape, NULL)
    for axis in range(source.ndim):
        axes[axis] = axis
        if source.shape[axis] > 1:
            axes[axis] = source.order[position]
            position += 1
    return dense_layout(dtype, source.ndim, source.shape, axes)


cdef int parse_shape(object shape, Py_ssize_t* extents) except -1:
    if type(shape) is not tuple:
        shape = (shape,) if PyIndex_Check(shape) and not getattr(shape, "ndim", 0) else tuple(shape)
    cdef Py_ssize_t ndim = len(<tuple>shape), axis
    if ndim > MAX_DIMS:
        raise ValueError(f"a tensor has at most {<int>MAX_DIMS} dimensions, not {ndim}")
    for axis in range(ndim):
        try:
            extents[axis] = PyNumber_Index((<tuple>shape)[axis])
        except OverflowError:
            raise ValueError(f"shape {shape} is too big for any memory") from None
    return ndim
