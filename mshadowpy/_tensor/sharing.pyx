"""Shares a GPU's memory with other libraries, in the order of their streams and ours.

The ndarrays here only carry addresses to and from NumPy's DLPack code. They never leave, since reading one would crash.
"""

import weakref

import numpy as np

cimport numpy as cnp

from mshadowpy._graph.block cimport READ_ONLY, Block, View, new_block, new_view
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, dense_layout, get_layout, parse_shape
from mshadowpy._ops.dtypes cimport BFLOAT16, DType, to_dtype
from mshadowpy._runtime.cuda.gpu cimport Gpu, region_of
from mshadowpy._runtime.cuda.pool cimport Region, foreign_lease
from mshadowpy._runtime.cuda.streams cimport DEFAULT_HANDLE, Queue, order
from mshadowpy._storage.memory cimport device_at
from mshadowpy._tensor.convert cimport array_layout, empty_view, show
from mshadowpy._tensor.evaluate cimport exclusive, resident

from mshadowpy._runtime.cuda.driver import ordinal_of
from mshadowpy._runtime.cuda.gpu import open_gpu

cnp.import_array()

cdef enum:
    NO_ORDER = -1  # DLPack's stream for a consumer that sees to the order itself

cdef dict described = {}  # by the address of a tensor whose interface was read: an export of each block it has had


cdef object checked_stream(object stream, int lowest):
    """Both protocols number the default stream 1 and a thread's own 2, and forbid 0, which could mean either."""
    if not isinstance(stream, int):
        raise TypeError(f"a CUDA stream must be given as an int, not {type(stream).__name__}")
    if stream == 0 or stream < lowest:
        raise ValueError(f"{stream} names no CUDA stream; the default stream is 1")
    return stream


cdef cnp.ndarray lend(View view, bint to_write, object stream):
    """Export a view, for use on `stream`."""
    cdef Gpu gpu = <Gpu>device_at(view.block.device)
    cdef cnp.ndarray array = show(view, exclusive(view) if to_write else resident(view), to_write)
    cdef Region region = region_of(view.block)
    cdef Queue queue = gpu.default_queue if stream == DEFAULT_HANDLE else gpu.current_queue()
    if stream == queue.handle and region.borrower in (None, queue):
        region.borrower = queue
    else:
        region.lent = True
    if stream != NO_ORDER:
        order(region, queue, to_write)
        queue.lead_foreign(<void*><size_t>stream)
    return array


def to_capsule(View view not None, bint to_write, stream, dict options):
    """Return a DLPack capsule that still names the host, and uint16 for bfloat16."""
    array = lend(view, to_write, <int>DEFAULT_HANDLE if stream is None else checked_stream(stream, NO_ORDER))
    return (array.view(np.uint16) if view.layout.dtype.code == BFLOAT16 else array).__dlpack__(**options)


def to_interface(View view not None):
    """Return `__cuda_array_interface__`. Its consumer keeps the tensor object alive, and so that keeps the export."""
    cdef cnp.ndarray array = lend(view, not view.flags, <int>DEFAULT_HANDLE)
    region_of(view.block).lent = True  # once it has waited for that stream, a consumer may use any other
    if id(view) not in described:
        described[id(view)] = {}
        weakref.finalize(view, described.pop, id(view)).atexit = False
    described[id(view)].setdefault((view.block, view.flags), array)
    return {
        "version": 3,
        "shape": view.shape,
        "typestr": view.dtype.str,
        "data": (<size_t>array.data if view.layout.size else 0, view.flags != 0),
        "strides": None if view.layout.c_contiguous else view.strides,
        "stream": <int>DEFAULT_HANDLE,  # which also suits the consumers that never look here
    }


cdef View borrow(Gpu gpu, Queue queue, char* data, Layout layout, object keeper, bint is_writable):
    if layout.size == 0:
        return empty_view(dense_layout(layout.dtype, layout.ndim, layout.shape, NULL), gpu.number)
    cdef Block block = new_block(layout.high - layout.low)
    block.device = gpu.number
    block.adopt(foreign_lease(data + layout.low, keeper, queue))
    block.writers = 1
    return new_view(block, layout, -layout.low, 0 if is_writable else READ_ONLY)


def consumer_stream(ordinal):
    """Return the stream that a DLPack producer on this GPU is to make its array ready on."""
    return open_gpu(ordinal).current_queue().handle


def from_producer(producer, ordinal):
    """Return a tensor on the memory of a DLPack producer that was given `consumer_stream`, and poses as the host."""
    cdef Gpu gpu = open_gpu(ordinal)
    cdef cnp.ndarray array = np.from_dlpack(producer)
    if producer.is_bfloat16:
        from ml_dtypes import bfloat16

        array = array.view(bfloat16)
    return borrow(gpu, gpu.current_queue(), array.data, array_layout(array), array, cnp.PyArray_ISWRITEABLE(array))


def from_interface(owner, interface):
    """Return a tensor on the memory that an object's `__cuda_array_interface__` describes."""
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t strides[MAX_DIMS]
    descr = np.dtype(interface["typestr"])
    if interface.get("mask") is not None or not descr.isnative:
        raise TypeError("a tensor cannot hold a CUDA array that is masked or not in native byte order")
    cdef DType dtype = to_dtype(descr)
    cdef int axis, ndim = parse_shape(tuple(interface["shape"]), shape)
    cdef Layout layout = dense_layout(dtype, ndim, shape, NULL)
    given = interface.get("strides")
    if given is not None:
        if len(given) != ndim:
            raise ValueError(f"a CUDA array of shape {layout.shape_tuple()} cannot have strides {tuple(given)}")
        for axis in range(ndim):
            strides[axis] = tuple(given)[axis]
        layout = get_layout(dtype, ndim, shape, strides)
    address, is_read_only = interface["data"]
    cdef Gpu gpu = open_gpu(ordinal_of(address) if layout.size else 0)
    # A producer that names no stream may be older than the rule, and those work on the default stream.
    stream = interface.get("stream")
    cdef Queue queue = gpu.current_queue()
    queue.follow_foreign(<void*><size_t>(<int>DEFAULT_HANDLE if stream is None else checked_stream(stream, 1)))
    return borrow(gpu, queue, <char*><size_t>address, layout, owner, not is_read_only)
