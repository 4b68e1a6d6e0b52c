from mshadowpy._graph.block cimport Block
from mshadowpy._plan.domain cimport Strides
from mshadowpy._plan.grid cimport Grid
from mshadowpy._plan.lowering cimport Lowering
from mshadowpy._runtime.plans cimport Plan
from mshadowpy._storage.memory cimport HOST, Allocation, Device


# A place is where a tensor's memory is: a device's number, or this.
cdef enum:
    PINNED = -1  # on the host, and locked in memory, so that a GPU can copy it directly


cdef class Accelerator(Device):
    # Arranges the grid and returns its plan; or None if Python code had to run first, as for a compilation. The caller
    # then lowers the pass again.
    cdef Plan prepare(self, Lowering lowering, Grid* grid)
    # Queues the pass on the lowering's accesses, and gives the blocks that it fills their memory.
    cdef int run(self, Lowering lowering, Plan plan, const Grid* grid, const Strides* strides) except -1
    # Copies bytes to this device, or from it to the host, and waits for that.
    cdef int copy(self, Block target, char* place, Block source, const char* data, Py_ssize_t size_bytes) except -1
    cdef Allocation allocate_pinned(self, Py_ssize_t size_bytes)


cdef int find_place(object device) except -2  # from a name, starting the device if need be
cdef int pin(Block block) except -1  # gives a new block pinned memory


cdef inline int place_of(Block block) noexcept:
    if block.device == HOST and block.owner and isinstance(<object>block.owner, Allocation):
        return PINNED
    return block.device
