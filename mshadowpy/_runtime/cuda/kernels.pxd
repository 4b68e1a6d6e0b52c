cimport cython

from mshadowpy._plan.domain cimport Strides
from mshadowpy._plan.grid cimport Grid
from mshadowpy._plan.lowering cimport Access
from mshadowpy._runtime.cuda.driver cimport Context
from mshadowpy._runtime.cuda.streams cimport Queue


# What the launches of one pass have in common.
cdef struct Work:
    const Access* accesses
    const Strides* strides
    const Grid* grid

# What differs between the launches of a split reduction.
cdef struct Round:
    Py_ssize_t length  # of the reduced axes, or of the last round's results
    Py_ssize_t pieces  # how many results it leaves for each kept element; 1 in the last round
    char* terms
    char* results

cdef struct Parameter:
    int word  # a Word
    int first, second


@cython.final
@cython.no_gc
cdef class Kernel:
    cdef Context context
    cdef void* module
    cdef void* function
    cdef Parameter* parameters
    cdef int parameter_count, threads, units_per_block

    cdef int launch(self, const Work* work, const Round* stage, Queue queue) except -1
