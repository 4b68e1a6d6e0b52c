"""New tensors that are made of pieces, each a view of another tensor.

The pieces that are in the host's memory, and have the result's dtype, are copied together in one sweep. Any other is
assigned to its place, so a large pending piece is computed straight into it.
"""

import operator

import numpy as np

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from mshadowpy._graph.block cimport View, is_pending, new_view
from mshadowpy._graph.layout cimport Layout, same_layout
from mshadowpy._runtime.arrays cimport call_quietly
from mshadowpy._runtime.boxes cimport Box, copy_boxes, describe_box
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport cast_view, empty_view, transfer, wrap
from mshadowpy._tensor.evaluate cimport keep_budget, readable
from mshadowpy._tensor.write cimport write_value

cdef enum:
    # A block of this size is still in the cache when it is copied. Chosen with `python -m bench.features`.
    STORED_FIRST_BYTES = 1 << 16


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Assembly:
    def __dealloc__(self):
        PyMem_Free(self.boxes)

    cdef int add(self, Layout place, Py_ssize_t offset, View source) except -1:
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
