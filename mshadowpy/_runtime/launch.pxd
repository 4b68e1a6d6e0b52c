cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport Block
from mshadowpy._plan.geometry cimport Geometry
from mshadowpy._plan.lowering cimport Lowering
from mshadowpy._plan.pattern cimport Request
from mshadowpy._runtime.executor cimport Job
from mshadowpy._runtime.program cimport Program


@cython.final
cdef class Launch(Lowering):
    cdef const Request* request  # which has no recipe, and may get one from this pass; or NULL
    cdef Job job
    cdef char** buffers  # for the blocks that it fills, then for the results of pieces
    cdef Py_ssize_t* sizes
    cdef int buffer_count
    cdef char* board
    cdef char* arena
    cdef Py_ssize_t arena_bytes
    cdef unsigned long thread
    cdef PyObject* next_running
    cdef Geometry geometry

    cdef bytes key(self)
    cdef bint run(self) except -1


cdef int running_count  # of the launches that have released the GIL

# Runs a request from its recipe, or returns False: the caller then lowers it.
cdef bint replay(const Request* request, uint64_t evaluation) except -1
cdef Launch take_launch()
cdef list give_launch(Launch launch)  # returns its cuts, or None if it has none
cdef int wait_for(Block block, bint to_write) except -1
