"""New tensors that are made of pieces, each a view of another tensor: joins, and mosaics that are planned once.

The pieces that are in the host's memory, and have the result's dtype, are copied together in one sweep. Any other is
assigned to its place, so a large pending piece is computed straight into it.
"""

import operator

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from mshadowpy._graph.block cimport View, is_foreign, is_pending, is_view, new_view
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, dense_layout, get_layout, same_layout, same_shape
from mshadowpy._ops.dtypes cimport FLOAT64, DType, held_dtype
from mshadowpy._runtime.arrays cimport call_quietly
from mshadowpy._runtime.boxes cimport Box, copy_boxes, describe_box
from mshadowpy._storage.memory cimport HOST, refuse_mixed
from mshadowpy._storage.system cimport magnitude
from mshadowpy._tensor.convert cimport cast_view, empty_view, transfer, wrap
from mshadowpy._tensor.elementwise cimport Function, combine, function_named
from mshadowpy._tensor.evaluate cimport keep_budget, readable
from mshadowpy._tensor.views cimport normalize_axis, ravel
from mshadowpy._tensor.write cimport write_value

cnp.import_array()

cdef enum:
    # A block of this size is still in the cache when it is copied. Chosen with `python -m bench.features`.
    STORED_FIRST_BYTES = 1 << 16
    MIN_WOVEN = 1 << 11  # elements
    MAX_WOVEN_PIECES = 4

cdef Function WHERE = function_named("where")
cdef list IS_PLACE = [[wrap(row, False) for row in np.eye(count, dtype=bool)] for count in range(MAX_WOVEN_PIECES + 1)]


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Assembly:
    """A new tensor, while its disjoint pieces are being put in."""

    cdef View result
    cdef Box* boxes
    cdef Py_ssize_t count
    cdef list sources  # the blocks that the boxes read

    def __dealloc__(self):
        PyMem_Free(self.boxes)

    cdef int add(self, Layout place, Py_ssize_t offset, View source) except -1:
        """The source broadcasts to its place, and is cast."""
        if place.size == 0:
            return 0
        cdef Box* box = &self.boxes[self.count]
        cdef bint pending = is_pending(source.block)
        cdef bint in_place = pending and source.block.size_bytes > STORED_FIRST_BYTES
        if self.result.block.device == HOST and source.layout.dtype is place.dtype and not in_place:
            if describe_box(box, place, source.layout):
                box.source = readable(source)
                box.target = readable(self.result) + offset
                self.sources.append(source.block)
                self.count += 1
                return 0
        # A pending tensor that was itself assigned would go on to read its target, and be stored at the next write.
        return write_value(new_view(self.result.block, place, offset, 0),
                           cast_view(source, place.dtype, None) if pending else source, False)

    cdef View finish(self):
        copy_boxes(self.boxes, self.count)
        keep_budget()
        return self.result


cdef Assembly start_assembly(Layout layout, int device, Py_ssize_t pieces):
    cdef Assembly assembly = Assembly.__new__(Assembly)
    assembly.result = empty_view(layout, device)
    assembly.sources = []
    assembly.boxes = <Box*>PyMem_Malloc(pieces * sizeof(Box))
    if assembly.boxes == NULL:
        raise MemoryError()
    return assembly


@cython.final
cdef class Piece:
    cdef Layout target, source  # the latter is None for a piece of the filling
    cdef Py_ssize_t target_offset, source_offset
    cdef Py_ssize_t model


@cython.final
cdef class Mosaic:
    """How to make a tensor like `result`, which is new, from any tensors with the layouts of `models`.

    A piece is a view of `result`, with the view of a model that it takes or with None for `filling`.
    """

    cdef Layout layout
    cdef list models, pieces
    cdef View filling

    def __init__(self, View result not None, models, pieces, filling=0):
        cdef View target, source
        cdef Piece piece
        cdef dict numbers = {(<View?>model).block: number for number, model in enumerate(models)}
        self.layout, self.models, self.pieces = result.layout, [(<View>model).layout for model in models], []
        for target, source in pieces:
            if target.layout.size == 0:
                continue
            if target.block is not result.block or (source is not None and source.block not in numbers):
                raise ValueError("a piece of a mosaic must be a view of its result, and of a model")
            piece = Piece.__new__(Piece)
            piece.target, piece.target_offset = target.layout, target.offset_bytes
            if source is not None:
                piece.source, piece.model = source.layout, numbers[source.block]
                piece.source_offset = source.offset_bytes - (<View>models[piece.model]).offset_bytes
            self.pieces.append(piece)
        scalar = np.empty((), self.layout.dtype.descr)
        call_quietly(operator.setitem, (scalar, ..., filling), None)
        self.filling = transfer(wrap(scalar, False), result.block.device)

    def __call__(self, *tensors):
        cdef Py_ssize_t number
        for number in range(len(self.models)):
            if number == len(tensors) or not same_layout((<View?>tensors[number]).layout, <Layout>self.models[number]):
                raise ValueError("this mosaic was planned for tensors of other layouts")
        cdef Assembly assembly = start_assembly(self.layout, self.filling.block.device, len(self.pieces))
        cdef Piece piece
        cdef View source
        for piece in self.pieces:
            source = self.filling
            if piece.source is not None:
                source = <View>tensors[piece.model]
                source = new_view(source.block, piece.source, source.offset_bytes + piece.source_offset, 0)
            assembly.add(piece.target, piece.target_offset, source)
        return assembly.finish()


cdef list as_views(object pieces):
    """Return None unless these are tensors and ndarrays of numbers, in a list or a tuple."""
    if not isinstance(pieces, (list, tuple)) or not pieces:
        return None
    cdef list views = []
    for piece in pieces:
        if not is_view(piece):
            piece = wrap(piece, True) if cnp.PyArray_CheckExact(piece) else None
            if piece is None:
                return None
        views.append(piece)
    return views


cdef DType joint_dtype(str name, list views, object spec, object casting):
    """Return None if tensors cannot hold it."""
    cdef DType dtype = (<View>views[0]).layout.dtype
    cdef bint plain = spec is None and casting == "same_kind"
    for view in views:
        plain &= (<View>view).layout.dtype is dtype
    if plain:
        return dtype
    given = dict.fromkeys([(<View>view).layout.dtype.descr for view in views])
    if spec is None and len(given) == 2:
        dtype = held_dtype(np.promote_types(*given))  # the same for two, and far quicker
    else:
        dtype = held_dtype(np.result_type(*given) if spec is None else spec)
    if dtype is not None and (spec is not None or casting != "same_kind"):
        for descr in given:
            if not np.can_cast(descr, dtype.descr, casting):
                raise TypeError(f"{name}: cannot cast from {descr} to {dtype.descr} by the rule {casting!r}")
    return dtype


cdef int vote(list views, int axis, int other) noexcept:
    """1 if every piece that has both axes has `axis` outside `other`, 0 if some piece has not, and -1 if none has."""
    cdef int outside = -1
    cdef Layout layout
    for view in views:
        layout = (<View>view).layout
        if layout.shape[axis] != 1 and layout.shape[other] != 1:
            if magnitude(layout.strides[axis]) <= magnitude(layout.strides[other]):
                return 0
            outside = 1
    return outside


cdef void memory_order(list views, int ndim, int* order) noexcept:
    """List the axes from the outermost, as NumPy lays out a join: in C order, unless no piece disagrees."""
    cdef int axis, earlier, place, outside
    for axis in range(ndim):
        place = axis
        for earlier in range(axis - 1, -1, -1):
            outside = vote(views, axis, order[earlier])
            if outside == 0:
                break
            if outside == 1:
                place = earlier
        for earlier in range(axis, place, -1):
            order[earlier] = order[earlier - 1]
        order[place] = axis


cdef bint match_beside(Layout first, Layout other, int axis) noexcept:
    cdef int each
    for each in range(first.ndim if first.ndim == other.ndim else 0):
        if each != axis and first.shape[each] != other.shape[each]:
            return False
    return first.ndim == other.ndim


cdef bint weaves(Layout layout, list views, int axis) noexcept:
    """Say whether each piece gives one element to each of many short rows, as coordinates do to points."""
    if axis != layout.ndim - 1 or layout.strides[axis] != layout.dtype.itemsize or layout.size < MIN_WOVEN:
        return False
    for view in views:
        if (<View>view).layout.shape[axis] != 1 or (<View>view).layout.dtype is not layout.dtype:
            return False
        if (<View>view).block.device != HOST or is_foreign(<View>view):
            return False
    return 2 <= len(views) <= MAX_WOVEN_PIECES and layout.dtype.code <= FLOAT64


cdef View weave(Layout layout, list views):
    """A choice among the pieces by the place in the row. It stays pending, and writes whole lines of memory once."""
    cdef Py_ssize_t number, count = len(views)
    cdef View result = views[count - 1]
    for number in range(count - 2, -1, -1):
        result = combine(WHERE, IS_PLACE[count][number], views[number], result, layout)
    return result


cdef View join(str name, list views, int axis, DType dtype):
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef int order[MAX_DIMS]
    cdef View view, first = <View>views[0]
    cdef int each, ndim = first.layout.ndim
    for each in range(ndim):
        shape[each] = 0 if each == axis else first.layout.shape[each]
    for view in views:
        if not match_beside(first.layout, view.layout, axis):
            raise ValueError(f"{name}: shapes {first.layout.shape_tuple()} and {view.layout.shape_tuple()} "
                             f"must match on every axis but {axis}")
        if view.block.device != first.block.device:
            refuse_mixed(name, first.block.device, view.block.device)
        shape[axis] += view.layout.shape[axis]
    memory_order(views, ndim, order)
    cdef Layout layout = dense_layout(dtype, ndim, shape, order)
    if weaves(layout, views, axis):
        return weave(layout, views)
    cdef Assembly assembly = start_assembly(layout, first.block.device, len(views))
    cdef Py_ssize_t offset = 0
    for view in views:
        assembly.add(get_layout(dtype, ndim, view.layout.shape, layout.strides), offset, view)
        offset += view.layout.shape[axis] * layout.strides[axis]
    return assembly.finish()


cdef View with_new_axis(View view, int axis):
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    cdef Layout layout = view.layout
    cdef int each
    shape[axis], strides[axis] = 1, 0
    for each in range(layout.ndim):
        shape[each + (each >= axis)], strides[each + (each >= axis)] = layout.shape[each], layout.strides[each]
    return new_view(view.block, get_layout(layout.dtype, layout.ndim + 1, shape, strides), view.offset_bytes, 0)


def concatenate(pieces, axis, dtype, casting):
    """Return the pieces joined along an axis, or None if that is for NumPy to do or to refuse."""
    cdef list views = as_views(pieces)
    cdef DType joint = None if views is None else joint_dtype("concatenate", views, dtype, casting)
    if joint is None:
        return None
    if axis is None:
        return join("concatenate", [ravel(view, None) for view in views], 0, joint)
    cdef int ndim = (<View>views[0]).layout.ndim
    return join("concatenate", views, normalize_axis(axis, ndim), joint) if ndim else None


def stack(pieces, axis, dtype, casting):
    """As `concatenate`, along a new axis."""
    cdef list views = as_views(pieces)
    cdef DType joint = None if views is None else joint_dtype("stack", views, dtype, casting)
    if joint is None or (<View>views[0]).layout.ndim == MAX_DIMS:
        return None
    for view in views:
        if not same_shape((<View>view).layout, (<View>views[0]).layout):
            shapes = sorted({(<View>each).layout.shape_tuple() for each in views})
            raise ValueError(f"stack: all tensors must have the same shape, not {shapes}")
    cdef int new = normalize_axis(axis, (<View>views[0]).layout.ndim + 1)
    return join("stack", [with_new_axis(view, new) for view in views], new, joint)
