cimport cython

from mshadowpy._runtime.cuda.driver cimport Context


cdef enum:
    DEFAULT_HANDLE = 1  # CU_STREAM_LEGACY. DLPack and the CUDA array interface give it the same number.


@cython.final
@cython.no_gc
cdef class Queue:
    cdef Context context
    cdef void* stream
    cdef void* event  # through which other queues wait for this one

    cdef int follow(self, Queue other) except -1
    cdef int follow_foreign(self, void* stream) except -1
    cdef int lead_foreign(self, void* stream) except -1
    cpdef int synchronize(self) except -1


# Which queues may still be using a piece of memory.
@cython.no_gc
cdef class Usage:
    cdef Queue writer  # every earlier use comes before what is now at its end; None if there has been no use
    cdef list readers  # other queues that have read it since, or None

    cdef int reorder(self, Queue queue, bint to_write) except -1
    cdef int wait(self) except -1


cdef inline int order(Usage usage, Queue queue, bint to_write) except -1:
    """Make what is queued next come after the uses of the memory that it conflicts with."""
    if usage.writer is queue and (usage.readers is None or not to_write):
        return 0
    return usage.reorder(queue, to_write)
