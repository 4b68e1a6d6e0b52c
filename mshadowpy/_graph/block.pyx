"""Blocks, which hold memory or the node that will fill it, and the views through which a program reaches them."""

cimport cython
from cpython.mem cimport PyMem_Realloc
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport uint64_t

from mshadowpy._graph.form cimport DISCARDED, State
from mshadowpy._graph.layout cimport Layout
from mshadowpy._storage.memory cimport HOST, Allocation, device_at
from mshadowpy._storage.pool cimport give, take

ctypedef void (*Destructor)(PyObject* dead) noexcept

cdef extern from "Python.h":
    ctypedef struct TypeSlots "PyTypeObject":
        Destructor tp_dealloc
        Py_ssize_t tp_weaklistoffset
    void PyObject_Free(void* memory)

cdef uint64_t last_stamp = 0
cdef Destructor free_view
cdef Py_ssize_t weaklist_offset
cdef PyObject** orphans = NULL  # borrowed: a block leaves the list as it dies
cdef Py_ssize_t orphan_count = 0, orphan_capacity = 0
orphan_bytes = 0


cdef void add_orphan(Block block) noexcept:
    global orphans, orphan_count, orphan_capacity, orphan_bytes
    cdef void* grown
    if orphan_count == orphan_capacity:
        grown = PyMem_Realloc(orphans, (2 * orphan_capacity + 64) * sizeof(PyObject*))
        if grown == NULL:
            return
        orphans = <PyObject**>grown
        orphan_capacity = 2 * orphan_capacity + 64
    orphans[orphan_count] = <PyObject*>block
    orphan_count += 1
    block.orphan_place = orphan_count
    orphan_bytes += block.size_bytes


cdef void remove_orphan(Block block) noexcept:
    global orphan_count, orphan_bytes
    orphan_count -= 1
    orphan_bytes -= block.size_bytes
    orphans[block.orphan_place - 1] = orphans[orphan_count]
    (<Block>orphans[orphan_count]).orphan_place = block.orphan_place
    block.orphan_place = 0


cdef Block orphan_over_budget():
    """While pending graphs keep too much alive, take one block off their account, for its readers to be evaluated."""
    if orphan_bytes <= MAX_ORPHAN_BYTES:
        return None
    cdef Block block = <Block>orphans[orphan_count - 1]
    remove_orphan(block)
    return block


cdef inline void note_if_orphan(Block block) noexcept:
    if block.handles == 0 and block.readers and block.data and not block.orphan_place:
        add_orphan(block)


cdef inline PyObject* unlink_any(Edge* edge) noexcept:
    return unlink(edge) if edge.block else NULL


cdef inline void release_edges(PyObject* block) noexcept:
    cdef int count = (<Block>block).edge_count
    (<Block>block).edge_count = 0
    # Freeing an operand can run any Python code, so the lists are put right first.
    cdef PyObject* first = unlink_any(&(<Block>block).edges[0]) if count > 0 else NULL
    cdef PyObject* second = unlink_any(&(<Block>block).edges[1]) if count > 1 else NULL
    cdef PyObject* third = unlink_any(&(<Block>block).edges[2]) if count > 2 else NULL
    if first:
        let_go_of_block(first)
    if second:
        let_go_of_block(second)
    if third:
        let_go_of_block(third)


cdef void release_memory(PyObject* block) noexcept:
    cdef PyObject* owner = (<Block>block).owner
    if (<Block>block).orphan_place:
        remove_orphan(<Block>block)
    if owner == NULL:
        give((<Block>block).data, (<Block>block).size_bytes)
    (<Block>block).data = NULL
    (<Block>block).owner = NULL
    (<Block>block).writers = 0
    Py_XDECREF(owner)


cdef void destroy_block(PyObject* block) noexcept:
    """Leave a block's fields as those of a new one, apart from its node's and the planner's."""
    cdef PyObject* operand
    cdef PyObject* form
    cdef int count
    while True:  # along a chain of operands that die with it
        if (<Block>block).data:
            release_memory(block)
        operand, form, count = NULL, (<Block>block).form, (<Block>block).edge_count
        if count == 1 or (count == 2 and (<Block>block).edges[1].block == NULL):
            operand = unlink_any(&(<Block>block).edges[0])
        elif count == 2 and (<Block>block).edges[0].block == NULL:
            operand = unlink_any(&(<Block>block).edges[1])
        elif count:
            release_edges(block)
        (<Block>block).row_bytes = (<Block>block).pitch_bytes = (<Block>block).fused_in = 0
        if spares.block_count < MAX_SPARES:
            spares.blocks[spares.block_count] = block
            spares.block_count += 1
        else:
            PyObject_Free(block)
        Py_XDECREF(form)
        if operand == NULL or not drop_last_reference(operand):
            return
        block = operand


cdef inline bint can_be_spare(PyObject* view) noexcept:
    if type_of(view) != spares.view_type or spares.view_count == MAX_SPARES or (<View>view).block is None:
        return False
    return (<PyObject**>(<char*>view + weaklist_offset))[0] == NULL


cdef inline void make_spare(PyObject* view, PyObject* block) noexcept:
    cdef Py_ssize_t count = spares.view_count
    spares.views[count] = view
    spares.view_count = count + 1
    add_to(&(<Block>block).handles, -1)


cdef void destroy_view(PyObject* view) noexcept:
    """Most views that die are temporaries that a node has just read. Those need no call."""
    cdef PyObject* block = <PyObject*>(<View>view).block
    cdef PyObject* layout = <PyObject*>(<View>view).layout
    if can_be_spare(view) and (<View>view).epoch == spares.epoch and block.ob_refcnt > 1 and layout.ob_refcnt > 1:
        if (<Block>block).data == NULL or (<Block>block).handles > 1:
            make_spare(view, block)
            drop_other_reference(block)
            drop_other_reference(layout)
            return
    destroy_any_view(view)


cdef void destroy_any_view(PyObject* view) noexcept:
    cdef PyObject* block = <PyObject*>(<View>view).block
    cdef PyObject* layout = <PyObject*>(<View>view).layout
    cdef bint is_plain = type_of(view) == spares.view_type
    if (<View>view).epoch != spares.epoch:
        spares.old_deaths += is_plain
    if not can_be_spare(view):
        spares.allocated_views -= is_plain
        free_view(view)
        return
    make_spare(view, block)
    if (<Block>block).data:
        note_if_orphan(<Block>block)
    let_go(layout)
    let_go_of_block(block)


@cython.final
@cython.no_gc
cdef class Block:
    """Memory, or a pending expression that will fill it."""

    cdef void drop_node(self, State state) noexcept:
        self.state = state
        self.weight = self.cost = self.reduces = 0
        note_if_orphan(self)
        release_edges(<PyObject*>self)

    cdef void release_handle(self) noexcept:
        self.handles -= 1
        note_if_orphan(self)

    cdef int ensure_memory(self) except -1:
        if self.state == DISCARDED:
            raise RuntimeError(
                "this expression was dropped: a write took it for a temporary, or the fused call whose arguments it "
                "read could not evaluate it"
            )
        if self.data == NULL and self.device == HOST:
            self.data = take(self.size_bytes)
        elif self.data == NULL:
            self.adopt(device_at(self.device).allocate(self.size_bytes))
        return 0

    cdef void adopt(self, Allocation allocation) noexcept:
        if self.data == NULL:  # allocating may have let another thread in
            Py_INCREF(allocation)
            self.owner = <PyObject*>allocation
            self.data = allocation.data


@cython.no_gc
cdef class View:
    """A layout at an offset in a block."""

    def __dealloc__(self):
        if self.block is not None:
            self.block.release_handle()

    cdef void rebind(self, Block block, Layout layout, Py_ssize_t offset) noexcept:
        cdef Block former = self.block
        block.handles += 1
        self.block = block
        self.layout = layout
        self.offset_bytes = offset
        if former is not None:
            former.release_handle()


(<TypeSlots*>Block).tp_dealloc = destroy_block


def set_view_type(type subclass):
    """Make every new view an instance of the class that programs see, which must add no fields."""
    global free_view, weaklist_offset
    weaklist_offset = (<TypeSlots*>subclass).tp_weaklistoffset
    Py_INCREF(subclass)
    spares.view_type = <PyTypeObject*>subclass
    free_view = (<TypeSlots*>subclass).tp_dealloc
    (<TypeSlots*>subclass).tp_dealloc = destroy_view


cdef int add_spares() except -1:
    cdef View view
    while spares.block_count == 0 or spares.view_count == 0:
        view = (<object>spares.view_type).__new__(<object>spares.view_type)
        spares.allocated_views += 1
        view.block = Block.__new__(Block)
        view.block.handles = 1
        view.epoch = spares.epoch
        view = None
    return 0


cdef uint64_t new_stamp() noexcept:
    global last_stamp
    last_stamp += 1
    return last_stamp


cdef list collect_readers(Block block, uint64_t stamp, list found):
    cdef Edge* edge = block.readers
    while edge:
        if (<Block>edge.reader).stamp != stamp:
            (<Block>edge.reader).stamp = stamp
            if (<Block>edge.reader).handles == 0 or (<Block>edge.reader).exempt:
                found = collect_readers(<Block>edge.reader, stamp, found)
            elif found is None:
                found = [<Block>edge.reader]
            else:
                found.append(<Block>edge.reader)
        edge = edge.next_reader
    return found


cdef list reachable_readers(Block block):
    """The nearest pending blocks that read `block` and that a program can reach, or None.

    Once they are stored, nothing that can be reached depends on `block`. The walk is no deeper than a graph's cap.
    """
    return collect_readers(block, new_stamp(), None) if block.readers else None
