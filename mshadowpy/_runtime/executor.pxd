from cpython.object cimport PyObject

from mshadowpy._plan.domain cimport Strides
from mshadowpy._plan.geometry cimport Geometry
from mshadowpy._plan.lowering cimport Access
from mshadowpy._runtime.program cimport Program
from mshadowpy._runtime.tiling cimport Tiling


# What follows from a program, a geometry and a number of threads.
cdef struct Setup:
    int threads  # 0 until the rest is found
    bint stream
    bint outer_first  # consecutive tiles differ in their outer position, so that packed operands are reused
    Py_ssize_t frame_bytes
    Tiling tiling

# One program, over all the tiles of a pass. The launch owns everything that it points to.
cdef struct Job:
    PyObject* program
    const Geometry* geometry
    const Access* accesses
    const Strides* strides
    int access_count, strides_count
    Setup setup
    # Of a split reduction: the results of its pieces, each laid out as (outer, piece, kept).
    bint finishing  # this job reads them; otherwise it writes them
    Py_ssize_t pieces
    char** partials
    const Py_ssize_t* partial_itemsizes
    char* frames  # the scratch of each worker


cdef Py_ssize_t frame_size(const Job* job) noexcept nogil
cdef void run_tile(void* job, int worker, Py_ssize_t tile, bint is_first) noexcept nogil


cdef inline int partials_of(const Job* job) noexcept nogil:
    """The length of `job.partials`. They are the program's arguments that follow the accesses."""
    return (<Program>job.program).argument_count - job.access_count
