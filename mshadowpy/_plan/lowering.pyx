"""Walks a graph from its roots, and gives one pass's values and accesses, or the blocks to store before it."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint64_t

from mshadowpy._graph.block cimport Block, Edge, View, copy_scalar, is_pending, loop_of, new_stamp
from mshadowpy._graph.form cimport INDEX, PRODUCT, REDUCE, Form
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, same_layout, same_order, same_shape
from mshadowpy._graph.nodes cimport MAX_NODES
from mshadowpy._ops.dtypes cimport BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, MAX_ITEMSIZE
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop
from mshadowpy._plan.codes cimport CAST, FIRST_LOOP, FOLD, INDEX_VALUE, LOAD, STORE, Code
from mshadowpy._plan.domain cimport (
    MAX_MAPS, MAX_STRIDES, NO_STRIDES, Domain, IndexMap, Strides, add_axis, covers, find_strides, operand_map,
    start_domain, start_offset, view_map
)

cdef enum:
    CUT = 0  # the value of a block that is to be stored first
    # A walk stops fusing at these sizes. What is left over holds whatever the nodes above that point still add.
    ENOUGH_VALUES = 512
    ENOUGH_STRIDES = MAX_STRIDES - 5 * MAX_NODES
    # Costs, as in _ops/table.py.
    CHEAP = 3  # computed again for each view or broadcast that reads it
    SMALL_PASS = 4096  # points; below this a further pass costs more than repeated work
    # How long the reduced axes may be for a tile to hold them whole, so that several phases read memory once.
    WHOLE_ROW = 1 << 14
    WHOLE_ROW_OF_MANY = 1 << 18
    MANY_ROWS = 4
    WHOLE_COLUMN = 64
    WHOLE_MATRIX = 1 << 14


cdef void* reserve(size_t size_bytes) except NULL:
    cdef void* memory = PyMem_Malloc(size_bytes)
    if memory == NULL:
        raise MemoryError()
    return memory


cdef class Lowering:
    """One pass, while it is being found."""

    def __cinit__(self):
        self.cuts = []
        self.codes = <Code*>reserve(MAX_VALUES * sizeof(Code))
        self.dtypes = <uint8_t*>reserve(2 * MAX_VALUES)
        self.after_fold = self.dtypes + MAX_VALUES
        self.accesses = <Access*>reserve(MAX_VALUES * sizeof(Access))
        self.sources = <Source*>reserve(MAX_VALUES * sizeof(Source))
        self.scalars = <char*>reserve(MAX_VALUES * MAX_ITEMSIZE)
        self.visited = <PyObject**>reserve(MAX_VALUES * sizeof(PyObject*))
        self.domain.maps = <IndexMap*>reserve((MAX_MAPS + 1) * sizeof(IndexMap))
        self.domain.strides = <Strides*>reserve(MAX_STRIDES * sizeof(Strides))
        self.domain.strides[NO_STRIDES].row = self.domain.strides[NO_STRIDES].col = 0
        self.domain.strides[NO_STRIDES].access = 0
        self.dtypes[CUT] = self.after_fold[CUT] = 0

    def __dealloc__(self):
        PyMem_Free(self.codes)
        PyMem_Free(self.dtypes)
        PyMem_Free(self.accesses)
        PyMem_Free(self.sources)
        PyMem_Free(self.scalars)
        PyMem_Free(self.visited)
        PyMem_Free(self.domain.maps)
        PyMem_Free(self.domain.strides)

    cdef void begin(self, Layout layout, uint64_t evaluation, bint dry) noexcept:
        """Start a pass whose roots have the shape of `layout`. `cuts` must be empty."""
        start_domain(&self.domain, layout)
        self.value_count = 1
        self.access_count = self.source_count = self.scalar_bytes = self.visited_count = 0
        self.fill_count = self.write_count = 0
        self.phased = self.in_fold = False
        self.expanded = NULL
        self.points = layout.size
        self.stamp = new_stamp()
        self.evaluation = evaluation
        self.dry = dry

    cdef bint has_room(self) noexcept:
        return is_small(self)

    cdef int add_root(self, Block block) except -1:
        """Compute `block`. It is stored if it is `wanted`."""
        self.device = block.device
        if block.stamp == self.stamp and (block.seen_map == 0 or block.seen_value == CUT):
            return block.seen_value
        return visit_node(self, block, 0)

    cdef int add_write(self, View target, Block node) except -1:
        if not self.dry:
            target.block.ensure_memory()
        cdef int value = cast(self, self.add_root(node), target.layout.dtype.code)
        add_store(self, value, target.block, target.block.data + target.offset_bytes, target.layout, 0, WRITE)
        self.device = target.block.device
        self.write_count += 1
        return 0

    cdef int finish(self) except -1:
        """Store the blocks that are wanted, and those that an earlier pass has computed already."""
        cdef int position
        cdef bint again
        cdef Py_ssize_t offset
        cdef PyObject* block
        for position in range(self.visited_count):
            block = self.visited[position]
            again = computed_before(<Block>block, self.evaluation)
            if not (again or (<Block>block).wanted) or (<Block>block).seen_value == CUT:
                continue
            layout = <Layout>(<Block>block).layout
            if covers(&self.domain, (<Block>block).seen_map, layout):
                if self.domain.strides_count < MAX_STRIDES:
                    offset = start_offset(&self.domain.maps[(<Block>block).seen_map], layout)
                    add_store(self, (<Block>block).seen_value, <Block>block, <char*>offset, layout,
                              (<Block>block).seen_map, FILL)
                    self.fill_count += 1
            elif again:
                cut(self, <Block>block)
        return 0

    cdef bint fills(self, list blocks) noexcept:
        """Say whether the pass stores all of these."""
        cdef int position, found = 0
        for block in blocks:
            for position in range(self.access_count - self.fill_count, self.access_count):
                found += self.accesses[position].block == <PyObject*>block
        return found == len(blocks)

    cdef void mark_fused(self) noexcept:
        """Note the blocks that outlive this pass without being stored."""
        cdef int position
        cdef PyObject* block
        for position in range(self.visited_count):
            block = self.visited[position]
            if outlives_pass(<Block>block, (<Block>block).visits):
                mark_computed(<Block>block, self.evaluation)


cdef inline bint is_small(Lowering self) noexcept:
    return self.value_count < ENOUGH_VALUES and self.domain.strides_count < ENOUGH_STRIDES


cdef inline int add_value(Lowering self, int head, int a, int b, int c, int dtype, bint after_fold) noexcept:
    cdef int value = self.value_count
    cdef Code* code = &self.codes[value]
    code.head = head
    code.fields[0] = a
    code.fields[1] = b
    code.fields[2] = c
    self.dtypes[value] = dtype
    self.after_fold[value] = after_fold
    self.value_count += 1
    return value


cdef inline int add_access(Lowering self, int value, char* data, PyObject* block, Role role, int strides) noexcept:
    self.accesses[self.access_count] = Access(data, block, role, strides, value)
    self.access_count += 1
    return value


cdef inline void add_source(Lowering self, Edge* edge, int access) noexcept:
    if self.source_count < MAX_VALUES:
        self.sources[self.source_count] = Source(edge, access)
        self.source_count += 1


cdef void add_store(Lowering self, int value, Block block, char* data, Layout layout, int map, Role role) noexcept:
    cdef int store = add_value(self, STORE, value, 0, 0, layout.dtype.code, False)
    add_access(self, store, data, <PyObject*>block, role, find_strides(&self.domain, map, layout))


cdef int cut(Lowering self, Block block) except -1:
    if block.stamp != self.stamp or block.seen_map != -1:
        self.cuts.append(block)
    block.stamp = self.stamp
    block.seen_map = -1
    block.seen_value = CUT
    return CUT


cdef inline int cast(Lowering self, int value, int dtype) noexcept:
    cdef int source = self.dtypes[value]
    if source == dtype or value == CUT:
        return value
    # A 16-bit float pairs with float32, and is rounded from float64 too. bfloat16 reaches where float32 drops digits.
    cdef int via = FLOAT64 if dtype == BFLOAT16 and source >= INT32 and source != FLOAT16 else FLOAT32
    if source != FLOAT32 and dtype != FLOAT32 and not (source == FLOAT64 and dtype in (FLOAT16, BFLOAT16)):
        if source in (FLOAT16, BFLOAT16) or dtype in (FLOAT16, BFLOAT16):
            value = add_value(self, CAST, value, via, 0, via, self.after_fold[value])
    return add_value(self, CAST, value, dtype, 0, dtype, self.after_fold[value])


cdef inline int visit_scalar(Lowering self, Edge* edge, int dtype) noexcept:
    cdef char* copy = self.scalars + self.scalar_bytes
    copy_scalar(copy, edge, dtype)
    self.scalar_bytes += MAX_ITEMSIZE
    add_source(self, edge, self.access_count)
    return add_access(self, add_value(self, LOAD, dtype, 0, 0, dtype, False), copy, NULL, CONSTANT, NO_STRIDES)


cdef inline int visit_memory(Lowering self, Edge* edge, int strides, Py_ssize_t offset) except -1:
    cdef Block block = <Block>edge.block
    cdef int position, dtype = (<Layout>edge.layout).dtype.code
    cdef Access* known
    if block.data == NULL and not self.dry:
        block.ensure_memory()
    cdef char* data = block.data + offset if block.data else NULL
    if block.stamp == self.stamp:
        for position in range(self.access_count - 1, -1, -1):
            known = &self.accesses[position]
            if known.data == data and known.strides == strides and known.block == <PyObject*>block:
                if known.role == READ:
                    add_source(self, edge, position)
                    return known.value
    block.stamp = self.stamp
    add_source(self, edge, self.access_count)
    return add_access(self, add_value(self, LOAD, dtype, 0, 0, dtype, False), data, <PyObject*>block, READ, strides)


cdef bint follows_flat(Layout layout, Layout reader) noexcept:
    return layout.size == 1 or (layout.dense and same_shape(layout, reader) and same_order(layout, reader))


cdef int visit_address(Lowering self, Edge* edge, Layout reader, int map) except -1:
    """The address of each element of a gather's source, to which the gather adds an offset."""
    cdef const IndexMap* indices = &self.domain.maps[map]
    cdef Block block = <Block>edge.block
    if indices.flat and not follows_flat(<Layout>edge.layout, reader):
        return cut(self, <Block>indices.flat)
    if is_pending(block) and not block.assumed:
        return cut(self, block)
    if not self.dry:
        block.ensure_memory()
    cdef char* data = block.data + edge.offset + start_offset(indices, <Layout>edge.layout)
    add_source(self, edge, self.access_count)
    return add_access(self, add_value(self, INDEX_VALUE, INT64, 0, 0, INT64, False), data, edge.block, GATHER,
                      find_strides(&self.domain, map, <Layout>edge.layout))


cdef int visit_edge(Lowering self, Edge* edge, Layout reader, int map) except -1:
    """The value of an operand, where `map` indexes an array of the layout `reader`."""
    cdef const IndexMap* indices = &self.domain.maps[map]
    cdef PyObject* block = edge.block
    cdef PyObject* layout = edge.layout
    cdef bint pending = is_pending(<Block>block) and not (<Block>block).assumed
    if indices.flat and not follows_flat(<Layout>layout, reader):
        return cut(self, <Block>indices.flat)
    if pending and edge.offset == 0 and same_layout(<Layout>layout, <Layout>(<Block>block).layout):
        if same_shape(<Layout>layout, reader):
            return visit_block(self, <Block>block, map)
    cdef int strides = find_strides(&self.domain, map, <Layout>layout)
    cdef Py_ssize_t offset = edge.offset + (start_offset(indices, <Layout>layout) if indices.shifted else 0)
    if not pending:
        return visit_memory(self, edge, strides, offset)
    cdef Layout whole = <Layout>(<Block>block).layout
    if (<Layout>layout).dtype is not whole.dtype:
        return cut(self, <Block>block)
    # The slices of a stencil: known from here, this saves walking all the steps behind it first.
    if (<Layout>layout).size < whole.size and (<Block>block).reader_count > 1 and (<Block>block).cost > CHEAP:
        return cut(self, <Block>block)
    map = view_map(&self.domain, &self.domain.strides[strides], offset, block, whole)
    return cut(self, <Block>block) if map < 0 else visit_block(self, <Block>block, map)


cdef int visit_block(Lowering self, Block block, int map) except -1:
    """The value of a pending operand, unless computing it here would repeat too much work."""
    if block.stamp == self.stamp:
        block.visits += 1
        if block.seen_map == map and self.in_fold and self.after_fold[block.seen_value]:
            if not can_phase(self, self.domain.reduced, self.in_lanes):
                return cut(self, block)
            self.phased = True
        if block.seen_map == map or block.seen_map == -1:
            return block.seen_value
        if block.cost > CHEAP:
            return cut(self, block)
    if block.state == PRODUCT or not is_small(self):
        return cut(self, block)
    cdef Py_ssize_t size = (<Layout>block.layout).size
    if self.points <= size or self.expanded:
        return visit_node(self, block, map)
    if not block.reduces:
        if block.cost > CHEAP and size > 1 and self.points >= SMALL_PASS:
            return cut(self, block)
        return visit_node(self, block, map)
    self.expanded = <PyObject*>block
    cdef int value = visit_node(self, block, map)
    self.expanded = NULL
    return value


cdef int visit_node(Lowering self, Block block, int map) except -1:
    cdef int operands[MAX_OPERANDS]
    cdef int position, value = CUT
    cdef bint after_fold = False
    cdef Edge* edge
    cdef PyObject* loop = (<Form>block.form).outline.loop
    if block.state == REDUCE:
        value = visit_reduction(self, block, map)
    elif block.state == INDEX:
        value = visit_index(self, <Layout>block.layout, map)
    else:
        operands[1] = operands[2] = 0
        for position in range(block.edge_count):
            edge = &block.edges[position]
            if position and (<Loop>loop).is_gather:
                value = visit_address(self, edge, <Layout>block.layout, map)
            elif edge.block:
                value = visit_edge(self, edge, <Layout>block.layout, map)
                value = cast(self, value, (<Loop>loop).input_codes[position])
                after_fold |= self.after_fold[value]
            else:
                value = visit_scalar(self, edge, (<Loop>loop).input_codes[position])
            operands[position] = value
        if (<Loop>loop).is_cast:
            value = cast(self, value, (<Loop>loop).result.code)
        else:
            value = add_value(self, FIRST_LOOP + (<Loop>loop).number, operands[0], operands[1], operands[2],
                              (<Loop>loop).result.code, after_fold)
    if block.stamp != self.stamp:
        block.stamp = self.stamp
        block.visits = 1
        if self.visited_count < MAX_VALUES // 4:
            self.visited[self.visited_count] = <PyObject*>block
            self.visited_count += 1
    elif block.seen_map == -1:
        return CUT
    elif block.seen_map == 0:  # the roots' map is the one under which it can be stored
        return value
    block.seen_map = map
    block.seen_value = value
    return value


cdef int visit_index(Lowering self, Layout layout, int map) noexcept:
    cdef int shift = 3 if layout.dtype.code == INT64 else 2
    cdef int value = add_value(self, INDEX_VALUE, layout.dtype.code, 0, shift, layout.dtype.code, False)
    cdef Py_ssize_t offset = start_offset(&self.domain.maps[map], layout)
    return add_access(self, value, <char*>offset, NULL, CONSTANT, find_strides(&self.domain, map, layout))


cdef bint can_phase(Lowering self, uint64_t axes, bint in_lanes) noexcept:
    """Say whether a tile can hold all of these reduced axes."""
    cdef double length = 1, kept = 1
    cdef int axis
    for axis in range(self.domain.count):
        if axes >> axis & 1:
            length *= self.domain.extents[axis]
        else:
            kept *= self.domain.extents[axis]
    if in_lanes:
        return length <= WHOLE_ROW or (length <= WHOLE_ROW_OF_MANY and kept >= MANY_ROWS)
    return length <= WHOLE_COLUMN or length * kept <= WHOLE_MATRIX


cdef bint claim_axes(Lowering self, Block block, int map, const int* axes, int count) noexcept:
    """Find the pass's reduced axes, or make them, for a reduction over these `axes` of its operand."""
    cdef Domain* domain = &self.domain
    cdef Layout operand = <Layout>block.edges[0].layout
    cdef uint64_t repeated = 0  # the axes along which the pass reads one result again
    cdef double reads = 1
    cdef int position, found = 0
    for position in range(domain.count):
        if domain.maps[map].axis[position] >= 0:
            reads *= domain.extents[position]
        elif found == count or domain.extents[position] != operand.shape[axes[found]]:
            return False
        else:
            repeated |= 1ULL << position
            found += 1
    if domain.maps[map].flat or reads > (<Layout>block.layout).size:
        return False
    if domain.reduced and (repeated != domain.reduced or (<Form>block.form).in_lanes != self.in_lanes):
        return False
    if repeated == 0:
        if domain.count + count > MAX_DIMS:
            return False
        for position in range(count):
            repeated |= 1ULL << add_axis(domain, operand.shape[axes[position]])
    elif found != count:
        return False
    elif self.in_fold or not domain.reduced:
        # Lanes run along the reduced axes, so those must be the roots' innermost.
        if (<Form>block.form).in_lanes and repeated >> (domain.count - count) != (1ULL << count) - 1:
            return False
        if not can_phase(self, repeated, (<Form>block.form).in_lanes):
            return False
        self.phased = True
    domain.reduced = repeated
    self.in_lanes = (<Form>block.form).in_lanes
    return True


cdef int visit_reduction(Lowering self, Block block, int map) except -1:
    cdef Layout operand = <Layout>block.edges[0].layout
    cdef Loop loop = loop_of(block)
    cdef int axes[MAX_DIMS]
    cdef int axis, count = reduced_in_order(block, axes)
    cdef uint64_t reduced = (<Form>block.form).outline.reduced_axes
    map = operand_map(&self.domain, map, operand, reduced, axes) if claim_axes(self, block, map, axes, count) else -1
    if map < 0:
        return cut(self, <Block>self.expanded if self.expanded else block)
    cdef double points = self.points
    cdef bint in_fold = self.in_fold
    cdef PyObject* expanded = self.expanded
    self.points = 1
    for axis in range(self.domain.count):
        self.points *= self.domain.extents[axis]
    self.in_fold = True
    self.expanded = NULL
    cdef int value = cast(self, visit_edge(self, &block.edges[0], operand, map), loop.result.code)
    self.points = points
    self.in_fold = in_fold
    self.expanded = expanded
    return add_value(self, FOLD, value, loop.number, 0, loop.result.code, True)


cdef int reduced_in_order(Block block, int* axes) noexcept:
    """List the operand's reduced axes that are longer than 1, in its nominal order."""
    cdef Layout nominal = (<Form>block.form).nominal
    cdef int position, count = 0
    for position in range(nominal.rank):
        if (<Form>block.form).outline.reduced_axes >> nominal.order[position] & 1:
            axes[count] = nominal.order[position]
            count += 1
    return count
