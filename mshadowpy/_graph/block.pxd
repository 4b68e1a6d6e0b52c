cimport cython
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.layout cimport Layout, same_layout
from mshadowpy._ops.dtypes cimport FLOAT32, FLOAT64, MAX_ITEMSIZE
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop
from mshadowpy._storage.memory cimport Allocation


# Building `a * b` is mostly the making of a block and a view. So the functions at the end of this file reuse dead ones,
# and work on bare pointers: Cython's care for references would double their time.
cdef extern from "Python.h":
    """
    #if defined(Py_DEBUG) || defined(Py_GIL_DISABLED)
    #define ms_revive(object) PyObject_Init((object), Py_TYPE(object))
    #define ms_drop_last(object) (Py_DecRef(object), 0)
    #else
    #define ms_revive(object) ((object)->ob_refcnt = 1)
    #define ms_drop_last(object) (--(object)->ob_refcnt == 0)
    #endif
    #define ms_own(object) (object)
    #define ms_set_fields(view, new_block, new_layout) \
        ((view)->block = (void *)(new_block), (view)->layout = (void *)(new_layout))
    """
    void revive "ms_revive"(PyObject* dead)
    bint drop_last_reference "ms_drop_last"(PyObject* held)  # if it says so, the caller destroys the object
    object own "ms_own"(PyObject* reference)  # hands it to Cython
    void hold "Py_INCREF"(PyObject* held)
    void let_go "Py_DECREF"(PyObject* held)
    PyTypeObject* type_of "Py_TYPE"(PyObject* any)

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
    cdef int device  # where its memory is or will be; see _storage/memory.pxd
    cdef int weight, cost  # of a node: upper bounds on the nodes and the work behind one element
    cdef bint reduces  # this node or one behind it is a reduction
    cdef int writers  # writable exports; while there is one, or the memory is another's, no pending block may read it
    cdef int handles  # views through which a program can reach it
    cdef int reader_count
    cdef Edge* readers
    cdef char* data
    cdef Py_ssize_t size_bytes
    cdef PyObject* owner  # keeps `data` alive, where that is not the pool's
    cdef Py_ssize_t orphan_place  # 1 + its place among the blocks that only pending graphs keep alive
    cdef Py_ssize_t row_bytes, pitch_bytes  # of a padded container

    # The node, while pending.
    cdef PyObject* layout  # dense
    cdef PyObject* nominal  # a dense layout of a reduction's operand, which gives the order of its axes
    cdef PyObject* loop  # borrowed
    cdef int edge_count
    cdef bint in_lanes  # a reduction's order; see _ops/order.pxd
    cdef uint64_t reduced_axes  # a bit for each of the operand's
    cdef Edge edges[MAX_OPERANDS]

    # Notes of the planner and of graph walks.
    cdef uint64_t stamp  # the walk that the next three belong to
    cdef int seen_map, seen_value, visits
    cdef bint wanted  # an evaluation under way is to store it
    cdef bint exempt  # a write is treating it as out of reach
    cdef bint assumed  # explain is treating it as stored
    cdef uint64_t fused_in  # the evaluation that computed it without storing it
    cdef int spent  # the cost of all the times that that evaluation has done so

    cdef void drop_node(self, State state) noexcept
    cdef void release_handle(self) noexcept
    cdef int ensure_memory(self) except -1
    cdef void adopt(self, Allocation allocation) noexcept


@cython.no_gc
cdef class View:
    cdef Block block
    cdef Layout layout
    cdef Py_ssize_t offset_bytes
    cdef int flags
    cdef unsigned int epoch  # when it was made
    cdef object __weakref__

    cdef void rebind(self, Block block, Layout layout, Py_ssize_t offset) noexcept


cdef extern from *:
    void set_fields "ms_set_fields"(View view, PyObject* block, PyObject* layout)  # with no change to any count

cdef enum:
    READ_ONLY = 1
    PADDING_COPY = 2  # read-only, because it stands where NumPy would have given a view
    VALUE = 4  # stands for a NumPy scalar


# Dead objects, kept for reuse.
cdef struct Spares:
    int block_count, view_count
    unsigned int epoch  # counts the outermost calls of fused functions
    Py_ssize_t allocated_views
    Py_ssize_t old_deaths  # of views from an earlier epoch
    PyTypeObject* view_type  # the class that programs see
    PyObject* blocks[MAX_SPARES]
    PyObject* views[MAX_SPARES]

cdef Spares spares

cdef int add_spares() except -1  # so that there is a block and a view
cdef uint64_t new_stamp() noexcept
cdef list reachable_readers(Block block)
cdef Block orphan_over_budget()


cdef inline bint is_pending(Block block) noexcept:
    return block.state >= INDEX


cdef inline bint is_view(object candidate) noexcept:
    return points_to_view(<PyObject*>candidate)


cdef inline bint points_to_view(PyObject* candidate) noexcept:
    cdef PyTypeObject* kind = type_of(candidate)
    if kind == spares.view_type:
        return True
    return kind != <PyTypeObject*>float and kind != <PyTypeObject*>int and isinstance(<object>candidate, View)


cdef inline PyObject* take_block(Py_ssize_t size_bytes) except NULL:
    if spares.block_count == 0:
        add_spares()
    spares.block_count -= 1
    cdef PyObject* block = spares.blocks[spares.block_count]
    revive(block)
    (<Block>block).size_bytes = size_bytes
    return block


cdef inline PyObject* take_view(PyObject* block, PyObject* layout, Py_ssize_t offset, int flags) except NULL:
    if spares.view_count == 0:
        add_spares()
    spares.view_count -= 1
    cdef PyObject* view = spares.views[spares.view_count]
    revive(view)
    hold(block)
    hold(layout)
    (<Block>block).handles += 1
    set_fields(<View>view, block, layout)
    (<View>view).offset_bytes = offset
    (<View>view).flags = flags
    (<View>view).epoch = spares.epoch
    return view


cdef inline Block new_block(Py_ssize_t size_bytes):
    return <Block>own(take_block(size_bytes))


cdef inline View new_view(Block block, Layout layout, Py_ssize_t offset, int flags):
    return <View>own(take_view(<PyObject*>block, <PyObject*>layout, offset, flags))


cdef inline Py_ssize_t view_balance() noexcept:
    """A count that, over any time, rises by at least the number of views that were made then and are still alive."""
    return spares.allocated_views - spares.view_count + spares.old_deaths


cdef inline void connect(PyObject* reader, int position, PyObject* operand) noexcept:
    """Make a view one of a block's operands."""
    cdef Edge* edge = &(<Block>reader).edges[position]
    cdef PyObject* block = <PyObject*>(<View>operand).block
    cdef PyObject* layout = <PyObject*>(<View>operand).layout
    cdef Edge* following = (<Block>block).readers
    # These three are zero in a block that is not pending.
    cdef int weight = (<Block>reader).weight + (<Block>block).weight, cost = (<Block>reader).cost + (<Block>block).cost
    cdef bint reduces = (<Block>reader).reduces | (<Block>block).reduces
    edge[0] = Edge(block, layout, (<View>operand).offset_bytes, following, &(<Block>block).readers, reader)
    (<Block>reader).weight = weight
    (<Block>reader).cost = min(cost, <int>MAX_COST)
    (<Block>reader).reduces = reduces
    (<Block>block).readers = edge
    (<Block>block).reader_count += 1
    hold(block)
    hold(layout)
    if following:
        following.link = &edge.next_reader


cdef inline bint is_foreign(View view) noexcept:
    return view.block.writers != 0


cdef inline bint is_whole(View view) noexcept:
    """Say whether this is all of a pending block, as it was built."""
    return is_pending(view.block) and view.offset_bytes == 0 and same_layout(view.layout, <Layout>view.block.layout)


cdef inline char* scalar_bytes(Edge* edge) noexcept:
    return <char*>&edge.offset


cdef inline void copy_scalar(char* place, Edge* edge, int code) noexcept:
    """Read no more than was just written, or the processor would wait for that write to finish."""
    if code == FLOAT32:
        memcpy(place, scalar_bytes(edge), 4)
    elif code == FLOAT64:
        memcpy(place, scalar_bytes(edge), 8)
    else:
        memcpy(place, scalar_bytes(edge), MAX_ITEMSIZE)
