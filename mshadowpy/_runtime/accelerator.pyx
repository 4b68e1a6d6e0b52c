"""What a launch needs of a device other than the CPU."""

from mshadowpy._plan.lowering cimport Lowering
from mshadowpy._storage.memory cimport Device


cdef class Accelerator(Device):
    """A device that runs passes."""

    cdef bint run(self, Lowering lowering) except -1:
        raise NotImplementedError
