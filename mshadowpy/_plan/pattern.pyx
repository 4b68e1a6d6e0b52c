"""The outline of a graph that has been lowered, so that a graph like it gets its accesses at a glance.

Two graphs fit one pattern if their nodes have the same forms, and are shared alike. Numbers and memory may differ.
"""

cimport cython
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from mshadowpy._graph.block cimport (
    MAX_SPARES, Block, Edge, View, drop_other_reference, is_pending, let_go_of_block, loop_of, scalar_bytes, spares,
    unlink
)
from mshadowpy._graph.form cimport MEMORY
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.dtypes cimport MAX_ITEMSIZE, dtype_at
from mshadowpy._ops.loops cimport MAX_OPERANDS
from mshadowpy._plan.codes cimport ABOVE, NEARBY
from mshadowpy._plan.domain cimport NO_STRIDES
from mshadowpy._plan.lowering cimport (
    CONSTANT, GATHER, MAX_VALUES, READ, WRITE, Access, Lowering, computed_before, outlives_pass, reserve
)
from mshadowpy._plan.overlap cimport reach


@cython.final
@cython.no_gc
cdef class Pattern:
    """A graph's nodes, and how the accesses of its pass follow from them."""

    def __dealloc__(self):
        for number in range(self.node_count):
            Py_XDECREF(self.nodes[number].form)
        Py_XDECREF(self.target_layout)
        PyMem_Free(self.nodes)
        PyMem_Free(self.sharings)
        PyMem_Free(self.numbers)
        PyMem_Free(self.addresses)
        PyMem_Free(self.clearances)
        PyMem_Free(self.pairings)
        PyMem_Free(self.ties)
        PyMem_Free(self.accesses)
        PyMem_Free(self.filled)
        PyMem_Free(self.indices)

    cdef bint match(self, const Request* request, uint64_t evaluation, Match* match) noexcept:
        cdef const Binding* binding = self.numbers
        cdef int number
        if request.count != self.request_count or (request.target != NULL) != (self.write >= 0):
            return False
        if not match_nodes(self, request, evaluation, match) or not match_addresses(self, match):
            return False
        for _ in range(self.number_count):
            match.addresses[binding.access] = scalar_bytes(edge_at(match, binding.link))
            binding += 1
        for number in range(self.index_count):
            match.addresses[self.indices[number]] = self.accesses[self.indices[number]].data
        return request.target == NULL or match_write(self, <View>request.target, match)

    cdef void bind(self, const Match* match, Lowering lowering) noexcept:
        cdef Access* accesses = lowering.accesses
        cdef int number, access, first_fill = self.access_count - self.fill_count
        memcpy(accesses, self.accesses, self.access_count * sizeof(Access))
        for access in range(first_fill):
            if accesses[access].role != CONSTANT:
                accesses[access].data, accesses[access].block = match.addresses[access], match.blocks[access]
        for number in range(self.number_count):
            access = self.numbers[number].access
            accesses[access].data = lowering.scalars + number * MAX_ITEMSIZE
            memset(accesses[access].data, 0, MAX_ITEMSIZE)  # so that equal numbers are equal bytes
            memcpy(accesses[access].data, match.addresses[access], self.numbers[number].itemsize)
        for number in range(self.fill_count):
            accesses[first_fill + number].block = match.nodes[self.filled[number]]
        lowering.access_count, lowering.fill_count = self.access_count, self.fill_count
        lowering.write_count = self.write >= 0

    cdef bint dismantle(self, const Match* match, char** buffers) noexcept:
        """Nodes that die together need not leave each other's lists, which is most of the work of freeing them."""
        cdef PyObject* operands[MAX_OPERANDS * MAX_PATTERN_NODES]
        cdef PyObject** spare = &spares.blocks[spares.block_count]
        cdef const Node* node = self.nodes
        cdef PyObject* block
        cdef Py_ssize_t number, tie_count = self.tie_count
        if match.is_held or spares.block_count + self.node_count > MAX_SPARES:
            return False
        for number in range(tie_count):
            operands[number] = unlink(edge_at(match, self.ties[number]))
        for number in range(self.node_count):
            if not node[number].filled:
                block = spare[0] = match.nodes[number]
                (<Block>block).readers, (<Block>block).reader_count, (<Block>block).fused_in = NULL, 0, 0
                drop_other_reference(node[number].form)
                spare += 1
        spares.block_count = spare - spares.blocks
        for number in range(self.fill_count):
            block = match.nodes[self.filled[number]]
            (<Block>block).data, (<Block>block).edge_count = buffers[number], 0
            (<Block>block).drop_node(MEMORY)
        for number in range(tie_count):  # last, since freeing one can run any Python code
            let_go_of_block(operands[number])
        return True


cdef inline Edge* edge_at(const Match* match, Link link) noexcept:
    return <Edge*>(<char*>match.nodes[link.node] + link.edge_bytes)


cdef inline bint fits(const Node* node, PyObject* block, uint64_t evaluation, Match* match) noexcept:
    """A node's form also tells which of its operands are numbers, and the layouts of the others."""
    if (<Block>block).form != node.form or (<Block>block).state != node.state:
        return False
    if (<Block>block).fused_in | node.computed_before:
        if computed_before(<Block>block, evaluation) != node.computed_before:
            return False
    if block.ob_refcnt != node.references and not node.filled:
        match.is_held = True
        if outlives_pass(<Block>block, node.visits):
            match.outliving[match.outliving_count] = block
            match.outliving_count += 1
    return True


cdef inline bint match_nodes(Pattern self, const Request* request, uint64_t evaluation, Match* match) noexcept:
    cdef const Node* node = self.nodes
    cdef const Sharing* sharing = self.sharings
    cdef const Edge* edge
    cdef PyObject* block = NULL
    cdef int number, root_count = self.root_count, node_count = self.node_count
    match.outliving_count = match.is_held = 0
    for number in range(root_count):
        block = match.nodes[number] = request.roots[self.roots[number]]
        if (<Block>block).device != self.device or not fits(node, block, evaluation, match):
            return False
        node += 1
    for number in range(root_count, node_count):
        if node.parent.node != number - 1:  # along a chain, it is in a register already
            block = match.nodes[node.parent.node]
        edge = <Edge*>(<char*>block + node.parent.edge_bytes)
        block = match.nodes[number] = edge.block
        if edge.offset != node.offset or not fits(node, block, evaluation, match):
            return False
        node += 1
    for _ in range(self.sharing_count):
        edge = edge_at(match, sharing.link)
        if edge.block != match.nodes[sharing.node] or edge.offset != sharing.offset:
            return False
        sharing += 1
    return True


cdef inline bint match_addresses(Pattern self, Match* match) noexcept:
    cdef const Binding* binding = self.addresses
    cdef const Edge* edge
    cdef char* data
    for _ in range(self.address_count):
        edge = edge_at(match, binding.link)
        data = (<Block>edge.block).data
        if data == NULL:
            return False
        data += edge.offset + binding.shift
        if binding.repeats:
            if match.addresses[binding.access] != data or match.blocks[binding.access] != edge.block:
                return False
        elif <size_t>data & binding.alignment_mask != binding.residue:
            return False
        else:
            match.addresses[binding.access], match.blocks[binding.access] = data, edge.block
        binding += 1
    cdef const Pairing* pairing = self.pairings
    for _ in range(self.pairing_count):
        if match.addresses[pairing.other] - match.addresses[pairing.access] != pairing.distance:
            return False
        pairing += 1
    return True


cdef inline unsigned char alignment_mask(Layout layout, int vector_bytes) noexcept:
    return max(layout.dtype.alignment, vector_bytes) - 1


cdef bint match_write(Pattern self, View target, Match* match) noexcept:
    """Whether a read and the write overlap depends only on how far apart they start."""
    cdef char* data = target.block.data + target.offset_bytes
    cdef const Clearance* clearance
    cdef Py_ssize_t distance
    cdef int number
    if <PyObject*>target.layout != self.target_layout or <size_t>data & self.write_mask != self.write_residue:
        return False
    for number in range(self.clearance_count):
        clearance = &self.clearances[number]
        distance = <size_t>match.addresses[clearance.access] - <size_t>data
        if distance != clearance.distance and (clearance.aliased or clearance.lowest < distance < clearance.highest):
            return False
    match.addresses[self.write], match.blocks[self.write] = data, <PyObject*>target.block
    return True


cdef int node_of(Pattern pattern, const Match* match, const void* inside) noexcept:
    """The number of the node whose block holds this address, or -1."""
    cdef int number
    for number in range(pattern.node_count):
        if <size_t>inside - <size_t>match.nodes[number] < sizeof(Block):
            return number
    return -1


cdef bint was_visited(Lowering lowering, PyObject* block) noexcept:
    cdef int position
    for position in range(lowering.visited_count):
        if lowering.visited[position] == block:
            return True
    return False


cdef void add_node(Pattern pattern, Match* match, Block block, Link parent, Py_ssize_t offset,
                   uint64_t evaluation) noexcept:
    Py_XINCREF(block.form)
    pattern.nodes[pattern.node_count] = Node(block.form, parent, offset, block.state, block.visits, 0,
                                             computed_before(block, evaluation), False)
    match.nodes[pattern.node_count] = <PyObject*>block
    pattern.node_count += 1


cdef bint note_nodes(Pattern pattern, const Request* request, Lowering lowering, Match* match) except -1:
    cdef const Edge* edge
    cdef Link link
    cdef int position, known, number = 0
    pattern.nodes = <Node*>reserve(lowering.visited_count * sizeof(Node))
    pattern.sharings = <Sharing*>reserve(MAX_OPERANDS * lowering.visited_count * sizeof(Sharing))
    pattern.request_count = request.count
    for position in range(request.count):
        if node_of(pattern, match, request.roots[position]) >= 0:
            return False
        if was_visited(lowering, request.roots[position]):  # any other is left for another pass
            pattern.roots[pattern.node_count] = position
            add_node(pattern, match, <Block>request.roots[position], Link(0, 0), 0, lowering.evaluation)
    pattern.root_count = pattern.node_count
    while number < pattern.node_count:
        for position in range((<Block>match.nodes[number]).edge_count):
            edge = &(<Block>match.nodes[number]).edges[position]
            if edge.block == NULL or not is_pending(<Block>edge.block):
                continue
            link, known = Link(number, <char*>edge - <char*>match.nodes[number]), node_of(pattern, match, edge.block)
            if known >= 0:
                pattern.sharings[pattern.sharing_count] = Sharing(link, known, edge.offset)
                pattern.sharing_count += 1
            elif was_visited(lowering, edge.block):
                add_node(pattern, match, <Block>edge.block, link, edge.offset, lowering.evaluation)
            else:
                return False
        number += 1
    return pattern.node_count == lowering.visited_count


cdef bint note_bindings(Pattern pattern, Lowering lowering, const Match* match, int vector_bytes) except -1:
    cdef Binding binding
    cdef Block block
    cdef const Edge* edge
    cdef int number, node, bound = -1
    pattern.numbers = <Binding*>reserve(lowering.source_count * sizeof(Binding))
    pattern.addresses = <Binding*>reserve(lowering.source_count * sizeof(Binding))
    for number in range(lowering.source_count):
        edge = lowering.sources[number].edge
        node = node_of(pattern, match, edge)
        block = <Block>match.nodes[node]
        binding.link = Link(node, <char*>edge - <char*><PyObject*>block)
        binding.access = lowering.sources[number].access
        binding.repeats = binding.access <= bound
        bound = max(bound, binding.access)
        if edge.block == NULL:
            dtype = dtype_at(loop_of(block).input_codes[edge - &block.edges[0]])
            binding.itemsize = dtype.itemsize
            if dtype.alignment > <Py_ssize_t>sizeof(Py_ssize_t):
                return False  # an edge does not align it
            pattern.numbers[pattern.number_count] = binding
            pattern.number_count += 1
            continue
        binding.shift = lowering.accesses[binding.access].data - (<Block>edge.block).data - edge.offset
        binding.alignment_mask = alignment_mask(<Layout>edge.layout, vector_bytes)
        binding.residue = <size_t>lowering.accesses[binding.access].data & binding.alignment_mask
        pattern.addresses[pattern.address_count] = binding
        pattern.address_count += 1
    return True


cdef int note_ties(Pattern pattern, const Match* match) except -1:
    cdef const Edge* edge
    cdef int number, position, operand
    pattern.ties = <Link*>reserve(MAX_OPERANDS * pattern.node_count * sizeof(Link))
    for number in range(pattern.node_count):
        for position in range((<Block>match.nodes[number]).edge_count):
            edge = &(<Block>match.nodes[number]).edges[position]
            operand = node_of(pattern, match, edge.block)
            if operand >= 0 and not pattern.nodes[operand].filled:
                pattern.nodes[operand].references += 1
            elif edge.block:
                pattern.ties[pattern.tie_count] = Link(number, <char*>edge - <char*>match.nodes[number])
                pattern.tie_count += 1
    return 0


cdef int note_pairings(Pattern pattern, Lowering lowering) except -1:
    cdef const Access* accesses = lowering.accesses
    cdef int number, other
    pattern.pairings = <Pairing*>reserve(lowering.access_count * sizeof(Pairing))
    for number in range(lowering.access_count):
        if accesses[number].role == READ and lowering.codes[accesses[number].value].fields[1] >= ABOVE:
            other = number + lowering.codes[accesses[number].value].fields[1] // ABOVE - NEARBY
            pattern.pairings[pattern.pairing_count] = Pairing(number, other,
                                                              accesses[other].data - accesses[number].data)
            pattern.pairing_count += 1
    return 0


cdef bint note_write(Pattern pattern, View target, Lowering lowering, int vector_bytes) except -1:
    cdef const Access* read
    cdef int number
    while lowering.accesses[pattern.write].role != WRITE:
        pattern.write += 1
    cdef const Access* write = &lowering.accesses[pattern.write]
    cdef Py_ssize_t low = reach(&lowering.domain, write, -1, 0) - write.data
    cdef Py_ssize_t high = reach(&lowering.domain, write, 1, 0) - write.data
    pattern.target_layout = <PyObject*>target.layout
    Py_XINCREF(pattern.target_layout)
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
    pattern.write_mask = alignment_mask(target.layout, vector_bytes)
    pattern.write_residue = <size_t>write.data & pattern.write_mask
    return True


cdef Pattern find_pattern(const Request* request, Lowering lowering, int vector_bytes):
    if lowering.visited_count > MAX_PATTERN_NODES or lowering.access_count > MAX_PATTERN_ACCESSES:
        return None
    if lowering.source_count == MAX_VALUES:
        return None
    cdef Pattern pattern = Pattern.__new__(Pattern)
    cdef Match match
    cdef int number, first_fill = lowering.access_count - lowering.fill_count
    memset(&match, 0, sizeof(match))
    pattern.device = lowering.device
    pattern.write = 0 if request.target else -1
    if not note_nodes(pattern, request, lowering, &match) or not note_bindings(pattern, lowering, &match, vector_bytes):
        return None
    if request.target and not note_write(pattern, <View>request.target, lowering, vector_bytes):
        return None
    note_pairings(pattern, lowering)
    pattern.access_count, pattern.fill_count = lowering.access_count, lowering.fill_count
    pattern.accesses = <Access*>reserve(pattern.access_count * sizeof(Access))
    memcpy(pattern.accesses, lowering.accesses, pattern.access_count * sizeof(Access))
    pattern.filled = <int*>reserve(pattern.fill_count * sizeof(int))
    for number in range(pattern.fill_count):
        pattern.filled[number] = node_of(pattern, &match, lowering.accesses[first_fill + number].block)
        pattern.nodes[pattern.filled[number]].filled = True
    note_ties(pattern, &match)
    pattern.indices = <int*>reserve(first_fill * sizeof(int))
    for number in range(first_fill):
        if lowering.accesses[number].role == CONSTANT and lowering.accesses[number].strides != NO_STRIDES:
            pattern.indices[pattern.index_count] = number
            pattern.index_count += 1
    return pattern
