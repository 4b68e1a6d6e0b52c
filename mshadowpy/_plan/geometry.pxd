from libc.stdint cimport uint64_t

from mshadowpy._plan.domain cimport MAX_AXES, Domain
from mshadowpy._plan.lowering cimport Lowering


cdef enum:
    MIN_TRANSPOSED = 8  # with fewer rows or columns, a strided read beats transposing into scratch

# Some of the domain's axes, outermost first, counted through as one.
cdef struct Group:
    int count
    Py_ssize_t length
    int axes[MAX_AXES]
    Py_ssize_t extents[MAX_AXES]

# A tile is a range of rows by a range of columns, at one position of the outer axes. Vectors run along columns.
cdef struct Geometry:
    Group outer, rows, cols
    int reduced  # 0, ROWS or COLS
    bint split  # tiles reduce pieces, and a second round reduces their results
    bint interleaved  # short rows at neighbouring outer positions share cache lines
    bint transposed  # some access is
    bint woven  # likewise; a tile then has all the rows
    bint large  # the pass moves more than the cache holds


cdef void gather_axes(const Domain* domain, uint64_t chosen, Group* group) noexcept
# Also completes the lowering's key.
cdef void arrange(Lowering lowering, Geometry* geometry) noexcept
