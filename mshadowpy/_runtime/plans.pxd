cimport cython
from libc.stdint cimport int64_t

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
    cdef int64_t warm_since_ns  # when it was half way to being hot
    cdef list compiled  # gets its programs, once it has been handed to the background

    cdef void warm(self, int64_t start_ns) noexcept  # after a run that began then
    cdef bint promote(self, double points) except -1  # before a run; returns whether Python code ran


cdef bint is_compiling() noexcept  # in the background, which takes a core
cdef Plan find_plan(const Code* codes, int count)  # runs no Python code; None if there is none yet
cdef int make_plan(bytes key, double points) except -1
cdef int keep_kernels(bytes key, object kernels) except -1  # under a key that no pass on the CPU has
