from cpython.object cimport PyObject
from libc.stdint cimport int8_t, uint64_t

from mshadowpy._graph.layout cimport MAX_DIMS, Layout


cdef enum:
    MAX_AXES = MAX_DIMS + 2
    MAX_MAPS = 64
    MAX_STRIDES = 1024
    NO_STRIDES = 0  # the entry of every scalar

# Which element of an array each point of the pass stands for: start, plus `step` along `axis` for each pass axis.
cdef struct IndexMap:
    int ndim
    bint shifted  # some start is not 0
    PyObject* flat  # the block from which on the innermost index runs over the whole array, as after a ravel
    int8_t axis[MAX_AXES]  # -1: none
    Py_ssize_t step[MAX_AXES]
    Py_ssize_t start[MAX_DIMS]

# How a layout moves along the pass's axes under a map. Accesses share these.
cdef struct Strides:
    int map
    PyObject* layout
    Py_ssize_t itemsize
    Py_ssize_t row, col  # along a tile's axes, once they are arranged
    int access  # as in the key
    Py_ssize_t along[MAX_AXES]

# The points that a pass visits.
cdef struct Domain:
    int count
    uint64_t reduced  # a bit for each axis
    Py_ssize_t extents[MAX_AXES]  # all above 1, outermost first
    int map_count, strides_count
    IndexMap* maps  # the first is the roots'; the one past the last is a draft
    Strides* strides


cdef void start_domain(Domain* domain, Layout layout) noexcept
cdef int add_axis(Domain* domain, Py_ssize_t extent) noexcept
cdef int find_strides(Domain* domain, int map, Layout layout) noexcept
cdef Py_ssize_t start_offset(const IndexMap* map, Layout layout) noexcept
# These return a map's number, or -1 if there is no room for another or no map does it.
cdef int view_map(Domain* domain, const Strides* strides, Py_ssize_t offset, PyObject* block, Layout layout) noexcept
cdef int operand_map(Domain* domain, int map, Layout operand, uint64_t reduced_axes, const int* axes) noexcept
cdef bint covers(const Domain* domain, int map, Layout layout) noexcept
