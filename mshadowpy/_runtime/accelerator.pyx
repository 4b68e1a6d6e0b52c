"""What the engine needs of a device other than the CPU, and the way from a device's name to it."""

from mshadowpy._graph.block cimport Block
from mshadowpy._plan.lowering cimport Lowering
from mshadowpy._storage.memory cimport HOST, Allocation, Device, device_at

from mshadowpy._storage.device import CPU, CPU_PINNED, gpu_ordinal

cdef dict places = {CPU: HOST, CPU_PINNED: PINNED}


cdef class Accelerator(Device):
    """A device that runs passes."""

    cdef Plan prepare(self, Lowering lowering, Grid* grid):
        raise NotImplementedError

    cdef int run(self, Lowering lowering, Plan plan, const Grid* grid, const Strides* strides) except -1:
        raise NotImplementedError

    cdef int copy(self, Block target, char* place, Block source, const char* data, Py_ssize_t size_bytes) except -1:
        raise NotImplementedError

    cdef Allocation allocate_pinned(self, Py_ssize_t size_bytes):
        raise NotImplementedError


cdef int find_place(object device) except -2:
    place = places.get(device) if isinstance(device, str) else None
    if place is None:
        ordinal = gpu_ordinal(device)
        from mshadowpy._runtime.cuda.gpu import open_gpu

        place = places[device] = open_gpu(ordinal).number
    return place


cdef int pin(Block block) except -1:
    """Any GPU's driver context can pin memory for all, so this takes one that is open already if there is one."""
    cdef int number = max(places.values()) or find_place("cuda")
    block.adopt((<Accelerator>device_at(number)).allocate_pinned(block.size_bytes))
    return 0
