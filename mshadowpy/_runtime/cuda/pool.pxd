cimport cython

from mshadowpy._runtime.cuda.driver cimport Context
from mshadowpy._runtime.cuda.streams cimport Queue, Usage
from mshadowpy._storage.memory cimport Allocation


# One of the driver's allocations, or another library's. It outlives its leases, and carries their order to the next.
@cython.final
@cython.no_gc
cdef class Region(Usage):
    cdef char* data
    cdef Py_ssize_t size_bytes
    cdef int size_class
    cdef Queue borrower  # another library may be using it on this queue,
    cdef bint lent  # or on any stream
    cdef Region following  # in its list of idle regions


@cython.final
@cython.no_gc
cdef class Pool:
    cdef Context context
    cdef str name
    cdef bint pinned
    cdef list idle  # by size class, the first region or None
    cdef Py_ssize_t max_cached_bytes
    cdef readonly Py_ssize_t used_bytes, cached_bytes

    # Keeps the GIL and runs no Python code unless it fails. It prefers memory that `queue` was the last to use.
    cdef Lease take(self, Py_ssize_t size_bytes, Queue queue)
    cpdef int empty(self) except -1


@cython.final
@cython.no_gc
cdef class Lease(Allocation):
    cdef Region region
    cdef Pool pool  # None for another library's memory
    cdef Py_ssize_t size_bytes
    cdef object keeper  # keeps that alive


cdef Lease foreign_lease(char* data, object keeper, Queue queue)  # of memory that is ready for use on `queue`
