cimport cython
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.form cimport INDEX, MEMORY, Form, State
from mshadowpy._graph.layout cimport Layout, same_layout
from mshadowpy._ops.dtypes cimport FLOAT32, FLOAT64, MAX_ITEMSIZE
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop
from mshadowpy._storage.memory cimport HOST, Allocation


# Building `a * b` is mostly the making of a block and a view. So the functions at the end of this file reuse dead ones,
# and work on bare pointers: Cython's care for references would double their time.
cdef extern from "Python.h":
    """
    #if defined(Py_DEBUG) || defined(Py_GIL_DISABLED)
    #define ms_revive(object) PyObject_Init((object), Py_TYPE(object))
    #define ms_drop_last(object) (Py_DecRef(object), 0)
    #define ms_drop_other(object) Py_DecRef(object)
    #define ms_hold(object) Py_IncRef(object)
    #else
    #define ms_revive(object) ((object)->ob_refcnt = 1)
    #define ms_drop_last(object) (--(object)->ob_refcnt == 0)
    #define ms_drop_other(object) (--(object)->ob_refcnt)
    #define ms_hold(object) (++(object)->ob_refcnt)
    #endif
    #define ms_own(object) (object)
    #define ms_set_fields(view, new_block, new_layout) \
        ((view)->block = (void *)(new_block), (view)->layout = (void *)(new_layout))
    """
    void revive "ms_revive"(PyObject* dead)
    bint drop_last_reference "ms_drop_last"(PyObject* held)  # if it says so, the caller destroys the object
    void drop_other_reference "ms_drop_other"(PyObject* held)  # which is known not to be the last
    object own "ms_own"(PyObject* reference)  # hands it to Cython
    void hold "ms_hold"(PyObject* held)  # one of our own objects, none of which is immortal
    void let_go "Py_DECREF"(PyObject* held)
    PyTypeObject* type_of "Py_TYPE"(PyObject* any)

cdef enum:
    MAX_SPARES = 256
    MAX_ORPHAN_BYTES = 1 << 26  # what only pending graphs may keep alive, in the whole process

# One operand of a pending block. It owns its block, and is a link in that block's list of readers.
cdef struct Edge:
    PyObject* block  # NULL for a scalar, whose bytes then start at `offset` and may cover the fields after it
    PyObject* layout  # borrowed from the reader's form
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
    cdef int edge_count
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
    cdef PyObject* form
    cdef PyObject* layout  # borrowed from the form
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
    Py_ssize_t block_count, view_count
    unsigned int epoch  # counts the outermost calls of fused functions
    Py_ssize_t allocated_views
    Py_ssize_t old_deaths  # of views from an earlier epoch
    PyTypeObject* view_type  # the class that programs see
    PyObject* blocks[MAX_SPARES]
    PyObject* views[MAX_SPARES]

cdef Spares spares
cdef Py_ssize_t orphan_bytes

cdef int add_spares() except -1  # so that there is a block and a view
cdef void destroy_block(PyObject* block) noexcept
cdef void destroy_any_view(PyObject* view) noexcept
cdef uint64_t new_stamp() noexcept
cdef list reachable_readers(Block block)
cdef Block orphan_over_budget()


cdef inline bint is_pending(Block block) noexcept:
    return block.state >= INDEX


cdef inline bint is_view(object candidate) noexcept:
    return points_to_view(<PyObject*>candidate)


cdef inline bint derives_from_view(PyTypeObject* kind) noexcept:
    while kind and kind != spares.view_type:  # a class with fields is on the chain of every subclass's first bases
        kind = kind.tp_base
    return kind != NULL


cdef inline bint points_to_view(PyObject* candidate) noexcept:
    cdef PyTypeObject* kind = type_of(candidate)
    if kind == spares.view_type:
        return True
    return kind != <PyTypeObject*>float and kind != <PyTypeObject*>int and derives_from_view(kind)


cdef inline bint is_array(PyObject* candidate) noexcept:
    """Say whether this is a tensor that stands for an ndarray, and not for a scalar."""
    return points_to_view(candidate) and not (<View>candidate).flags & VALUE


cdef inline void add_to(int* field, int change) noexcept:
    """For `+=` on a field, Cython would take a reference to its object."""
    field[0] += change


cdef inline PyObject* pop_block() noexcept:
    """There must be a spare one. The caller sets the fields that describe its node."""
    cdef Py_ssize_t count = spares.block_count - 1
    cdef PyObject* block = spares.blocks[count]
    spares.block_count = count
    revive(block)
    return block


cdef inline PyObject* pop_view(PyObject* block, PyObject* layout, Py_ssize_t offset, int flags) noexcept:
    """There must be a spare one. It takes over a reference to the block."""
    cdef Py_ssize_t count = spares.view_count - 1
    cdef PyObject* view = spares.views[count]
    spares.view_count = count
    (<View>view).epoch = spares.epoch
    revive(view)
    hold(layout)
    add_to(&(<Block>block).handles, 1)
    set_fields(<View>view, block, layout)
    (<View>view).offset_bytes = offset
    (<View>view).flags = flags
    return view


cdef inline Block new_block(Py_ssize_t size_bytes):
    if spares.block_count == 0:
        add_spares()
    cdef PyObject* block = pop_block()
    (<Block>block).state, (<Block>block).device, (<Block>block).size_bytes = MEMORY, HOST, size_bytes
    (<Block>block).weight = (<Block>block).cost = (<Block>block).reduces = (<Block>block).edge_count = 0
    (<Block>block).form = (<Block>block).layout = NULL
    return <Block>own(block)


cdef inline View new_view(Block block, Layout layout, Py_ssize_t offset, int flags):
    if spares.view_count == 0:
        add_spares()
    hold(<PyObject*>block)
    return <View>own(pop_view(<PyObject*>block, <PyObject*>layout, offset, flags))


cdef inline Py_ssize_t view_balance() noexcept:
    """A count that, over any time, rises by at least the number of views that were made then and are still alive."""
    return spares.allocated_views - spares.view_count + spares.old_deaths


cdef inline void start_node(PyObject* block, PyObject* form) noexcept:
    """Give a form to a block that has none. Its edges and estimates are left to the caller."""
    (<Block>block).form = form
    (<Block>block).layout = (<Form>form).outline.layout
    (<Block>block).size_bytes = (<Form>form).size_bytes
    (<Block>block).state = (<Form>form).outline.state
    (<Block>block).edge_count = (<Form>form).outline.operand_count
    hold(form)


cdef inline void link_edge(PyObject* reader, int position, PyObject* operand) noexcept:
    """Make a view one of a node's operands. The node's form must have the view's layout."""
    cdef Edge* edge = &(<Block>reader).edges[position]
    cdef PyObject* block = <PyObject*>(<View>operand).block
    cdef Edge* following = (<Block>block).readers
    edge.block = block
    edge.layout = <PyObject*>(<View>operand).layout
    edge.offset = (<View>operand).offset_bytes
    edge.next_reader = following
    edge.link = &(<Block>block).readers
    edge.reader = reader
    (<Block>block).readers = edge
    add_to(&(<Block>block).reader_count, 1)
    hold(block)
    if following:
        following.link = &edge.next_reader


cdef inline PyObject* unlink(Edge* edge) noexcept:
    """Take an edge that is no number out of its operand's list, and return its reference to that block."""
    cdef PyObject* block = edge.block
    cdef Edge* following = edge.next_reader
    cdef Edge** link = edge.link
    link[0] = following
    if following:
        following.link = link
    add_to(&(<Block>block).reader_count, -1)
    return block


cdef inline void let_go_of_block(PyObject* block) noexcept:
    if drop_last_reference(block):
        destroy_block(block)


cdef inline Loop loop_of(Block node):
    return <Loop>(<Form>node.form).outline.loop


cdef inline bint is_foreign(View view) noexcept:
    return view.block.writers != 0


cdef inline bint is_whole(View view) noexcept:
    """Say whether this is all of a pending block, as it was built."""
    return is_pending(view.block) and view.offset_bytes == 0 and same_layout(view.layout, <Layout>view.block.layout)


cdef inline bint are_apart(View a, View b) noexcept:
    """For two views that have memory."""
    cdef char* first = a.block.data + a.offset_bytes
    cdef char* second = b.block.data + b.offset_bytes
    return first + a.layout.high <= second + b.layout.low or second + b.layout.high <= first + a.layout.low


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
