from mshadowpy._plan.lowering cimport Lowering
from mshadowpy._storage.memory cimport Device


cdef class Accelerator(Device):
    # Queues the pass and gives the blocks that it fills their memory. Returns False if Python code had to run first,
    # as for a compilation: the caller then lowers the pass again.
    cdef bint run(self, Lowering lowering) except -1
