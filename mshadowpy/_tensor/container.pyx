"""TensorContainer: a tensor that owns its memory, pads its rows, and can change its shape."""

import operator

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX

from mshadowpy._graph.block cimport Block, View, is_foreign, new_view
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, copy_layout, dense_layout, get_layout, parse_shape
from mshadowpy._ops.dtypes cimport FLOAT32, DType, dtype_at, to_dtype
from mshadowpy._runtime.accelerator cimport find_place
from mshadowpy._storage.memory cimport HOST
from mshadowpy._storage.padding cimport pitch_bytes
from mshadowpy._tensor.convert cimport as_view, block_at, copy_view, export, lazy_copy, transfer
from mshadowpy._tensor.evaluate cimport keep_budget
from mshadowpy._tensor.placement cimport move, on_host
from mshadowpy._tensor.records cimport load_record
from mshadowpy._tensor.tensor cimport Tensor
from mshadowpy._tensor.write cimport beside, fit_value, write_value

from mshadowpy._tensor.interception import set_container_type

cnp.import_array()

cdef Py_ssize_t no_elements = 0
cdef Layout SHAPELESS = get_layout(dtype_at(FLOAT32), 1, &no_elements, &dtype_at(FLOAT32).itemsize)


cdef View storage_like(Layout model, bint pad, int place):
    """A view of a new block that has no memory yet, unless it is pinned."""
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef int axis, ndim = model.ndim
    cdef size_t row_bytes = model.dtype.itemsize * (model.shape[ndim - 1] if ndim else 1)
    cdef size_t pitch = pitch_bytes(row_bytes) if pad else row_bytes, size_bytes = pitch, count
    for axis in range(ndim - 1, -1, -1):
        strides[axis] = model.dtype.itemsize if axis == ndim - 1 else size_bytes
        count = 1 if axis == ndim - 1 else model.shape[axis]
        if <double>size_bytes * count >= <double>PY_SSIZE_T_MAX:
            raise ValueError(f"shape {model.shape_tuple()} of {model.dtype.descr} is too big for any memory")
        size_bytes *= count
    cdef Block block = block_at(place, size_bytes)
    if ndim > 1:
        block.row_bytes, block.pitch_bytes = row_bytes, pitch
    return new_view(block, get_layout(model.dtype, ndim, model.shape, strides), 0, 0)


cdef View new_storage(object shape, DType dtype, bint pad, int place):
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef int ndim = parse_shape(shape, extents)
    return storage_like(dense_layout(dtype, ndim, extents, NULL), pad, place)


cdef Layout with_rows(Layout layout, Py_ssize_t rows):
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef int axis
    for axis in range(layout.ndim):
        shape[axis] = layout.shape[axis] if axis else rows
    return get_layout(layout.dtype, layout.ndim, shape, layout.strides)


cdef bint has_dtype(object value):
    return isinstance(value, View) or cnp.PyArray_Check(value)


def _restore(kind, contents, pad, device=None):
    container = TensorContainer.__new__(kind)
    TensorContainer.__init__(container, contents.shape, contents, pad=pad, device=device)
    return container


@cython.no_gc
cdef class TensorContainer(Tensor):
    """A tensor that owns its memory, as mshadow's does.

    `init` is a scalar or anything that broadcasts to `shape`; without it the contents are unspecified. `dtype`
    defaults to that of an array `init`, and else to float32. With `pad`, each row starts on an aligned address.
    `device` defaults to that of a tensor `init`. Memory is taken at first use.
    """

    cdef int place
    cdef bint pad_next  # the flag
    cdef bint padded  # the present block
    cdef bint dtype_known  # otherwise the first row that is appended sets it
    cdef Py_ssize_t reserved_rows  # for when that row also sets the size of a row

    def __cinit__(self):
        self.rebind(block_at(HOST, 0), SHAPELESS, 0)

    def __init__(self, shape=(0,), init=None, *, dtype=None, pad=True, device=None):
        cdef int origin = (<View>init).block.device if isinstance(init, View) else HOST
        cdef int place = origin if device is None else find_place(device)
        if origin != HOST:
            init = transfer(<View>init, place)
        if dtype is None and has_dtype(init):
            dtype = init.dtype.newbyteorder("=") if not init.dtype.isnative else init.dtype
        cdef View storage = new_storage(shape, dtype_at(FLOAT32) if dtype is None else to_dtype(dtype), pad, place)
        self.start(storage, init, pad, place)
        self.dtype_known = dtype is not None or storage.layout.size > 0

    cdef int start(self, View storage, object init, bint pad, int place) except -1:
        if init is not None:
            keep_budget()
            write_value(storage, init, False)
        self.become(storage)
        self.place = place
        self.pad_next = self.padded = pad
        return 0

    cdef void become(self, View storage) noexcept:
        self.rebind(storage.block, storage.layout, 0)

    cdef bint is_shapeless(self) noexcept:
        return self.layout.ndim == 1 and self.layout.shape[0] == 0

    @property
    def pad(self):
        """Whether the next `resize` pads the rows."""
        return self.pad_next

    def set_pad(self, flag):
        """Set whether the next `resize` pads the rows."""
        self.pad_next = flag

    @property
    def stride(self):
        """The distance between the starts of two rows, in elements."""
        cdef Layout layout = self.layout
        if layout.ndim > 1:
            return layout.strides[layout.ndim - 2] // layout.dtype.itemsize
        return pitch_bytes(self.nbytes) // layout.dtype.itemsize if self.padded else layout.size

    @property
    def capacity(self):
        """The size of the block, in bytes."""
        return self.block.size_bytes

    def resize(self, shape, init=None):
        """Take another shape, of any rank. The contents are not kept.

        Memory is allocated only if the bytes do not fit, or if views of the old contents exist: those keep them.
        """
        cdef View storage = new_storage(shape, self.layout.dtype, self.pad_next, self.place)
        cdef Block fresh = storage.block
        if fresh.size_bytes <= self.block.size_bytes and self.block.handles == 1:
            storage = new_view(self.block, storage.layout, 0, 0)
        elif fresh.size_bytes:
            keep_budget()
            fresh.ensure_memory()
        if init is not None:
            self.fill_storage(storage, init)
        storage.block.row_bytes, storage.block.pitch_bytes = fresh.row_bytes, fresh.pitch_bytes
        self.become(storage)
        self.padded = self.pad_next
        self.reserved_rows = 0
        self.dtype_known |= storage.layout.size > 0

    cdef int fill_storage(self, View storage, object init) except -1:
        """Write `init` into a new view, which may be of the present block."""
        cdef View source = beside(storage, fit_value(storage, init))
        if storage.block is not self.block or (is_foreign(source) and source.layout.size > 1):
            return write_value(storage, source, False)
        # Meanwhile the container is `init` itself, so that other threads never see new elements in the old shape.
        cdef View before = new_view(self.block, self.layout, 0, 0)
        source = copy_view(source, copy_layout(source.layout, source.layout.dtype, None))
        source = lazy_copy(source, copy_layout(storage.layout, storage.layout.dtype, None))
        self.become(source)
        try:
            return write_value(storage, source, False)
        except BaseException:
            self.become(before)
            raise

    def release(self):
        """Give up the memory. The shape becomes (0,), and the container can be used again."""
        self.become(new_storage(0, self.layout.dtype, False, self.place))
        self.reserved_rows = 0
        self.padded = self.pad_next

    cdef View with_room(self, View current, Py_ssize_t rows, Py_ssize_t spare_rows):
        """Return the contents of `current` in a block that has room for `rows` rows."""
        cdef Layout layout = current.layout
        if layout.strides[0] == 0 or rows <= current.block.size_bytes // layout.strides[0]:
            return current
        shape = (max(rows, spare_rows), *layout.shape_tuple()[1:])
        cdef View storage = new_storage(shape, layout.dtype, self.padded, self.place)
        keep_budget()
        storage.block.ensure_memory()
        storage = new_view(storage.block, with_rows(storage.layout, layout.shape[0]), 0, 0)
        write_value(storage, current, False)
        return storage

    def reserve(self, n_rows):
        """Make room for `n_rows` along axis 0, keeping the contents, so that appending that many allocates nothing."""
        rows = operator.index(n_rows)
        if rows < 0 or rows > PY_SSIZE_T_MAX or self.layout.ndim == 0:
            raise ValueError(f"reserve: cannot make room for {rows} rows in shape {self.shape}")
        self.become(self.with_room(self, rows, 0))
        self.reserved_rows = rows

    cdef View as_rows(self, object rows, str name):
        """Convert what is to be appended, under the rule `same_kind`. Python's numbers have no width of their own."""
        cdef DType dtype = self.layout.dtype
        cdef View source = as_view(rows, None)
        if not self.dtype_known or source.layout.dtype is dtype:
            return source
        given = source.layout.dtype.descr
        if not has_dtype(rows) and not isinstance(rows, np.generic):
            if source.layout.size == 0 or (given.kind in "iu" and dtype.kind in b"iu"):
                return as_view(rows, dtype)
        if not np.can_cast(given, np.float32 if dtype.kind == c'f' else dtype.descr, "same_kind"):
            raise TypeError(f"{name}: cannot cast rows from {given} to {dtype.descr} under the rule 'same_kind'")
        return source

    cdef int add_rows(self, View source, int lead, str name) except -1:
        """Append `source`, whose first `lead` axes (0 or 1) count rows."""
        cdef View current = self
        cdef Layout given = source.layout
        if given.ndim < lead or self.layout.ndim == 0:
            raise ValueError(f"{name}: cannot add shape {given.shape_tuple()} to shape {self.shape}")
        cdef Py_ssize_t count = given.shape[0] if lead else 1, present = self.layout.shape[0]
        if count == 0 and given.ndim == 1:
            return 0
        row_shape = given.shape_tuple()[lead:]
        if not self.is_shapeless() and row_shape != self.shape[1:]:
            raise ValueError(f"{name}: a row of shape {row_shape} does not fit a container of shape {self.shape}")
        dtype = self.layout.dtype if self.dtype_known else given.dtype
        if dtype is not self.layout.dtype or (self.is_shapeless() and row_shape):
            current = new_storage((present, *row_shape), dtype, self.padded, self.place)
        if present == 0:
            current = self.with_room(current, self.reserved_rows, 0)
        current = self.with_room(current, present + count, 2 * present)
        cdef Layout layout = current.layout
        write_value(new_view(current.block, with_rows(layout, count), present * layout.strides[0], 0), source, False)
        self.rebind(current.block, with_rows(layout, present + count), 0)
        self.dtype_known = True
        return 0

    def append(self, row):
        """Add a row at the end of axis 0, in amortised constant time."""
        self.add_rows(self.as_rows(row, "append"), 0, "append")

    def extend(self, rows):
        """Add rows, from an array or any iterable, at the end of axis 0."""
        if not hasattr(rows, "__array__"):
            rows = list(rows)
            if rows and isinstance(rows[0], View) and (<View>rows[0]).block.device != HOST:
                rows = np.stack(rows)
        self.add_rows(self.as_rows(rows, "extend"), 1, "extend")

    def copy(self, order="C"):
        """Return a container with the same contents and padding."""
        cdef TensorContainer twin = TensorContainer.__new__(type(self))
        twin.start(storage_like(self.layout, self.pad_next, self.place), self, self.pad_next, self.place)
        twin.dtype_known = True
        return twin

    def to_device(self, device, /, *, stream=None):
        """Return this container if it is on `device`, and else one there with the same contents and padding."""
        contents = move(self, device, stream)
        return self if contents is self else _restore(type(self), contents, self.pad_next, device)

    def load_binary(self, stream, *, ndim=None, index_dtype="int32", reversed_shape=False):
        """Read one of mshadow's records, of this dtype, and take its shape. If that fails, nothing changes.

        A record does not state its rank: it is `ndim`, or else the container's. `ndim` is required while the shape
        is (0,). `reversed_shape` is for files of mshadow 1.0 and 1.1.
        """
        if ndim is None and self.is_shapeless():
            raise ValueError("load_binary: a record does not state its rank, and the container is empty; pass ndim")
        rank = self.layout.ndim if ndim is None else ndim
        self.become(load_record(stream, self, rank, index_dtype, reversed_shape,
                                lambda shape: new_storage(shape, self.layout.dtype, self.pad_next, self.place)))
        self.padded = self.pad_next
        self.dtype_known = True

    def __reduce_ex__(self, protocol):
        arguments = type(self), export(on_host(self), False), self.pad_next, self.device
        return _restore, arguments, getattr(self, "__dict__", None)


set_container_type(TensorContainer)
