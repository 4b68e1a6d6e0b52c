from mshadowpy._plan.codes cimport Code
from mshadowpy._plan.domain cimport MAX_AXES
from mshadowpy._plan.lowering cimport MAX_VALUES, Lowering


# What a unit of work is, and who does it.
cpdef enum Schedule:
    ELEMENTS  # an element, or a vector of them along the last axis; a thread does a few
    TILES  # a square on the last two axes, which a block transposes in shared memory
    IN_LANES  # a reduction in lanes, or a piece of one; 16 to 1024 threads share it
    IN_CHAINS  # a reduction in chains, or a piece of one; a thread does it

# A kernel takes one array of 64-bit words, and has a list of what they are. Kept axes are numbered first.
cpdef enum Word:
    ADDRESS  # of an access
    SCALAR  # an access, and which word of its value
    STRIDE  # an access and an axis; in bytes
    EXTENT  # of an axis
    COUNT  # of the units along an axis. The axis past the last stands for all the kept ones together.
    MAGIC  # with which to multiply, and SHIFT by which to shift, to divide by that count
    SHIFT
    UNITS  # in the launch
    KEPT
    LENGTH
    PIECES
    TERMS  # the results of the round before
    RESULTS

cpdef enum:
    TILE_SIDE = 32
    PARTIAL_BYTES = 16  # the room for one result of a piece

cdef enum:
    VECTOR_BYTES = 16
    MAX_WORDS = 4095  # CUDA allows 32,764 bytes
    MAX_KEY = 3 * MAX_VALUES + 3

cdef struct Grid:
    Schedule schedule
    int kept_rank, rank
    int axes[MAX_AXES]  # the domain's, whose strides they have
    Py_ssize_t extents[MAX_AXES]
    Py_ssize_t counts[MAX_AXES + 1]
    Py_ssize_t units  # over the kept axes
    Py_ssize_t length  # of the reduced axes
    Py_ssize_t piece  # the length that a round turns into one result
    int rounds, fold_count
    int vector
    bint flat  # vectors run on over the ends of rows
    bint wide  # some index or offset needs 64 bits


cdef int arrange_grid(Lowering lowering, Grid* grid, Code* key) noexcept  # returns the length of the key
