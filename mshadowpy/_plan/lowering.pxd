from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport uint8_t, uint64_t

from mshadowpy._graph.block cimport Block, Edge, View
from mshadowpy._graph.form cimport MAX_COST
from mshadowpy._graph.layout cimport Layout
from mshadowpy._plan.codes cimport Code
from mshadowpy._plan.domain cimport Domain


cdef enum:
    MAX_VALUES = 4096
    # A later pass of the same evaluation computes a large block again, until it has spent what storing it costs.
    STORING_COST = 32
    LARGE_BLOCK_BYTES = 1 << 18

cdef enum Role:
    CONSTANT  # a scalar, or an index, whose `data` counts bytes from the first element
    READ
    GATHER  # an address, from which a gather may read anywhere in the block
    # The rest write.
    FILL  # stores a pending block, so `data` is only an offset until the block has memory
    WRITE  # stores into a view

cdef struct Access:
    char* data
    PyObject* block  # borrowed
    Role role
    int strides  # an entry of the domain's
    int value

# An operand that an access reads. Operands that are the same elements share one access.
cdef struct Source:
    Edge* edge
    int access


# Everything in it is borrowed from the graph, so it is void as soon as any Python code has run.
cdef class Lowering:
    cdef Domain domain
    cdef Code* codes  # the first is the header, so a value's number is never 0
    cdef uint8_t* dtypes  # of each value
    cdef uint8_t* after_fold  # of each value: it depends on a reduction
    cdef Access* accesses
    cdef Source* sources
    cdef char* scalars
    cdef PyObject** visited  # the pending blocks that the pass computes
    cdef int value_count, access_count, source_count, scalar_bytes, visited_count, fill_count, write_count
    cdef int device
    cdef bint in_lanes
    cdef bint phased  # a tile must hold all of the reduced axes
    cdef list cuts  # blocks that must be stored first; if there are any, the rest is of no use

    cdef bint dry  # allocate nothing
    cdef uint64_t stamp, evaluation
    cdef double points  # how many times the value being visited is computed
    cdef bint in_fold
    cdef PyObject* expanded  # the outermost block on the path that is read through a broadcast

    cdef void begin(self, Layout layout, uint64_t evaluation, bint dry) noexcept
    cdef bint has_room(self) noexcept
    cdef int add_root(self, Block block) except -1
    cdef int add_write(self, View target, Block node) except -1
    cdef int finish(self) except -1
    cdef bint fills(self, list blocks) noexcept
    cdef void mark_fused(self) noexcept


cdef void* reserve(size_t size_bytes) except NULL  # for PyMem_Free


cdef inline bint computed_before(Block block, uint64_t evaluation) noexcept:
    """Say whether a pending block is to be stored, since an earlier pass has had to compute it too."""
    if not block.fused_in or block.cost == 0:
        return False
    return block.fused_in != evaluation or block.size_bytes < LARGE_BLOCK_BYTES or block.spent > STORING_COST


cdef inline void mark_computed(Block block, uint64_t evaluation) noexcept:
    """Note that a pass has computed a block without storing it."""
    block.spent = min((block.spent if block.fused_in == evaluation else 0) + block.cost, <int>MAX_COST)
    block.fused_in = evaluation


cdef inline bint outlives_pass(Block block, int visits) noexcept:
    return block.handles or visits < block.reader_count


cdef inline void hold_blocks(Lowering lowering, bint hold) noexcept:
    """Keep the blocks of the accesses alive while the pass runs, or let them go."""
    cdef int position
    for position in range(lowering.access_count):
        if hold:
            Py_XINCREF(lowering.accesses[position].block)
        else:
            Py_XDECREF(lowering.accesses[position].block)
