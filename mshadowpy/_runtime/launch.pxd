cimport cython

from mshadowpy._graph.block cimport Block
from mshadowpy._plan.geometry cimport Geometry
from mshadowpy._plan.lowering cimport Lowering
from mshadowpy._runtime.executor cimport Job
from mshadowpy._runtime.program cimport Program


@cython.final
cdef class Launch(Lowering):
    cdef Geometry geometry
    cdef Job job
    cdef char** buffers  # for the blocks that it fills, then for the results of pieces
    cdef Py_ssize_t* sizes
    cdef int buffer_count
    cdef char* arena
    cdef Py_ssize_t arena_bytes
    cdef unsigned long thread

    cdef bytes key(self)
    cdef bint run(self) except -1


cdef list running  # the launches that have released the GIL

cdef Launch take_launch()
cdef list give_launch(Launch launch)  # returns its cuts, or None if it has none
cdef int wait_for(Block block, bint to_write) except -1
