"""Builds pending blocks. Nothing here evaluates."""

from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.block cimport (
    INDEX, MAP, MAX_COST, PRODUCT, REDUCE, Block, Edge, State, View, connect, copy_scalar, hold, is_pending, let_go,
    new_stamp, own, points_to_view, scalar_bytes, spares, take_block, take_view
)
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, dense_layout, known_result, result_layout
from mshadowpy._ops.dtypes cimport (
    OPERAND_CODES, WEAK_FLOAT, WEAK_INT, digit_value, dtype_at, float_value, is_small_int, pack_number, scalar_dtype
)
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop, Operation, cast_loop
from mshadowpy._ops.order cimport MIN_KEPT_RUN, MIN_LANES_RUN
from mshadowpy._storage.memory cimport HOST, device_at, refuse_mixed


cdef inline PyObject* start_node(State state, PyObject* layout, PyObject* loop) except NULL:
    cdef PyObject* block = take_block((<Layout>layout).size * (<Layout>layout).dtype.itemsize)
    hold(layout)
    (<Block>block).layout = layout
    (<Block>block).loop = loop
    (<Block>block).state = state
    (<Block>block).weight = 1
    return block


cdef inline Block pending_block(State state, Layout layout, PyObject* loop):
    return <Block>own(start_node(state, <PyObject*>layout, loop))


cdef int common_device(Loop loop, PyObject** operands, int views) except -1:
    cdef int position, device = -1
    for position in range(loop.arity):
        if views >> position & 1:
            if device >= 0 and device != (<View>operands[position]).block.device:
                refuse_mixed(loop.name, device, (<View>operands[position]).block.device)
            device = (<View>operands[position]).block.device
    device_at(device).check_loop(loop)
    return device


cdef inline PyObject* link_map(PyObject* loop, PyObject** operands, int arity, int views, Edge* numbers,
                               PyObject* layout) except NULL:
    """`views` has a bit for each operand that is one; the others are packed in `numbers`."""
    cdef PyObject* block = start_node(MAP, layout, loop)
    cdef int position
    (<Block>block).cost = (<Loop>loop).cost
    (<Block>block).edge_count = arity
    for position in range(arity):
        if views >> position & 1:
            connect(block, position, operands[position])
        else:
            (<Block>block).edges[position].block = NULL
            copy_scalar(scalar_bytes(&(<Block>block).edges[position]), &numbers[position],
                        (<Loop>loop).input_codes[position])
    return block


cdef Block map_node(Loop loop, PyObject** operands, Layout layout):
    """Without a `layout`, the result gets the one that NumPy would give it."""
    cdef void* layouts[MAX_OPERANDS]
    cdef Edge numbers[MAX_OPERANDS]
    cdef int position, count = 0, views = 0, device = HOST
    for position in range(loop.arity):
        if points_to_view(operands[position]):
            layouts[count] = <void*>(<View>operands[position]).layout
            count += 1
            views |= 1 << position
            device |= (<View>operands[position]).block.device
        elif not pack_number(operands[position], loop.input_codes[position], scalar_bytes(&numbers[position])):
            return None
    if device != HOST:
        device = common_device(loop, operands, views)
    if layout is None:
        layout = result_layout(loop.name, loop.result, layouts, count)
    cdef PyObject* block = link_map(<PyObject*>loop, operands, loop.arity, views, numbers, <PyObject*>layout)
    (<Block>block).device = device
    return <Block>own(block)


cdef int scalar_code(PyObject* operand) except -2:
    dtype = scalar_dtype(<object>operand)
    return -1 if dtype is None else dtype.code


cdef inline PyObject* usual_map(Operation operation, PyObject** operands, int arity, int views) except? NULL:
    """Its callers give constants for `arity` and `views`, so each gets straight code."""
    cdef Edge numbers[2]
    cdef int position, code, key = 0, weight = 0, unusual = operation.loops == NULL
    for position in range(arity - 1, -1, -1):
        key *= OPERAND_CODES
        if views >> position & 1:
            key += (<View>operands[position]).layout.dtype.code
            weight += (<View>operands[position]).block.weight
            unusual |= (<View>operands[position]).block.writers | (<View>operands[position]).block.device
        elif type(<object>operands[position]) is float:
            key += WEAK_FLOAT
        elif type(<object>operands[position]) is int:
            key += WEAK_INT
        else:
            code = scalar_code(operands[position])
            if code < 0:
                return NULL
            key += code
    if unusual or weight >= MAX_NODES or operation.loops[key] == NULL:
        return NULL
    cdef PyObject* loop = operation.loops[key]
    position = views & 1  # of the number, if there is one
    if arity == 2 and views != 3:
        if not pack_number(operands[position], (<Loop>loop).input_codes[position], scalar_bytes(&numbers[position])):
            return NULL
    cdef PyObject* layout = known_result(<void*>(<Loop>loop).result, <void*>(<View>operands[~views & 1]).layout,
                                         <void*>(<View>operands[views >> 1]).layout)
    if layout == NULL or (<Layout>layout).size == 0 or (<Layout>layout).ndim == 0:
        return NULL
    if spares.block_count == 0 or spares.view_count == 0:
        return NULL
    cdef PyObject* block = link_map(loop, operands, arity, views, numbers, layout)
    cdef PyObject* view = take_view(block, layout, 0, 0)
    let_go(block)
    return view


cdef inline bint may_be_power_of_two(PyObject* number) noexcept:
    cdef double real
    cdef uint64_t bits
    if is_small_int(number):
        return digit_value(number) & (digit_value(number) - 1) == 0
    if type(<object>number) is not float:
        return False
    real = float_value(number)
    memcpy(&bits, &real, sizeof(bits))
    return bits << 12 == 0


cdef PyObject* usual_unary(Operation operation, PyObject* x) except? NULL:
    return usual_map(operation, &x, 1, 1) if points_to_view(x) else NULL


cdef PyObject* usual_binary(Operation operation, PyObject* a, PyObject* b) except? NULL:
    cdef PyObject* operands[2]
    operands[:] = [a, b]
    if operation.inspects:
        return NULL
    if not points_to_view(a):
        return usual_map(operation, operands, 2, 2) if points_to_view(b) else NULL
    if points_to_view(b):
        return usual_map(operation, operands, 2, 3)
    return NULL if operation.simplifies and may_be_power_of_two(b) else usual_map(operation, operands, 2, 1)


cdef Block reduce_node(Loop loop, View operand, uint64_t axes, bint keepdims):
    """Fold `loop` over axes that are neighbours in the operand's nominal order, and hold two or more elements."""
    if operand.block.device != HOST:
        device_at(operand.block.device).check_loop(loop)
    cdef void* source = <void*>operand.layout
    cdef Layout nominal = result_layout(loop.name, operand.layout.dtype, &source, 1)
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef int order[MAX_DIMS]
    cdef int renumbered[MAX_DIMS]
    cdef Py_ssize_t length = 1, kept_run = 1
    cdef int axis, position, ndim = 0, kept = 0
    for axis in range(nominal.ndim):
        if keepdims or not axes >> axis & 1:
            shape[ndim] = 1 if axes >> axis & 1 else nominal.shape[axis]
            renumbered[axis] = order[ndim] = ndim
            ndim += 1
    for position in range(nominal.rank):
        axis = nominal.order[position]
        if axes >> axis & 1:
            length *= nominal.shape[axis]
            kept_run = 1
        else:
            kept_run *= nominal.shape[axis]
            while shape[kept] == 1:
                kept += 1
            order[kept] = renumbered[axis]
            kept += 1
    cdef Block block = pending_block(REDUCE, dense_layout(loop.result, ndim, shape, order), <PyObject*>loop)
    block.device = operand.block.device
    block.edge_count = 1
    connect(<PyObject*>block, 0, <PyObject*>operand)
    Py_INCREF(nominal)
    block.nominal = <PyObject*>nominal
    block.reduces = True
    block.reduced_axes = axes
    block.in_lanes = length >= MIN_LANES_RUN and kept_run < MIN_KEPT_RUN
    block.cost = MAX_COST
    return block


cdef Block product_node(View left, View right):
    if left.block.device != right.block.device:
        refuse_mixed("matmul", left.block.device, right.block.device)
    cdef Py_ssize_t[2] shape = [left.layout.shape[0], right.layout.shape[1]]
    cdef Block block = pending_block(PRODUCT, dense_layout(left.layout.dtype, 2, shape, NULL), NULL)
    block.device = left.block.device
    block.edge_count = 2
    connect(<PyObject*>block, 0, <PyObject*>left)
    connect(<PyObject*>block, 1, <PyObject*>right)
    block.cost = MAX_COST
    block.reduces = False
    return block


cdef Block index_node(Py_ssize_t length, int code, int device):
    cdef Block block = pending_block(INDEX, dense_layout(dtype_at(code), 1, &length, NULL), NULL)
    block.device = device
    return block


cdef void read_back(Block block, View target) noexcept:
    """Make a pending block a copy of the view that it was just assigned to. Its copy loop must exist already."""
    cdef int code = target.layout.dtype.code
    cdef Loop copy = cast_loop(code, code)
    block.drop_node(MAP)
    block.loop = <PyObject*>copy
    block.weight = block.edge_count = 1
    block.fused_in = 0
    connect(<PyObject*>block, 0, <PyObject*>target)


cdef void refresh_costs(Block block, uint64_t stamp) noexcept:
    """Leave out of the estimates what has been stored since the graph was built."""
    cdef PyObject* operand
    cdef int position
    if block.stamp == stamp or not is_pending(block) or block.assumed:
        return
    block.stamp = stamp
    if block.state == MAP:
        block.cost = (<Loop>block.loop).cost
        block.reduces = False
    for position in range(block.edge_count):
        operand = block.edges[position].block
        if operand and not (<Block>operand).assumed:
            refresh_costs(<Block>operand, stamp)
            block.cost = min(block.cost + (<Block>operand).cost, MAX_COST)
            block.reduces |= (<Block>operand).reduces and block.state != PRODUCT


cdef int count_nodes(Block block, uint64_t stamp) noexcept:
    cdef int position, count = 1
    if block.stamp == stamp or not is_pending(block):
        return 0
    block.stamp = stamp
    for position in range(block.edge_count):
        if block.edges[position].block:
            count += count_nodes(<Block>block.edges[position].block, stamp)
    return count


cdef bint over_cap(Block block) noexcept:
    """Say whether the graph is too large. A weight counts a shared node once for each use, so it is checked first."""
    if block.weight > MAX_NODES:
        block.weight = count_nodes(block, new_stamp())
    return block.weight > MAX_NODES


cdef void clear_marks(Block block, uint64_t stamp) noexcept:
    cdef int position
    if block.stamp != stamp and is_pending(block) and not block.reduces:
        block.fused_in = 0
    if block.stamp != stamp:
        block.stamp = stamp
        for position in range(block.edge_count):
            if block.edges[position].block:
                clear_marks(<Block>block.edges[position].block, stamp)


cdef void forget_fusion(Block block) noexcept:
    """Let the next evaluation fuse the element-wise part of this graph as if it were the first."""
    refresh_costs(block, new_stamp())
    clear_marks(block, new_stamp())
