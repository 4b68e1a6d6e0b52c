cimport cython

from mshadowpy._plan.codes cimport Code
from mshadowpy._runtime.program cimport Program


@cython.final
cdef class Plan:
    cdef bytes key
    cdef object described  # the pass, until it is settled
    cdef Program program
    cdef Program finish  # of a split reduction
    cdef tuple partial_itemsizes
    cdef object kernels  # in the place of all the above, for a pass on an accelerator
    cdef bint settled  # it will not be compiled, or has been
    cdef bint used  # since the cache last looked for a plan to drop
    cdef bint dropped  # from the cache, so its recipes are void
    cdef double heat_ns, bulk

    cdef bint is_hot(self, double work_ns) noexcept
    cdef void warm(self, double taken_ns) noexcept
    cdef int build(self, bint fuse) except -1


cdef Plan find_plan(const Code* codes, int count)  # runs no Python code; None if there is none yet
cdef int make_plan(bytes key, double points) except -1
cdef int keep_kernels(bytes key, object kernels) except -1  # under a key that no pass on the CPU has
