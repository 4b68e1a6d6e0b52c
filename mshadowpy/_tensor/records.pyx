"""Tensors to and from streams, in pieces of a bounded size."""

from mshadowpy._graph.block cimport View, is_pending
from mshadowpy._graph.layout cimport copy_layout
from mshadowpy._graph.nodes cimport forget_fusion
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport empty_view, export, lazy_copy
from mshadowpy._tensor.evaluate cimport store
from mshadowpy._tensor.indexing cimport get_item
from mshadowpy._tensor.placement cimport on_host
from mshadowpy._tensor.write cimport write_value

from mshadowpy._runtime.threads import get_num_threads


def pieces(View source not None, Py_ssize_t max_bytes):
    """Yield read-only ndarrays that hold the elements in C order. A pending tensor is computed piece by piece."""
    cdef Py_ssize_t first, rows, size_bytes = source.layout.size * source.layout.dtype.itemsize
    cdef View part
    if size_bytes <= max(max_bytes, source.layout.dtype.itemsize):
        if is_pending(source.block):
            forget_fusion(source.block)  # the pieces are one use of it, not a reason to store it
            source = lazy_copy(source, copy_layout(source.layout, source.layout.dtype, "C"))
            store(source.block)  # an export would first keep the memory budget, by storing the whole tensor
        yield export(on_host(source), False)
        return
    rows = max_bytes // (size_bytes // source.layout.shape[0])
    for first in range(0, source.layout.shape[0], max(rows, 1)):
        part = get_item(source, (slice(first, first + rows) if rows else first, ...))
        yield from pieces(part, max_bytes)


cdef int save_record(View source, object stream, object index_dtype) except -1:
    from mshadowpy._formats.mshadow import write_record

    in_pieces = is_pending(source.block) or source.block.device != HOST
    write_record(stream, source if in_pieces else export(source, False), index_dtype)
    return 0


cdef View load_record(object stream, View model, int ndim, object index_dtype, bint reversed_shape, object allocate):
    """Read a record of the model's dtype into the new view that `allocate(shape)` returns."""
    from mshadowpy._formats.mshadow import read_record

    made = []

    def destination(shape, dtype):
        made.append(allocate(shape))
        if (<View>made[0]).block.device != HOST:
            made.append(empty_view(copy_layout((<View>made[0]).layout, model.layout.dtype, "C")))
        return export(made[len(made) - 1], True)

    read_record(stream, model.layout.dtype.descr, ndim, index_dtype, reversed_shape, destination, get_num_threads())
    if len(made) > 1:
        write_value(made[0], made[1], False)
    return made[0]
