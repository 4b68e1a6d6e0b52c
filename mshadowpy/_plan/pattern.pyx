"""The exact form of a graph that has been lowered, so that a graph of the same form gets its accesses at a glance.

Two graphs have one form if they have the same nodes, layouts and sharing. Their numbers and memory may differ.
"""

cimport cython
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.string cimport memcpy

from mshadowpy._graph.block cimport REDUCE, Block, Edge, View, copy_scalar, is_pending
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.dtypes cimport MAX_ITEMSIZE
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop
from mshadowpy._plan.lowering cimport (
    GATHER, MAX_VALUES, READ, WRITE, Access, Lowering, computed_before, outlives_pass, reserve
)
from mshadowpy._plan.overlap cimport reach
from mshadowpy._storage.memory cimport HOST

cdef enum:
    MAX_PATTERN_NODES = 256


@cython.final
@cython.no_gc
cdef class Pattern:
    """A graph's form, and how the accesses of its pass follow from it."""

    def __dealloc__(self):
        for number in range(self.layout_count):
            Py_XDECREF(self.layouts[number])
        PyMem_Free(self.layouts)
        PyMem_Free(self.nodes)
        PyMem_Free(self.numbers)
        PyMem_Free(self.addresses)
        PyMem_Free(self.clearances)
        PyMem_Free(self.accesses)
        PyMem_Free(self.filled)

    cdef bint bind(self, const Request* request, Lowering lowering) noexcept:
        """If the request has this form, set the lowering's accesses and the blocks that outlive the pass."""
        cdef PyObject* blocks[MAX_PATTERN_NODES]
        cdef Access* accesses = lowering.accesses
        cdef int number
        if request.count != self.root_count or (request.target != NULL) != (self.write >= 0):
            return False
        for number in range(self.root_count):
            if self.root_nodes[number] >= 0:
                blocks[self.root_nodes[number]] = request.roots[number]
        if not match_nodes(self, blocks, lowering):
            return False
        memcpy(accesses, self.accesses, self.access_count * sizeof(Access))
        if not bind_addresses(self, blocks, accesses):
            return False
        if request.target and not bind_write(self, <View>request.target, accesses):
            return False
        bind_numbers(self, blocks, accesses, lowering.scalars)
        for number in range(self.fill_count):
            accesses[self.access_count - self.fill_count + number].block = blocks[self.filled[number]]
        lowering.access_count = self.access_count
        lowering.fill_count = self.fill_count
        lowering.write_count = request.target != NULL
        return True


cdef inline bint match_link(const Link* link, const Edge* edge, PyObject** blocks) noexcept:
    if link.kind == NUMBER:
        return edge.block == NULL
    if edge.block == NULL or edge.layout != link.layout:
        return False
    if link.kind == STORED:
        return (<Block>edge.block).data != NULL
    if link.kind == NEW_NODE:
        blocks[link.node] = edge.block
    return blocks[link.node] == edge.block and edge.offset == link.offset


cdef inline bint match_nodes(Pattern self, PyObject** blocks, Lowering lowering) noexcept:
    cdef const Node* node = self.nodes
    cdef PyObject* block
    cdef int number, position, outliving = 0
    for number in range(self.node_count):
        block = blocks[number]
        if (<Block>block).state != node.state or (<Block>block).loop != node.loop:
            return False
        if (<Block>block).layout != node.layout or (<Block>block).device != HOST:
            return False
        if node.state == REDUCE and (<Block>block).reduced_axes != node.reduced_axes:
            return False
        if computed_before(<Block>block, lowering.evaluation) != node.computed_before:
            return False
        for position in range(node.link_count):
            if not match_link(&node.links[position], &(<Block>block).edges[position], blocks):
                return False
        if outlives_pass(<Block>block, node.visits):
            (<Block>block).visits = node.visits
            lowering.visited[outliving] = block
            outliving += 1
        node += 1
    lowering.visited_count = outliving
    return True


cdef inline bint bind_addresses(Pattern self, PyObject** blocks, Access* accesses) noexcept:
    cdef const Binding* binding
    cdef const Edge* edge
    cdef char* data
    cdef int number
    for number in range(self.address_count):
        binding = &self.addresses[number]
        edge = &(<Block>blocks[binding.node]).edges[binding.position]
        data = (<Block>edge.block).data + edge.offset + binding.shift
        if not binding.repeats:
            accesses[binding.access].data = data
            accesses[binding.access].block = edge.block
        elif accesses[binding.access].data != data or accesses[binding.access].block != edge.block:
            return False
        if <size_t>data & binding.alignment_mask:
            return False
    return True


cdef inline void bind_numbers(Pattern self, PyObject** blocks, Access* accesses, char* place) noexcept:
    cdef const Binding* binding
    cdef int number
    for number in range(self.number_count):
        binding = &self.numbers[number]
        copy_scalar(place, &(<Block>blocks[binding.node]).edges[binding.position], binding.code)
        accesses[binding.access].data = place
        place += MAX_ITEMSIZE


cdef inline bint is_aligned(const char* data, Layout layout) noexcept:
    return <size_t>data & (layout.dtype.alignment - 1) == 0


cdef bint bind_write(Pattern self, View target, Access* accesses) noexcept:
    """Whether a read and the write overlap depends only on how far apart they start."""
    cdef char* data = target.block.data + target.offset_bytes
    cdef const Clearance* clearance
    cdef Py_ssize_t distance
    cdef int number
    if <PyObject*>target.layout != self.target_layout or not is_aligned(data, target.layout):
        return False
    for number in range(self.clearance_count):
        clearance = &self.clearances[number]
        distance = <size_t>accesses[clearance.access].data - <size_t>data
        if distance != clearance.distance and (clearance.aliased or clearance.lowest < distance < clearance.highest):
            return False
    accesses[self.write].data = data
    accesses[self.write].block = <PyObject*>target.block
    return True


cdef int node_of(Lowering lowering, const void* inside) noexcept:
    """The number of the node whose block holds this address, or -1. Lowering visits operands first."""
    cdef int position
    for position in range(lowering.visited_count):
        if <size_t>inside - <size_t>lowering.visited[position] < sizeof(Block):
            return lowering.visited_count - 1 - position
    return -1


cdef PyObject* kept(Pattern pattern, PyObject* layout) noexcept:
    Py_XINCREF(layout)
    pattern.layouts[pattern.layout_count] = layout
    pattern.layout_count += 1
    return layout


cdef bint note_nodes(Pattern pattern, const Request* request, Lowering lowering) except -1:
    cdef bint known[MAX_PATTERN_NODES]
    cdef Block block
    cdef const Edge* edge
    cdef Node* node
    cdef int number, position, operand
    pattern.node_count = lowering.visited_count
    pattern.nodes = <Node*>reserve(pattern.node_count * sizeof(Node))
    for number in range(pattern.node_count):
        known[number] = False
    pattern.root_count = request.count
    for position in range(request.count):
        number = pattern.root_nodes[position] = node_of(lowering, request.roots[position])
        if number >= 0 and known[number]:
            return False
        if number >= 0:
            known[number] = True
    for number in range(pattern.node_count):
        if not known[number]:
            return False
        block, node = <Block>lowering.visited[pattern.node_count - 1 - number], &pattern.nodes[number]
        node.state, node.link_count, node.visits = block.state, block.edge_count, block.visits
        node.computed_before = computed_before(block, lowering.evaluation)
        node.loop, node.layout, node.reduced_axes = block.loop, kept(pattern, block.layout), block.reduced_axes
        for position in range(block.edge_count):
            edge = &block.edges[position]
            if edge.block == NULL:
                node.links[position].kind = NUMBER
            elif not is_pending(<Block>edge.block):
                node.links[position] = Link(STORED, -1, kept(pattern, edge.layout), 0)
            else:
                operand = node_of(lowering, edge.block)
                node.links[position] = Link(KNOWN_NODE if known[operand] else NEW_NODE, operand,
                                            kept(pattern, edge.layout), edge.offset)
                known[operand] = True
    return True


cdef bint note_bindings(Pattern pattern, Lowering lowering) except -1:
    cdef Binding binding
    cdef Block block
    cdef const Edge* edge
    cdef int number, bound = -1
    pattern.numbers = <Binding*>reserve(lowering.source_count * sizeof(Binding))
    pattern.addresses = <Binding*>reserve(lowering.source_count * sizeof(Binding))
    for number in range(lowering.source_count):
        edge = lowering.sources[number].edge
        binding.node = node_of(lowering, edge)
        block = <Block>lowering.visited[pattern.node_count - 1 - binding.node]
        binding.position = edge - &block.edges[0]
        binding.access = lowering.sources[number].access
        binding.repeats = binding.access <= bound
        bound = max(bound, binding.access)
        if edge.block == NULL:
            binding.code = (<Loop>block.loop).input_codes[binding.position]
            pattern.numbers[pattern.number_count] = binding
            pattern.number_count += 1
            continue
        if not is_aligned(lowering.accesses[binding.access].data, <Layout>edge.layout):
            return False
        binding.shift = lowering.accesses[binding.access].data - (<Block>edge.block).data - edge.offset
        binding.alignment_mask = (<Layout>edge.layout).dtype.alignment - 1
        pattern.addresses[pattern.address_count] = binding
        pattern.address_count += 1
    return True


cdef bint note_write(Pattern pattern, View target, Lowering lowering) except -1:
    cdef const Access* read
    cdef int number
    while lowering.accesses[pattern.write].role != WRITE:
        pattern.write += 1
    cdef const Access* write = &lowering.accesses[pattern.write]
    cdef Py_ssize_t low = reach(&lowering.domain, write, -1, 0) - write.data
    cdef Py_ssize_t high = reach(&lowering.domain, write, 1, 0) - write.data
    pattern.target_layout = kept(pattern, <PyObject*>target.layout)
    pattern.clearances = <Clearance*>reserve(lowering.access_count * sizeof(Clearance))
    for number in range(lowering.access_count):
        read = &lowering.accesses[number]
        if read.role == GATHER:  # whose reach is its block's, which is no part of the form
            return False
        if read.role == READ:
            pattern.clearances[pattern.clearance_count] = Clearance(
                number, <size_t>read.data - <size_t>write.data,
                low - (reach(&lowering.domain, read, 1, 0) - read.data),
                high - (reach(&lowering.domain, read, -1, 0) - read.data), lowering.codes[read.value].fields[2])
            pattern.clearance_count += 1
    return is_aligned(write.data, target.layout)


cdef Pattern find_pattern(const Request* request, Lowering lowering):
    if lowering.visited_count > MAX_PATTERN_NODES or lowering.source_count == MAX_VALUES:
        return None
    cdef Pattern pattern = Pattern.__new__(Pattern)
    cdef int number, first_fill = lowering.access_count - lowering.fill_count
    pattern.layouts = <PyObject**>reserve(((1 + MAX_OPERANDS) * lowering.visited_count + 1) * sizeof(PyObject*))
    pattern.write = 0 if request.target else -1
    if not note_nodes(pattern, request, lowering) or not note_bindings(pattern, lowering):
        return None
    if request.target and not note_write(pattern, <View>request.target, lowering):
        return None
    pattern.access_count, pattern.fill_count = lowering.access_count, lowering.fill_count
    pattern.accesses = <Access*>reserve(pattern.access_count * sizeof(Access))
    memcpy(pattern.accesses, lowering.accesses, pattern.access_count * sizeof(Access))
    pattern.filled = <int*>reserve(pattern.fill_count * sizeof(int))
    for number in range(pattern.fill_count):
        pattern.filled[number] = node_of(lowering, lowering.accesses[first_fill + number].block)
    return pattern
