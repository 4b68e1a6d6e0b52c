cimport cython
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint64_t

from mshadowpy._graph.layout cimport Layout, same_layout
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop


cdef extern from "Python.h":
    """
    static inline PyObject *ms_revive(PyObject *object) {
    #if defined(Py_DEBUG) || defined(Py_GIL_DISABLED)
        return PyObject_Init(object, Py_TYPE(object));
    #else
        object->ob_refcnt = 1;
        return object;
    #endif
    }
    """
    object revive "ms_revive"(PyObject* dead)

cdef enum:
    MAX_SPARES = 256
    MAX_COST = 1 << 20  # what a reduction costs: it is never worth repeating


cdef enum State:
    MEMORY  # holds its elements; `data` is NULL until first use
    DISCARDED  # was a temporary that a write consumed
    INDEX  # pending: each element is its own position
    MAP  # pending: a loop over operands that broadcast
    REDUCE  # pending: a loop folded over some axes of one operand
    PRODUCT  # pending: the matrix product of two operands, which BLAS computes and no pass does


# One operand of a pending block. It owns its references, and is a link in the operand's list of readers.
cdef struct Edge:
    PyObject* block  # NULL for a scalar, whose bytes then start at `offset`
    PyObject* layout
    Py_ssize_t offset
    Edge* next_reader
    Edge** link  # the pointer that points to this edge
    PyObject* reader


@cython.final
@cython.no_gc
cdef class Block:
    cdef State state
    cdef int handles  # views through which a program can reach it
    cdef int writers  # writable exports; while there is one, or the memory is another's, no pending block may read it
    cdef int reader_count
    cdef char* data
    cdef Py_ssize_t size_bytes
    cdef PyObject* owner  # keeps `data` alive, where that is not the pool's
    cdef Py_ssize_t row_bytes, pitch_bytes  # of a padded container
    cdef Edge* readers
    cdef Py_ssize_t orphan_place  # 1 + its place among the blocks that only pending graphs keep alive

    # The node, while pending.
    cdef PyObject* layout  # dense
    cdef PyObject* loop  # borrowed
    cdef int edge_count
    cdef int weight, cost  # upper bounds on the nodes and the work behind one element
    cdef bint reduces  # this node or one behind it is a reduction
    cdef bint in_lanes  # a reduction's order; see _ops/order.pxd
    cdef uint64_t reduced_axes  # a bit for each of the operand's
    cdef PyObject* nominal  # a dense layout of the operand, which gives the order of those axes
    cdef Edge edges[MAX_OPERANDS]

    # Notes of the planner and of graph walks.
    cdef uint64_t stamp  # the walk that the next three belong to
    cdef int seen_map, seen_value, visits
    cdef bint wanted  # an evaluation under way is to store it
    cdef bint exempt  # a write is treating it as out of reach
    cdef bint assumed  # explain is treating it as stored
    cdef uint64_t fused_in  # the evaluation that computed it without storing it

    cdef void drop_node(self, State state) noexcept
    cdef void release_handle(self) noexcept
    cdef int ensure_memory(self) except -1


@cython.no_gc
cdef class View:
    cdef Block block
    cdef Layout layout
    cdef Py_ssize_t offset_bytes
    cdef int flags
    cdef unsigned int epoch  # when it was made
    cdef object __weakref__

    cdef void rebind(self, Block block, Layout layout, Py_ssize_t offset) noexcept


cdef enum:
    READ_ONLY = 1
    PADDING_COPY = 2  # read-only, because it stands where NumPy would have given a view
    VALUE = 4  # stands for a NumPy scalar


# Dead objects, kept for reuse. Building `a * b` is mostly the making of a block and a view, and this halves its time.
cdef struct Spares:
    int block_count, view_count
    unsigned int epoch  # counts calls of fused functions
    Py_ssize_t allocated_views
    PyTypeObject* view_type  # the class that programs see
    PyObject* blocks[MAX_SPARES]
    PyObject* views[MAX_SPARES]

cdef Spares spares

cdef View allocate_view()
cdef uint64_t new_stamp() noexcept
cdef list reachable_readers(Block block)
cdef Block orphan_over_budget()


cdef inline bint is_pending(Block block) noexcept:
    return block.state >= INDEX


cdef inline bint is_view(object candidate) noexcept:
    return Py_TYPE(candidate) == spares.view_type or isinstance(candidate, View)


cdef inline Block new_block(Py_ssize_t size_bytes):
    cdef Block block
    if spares.block_count:
        spares.block_count -= 1
        block = <Block>revive(spares.blocks[spares.block_count])
    else:
        block = Block.__new__(Block)
    block.size_bytes = size_bytes
    return block


cdef inline View new_view(Block block, Layout layout, Py_ssize_t offset, int flags):
    cdef View view
    if spares.view_count:
        spares.view_count -= 1
        view = <View>revive(spares.views[spares.view_count])
    else:
        view = allocate_view()
    block.handles += 1
    view.block = block
    view.layout = layout
    view.offset_bytes = offset
    view.flags = flags
    view.epoch = spares.epoch
    return view


cdef inline Py_ssize_t live_views() noexcept:
    return spares.allocated_views - spares.view_count


cdef inline void connect(Block reader, int position, View operand) noexcept:
    cdef Edge* edge = &reader.edges[position]
    cdef PyObject* block = <PyObject*>operand.block
    edge.block = block
    edge.layout = <PyObject*>operand.layout
    Py_INCREF(<object>block)
    Py_INCREF(<object>edge.layout)
    edge.offset = operand.offset_bytes
    edge.reader = <PyObject*>reader
    edge.link = &(<Block>block).readers
    edge.next_reader = (<Block>block).readers
    if edge.next_reader:
        edge.next_reader.link = &edge.next_reader
    (<Block>block).readers = edge
    (<Block>block).reader_count += 1
    # These are all zero in a block that is not pending.
    reader.weight += (<Block>block).weight
    reader.cost = min(reader.cost + (<Block>block).cost, <int>MAX_COST)
    reader.reduces |= (<Block>block).reduces


cdef inline bint is_foreign(View view) noexcept:
    return view.block.writers != 0


cdef inline bint is_whole(View view) noexcept:
    """Say whether this is all of a pending block, as it was built."""
    return is_pending(view.block) and view.offset_bytes == 0 and same_layout(view.layout, <Layout>view.block.layout)


cdef inline char* scalar_bytes(Edge* edge) noexcept:
    return <char*>&edge.offset
