cimport cython

from mshadowpy._graph.block cimport Block
from mshadowpy._runtime.accelerator cimport Accelerator
from mshadowpy._runtime.cuda.driver cimport Context
from mshadowpy._runtime.cuda.pool cimport Lease, Pool, Region
from mshadowpy._runtime.cuda.streams cimport Queue


@cython.final
cdef class Gpu(Accelerator):
    cdef readonly Context context
    cdef readonly Pool pool
    cdef readonly Queue default_queue
    cdef object chosen  # a context variable: None, or the current queue and what it replaced
    cdef bytearray known_loops  # by number: 1 if kernels have a form of it

    cpdef Queue current_queue(self)


cdef inline Region region_of(Block block):
    """For a block on a GPU that has its memory."""
    return (<Lease>block.owner).region
