"""Builds pending blocks. Nothing here evaluates."""

from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport (
    Block, Edge, View, copy_scalar, is_pending, link_edge, new_block, new_stamp, points_to_view, scalar_bytes,
    start_node
)
from mshadowpy._graph.form cimport (
    DISCARDED, INDEX, MAP, MAX_COST, PRODUCT, REDUCE, Form, Outline, get_form, outline_of
)
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, dense_layout, result_layout
from mshadowpy._ops.dtypes cimport dtype_at, pack_number
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop, cast_loop
from mshadowpy._ops.order cimport MIN_KEPT_RUN, MIN_LANES_RUN
from mshadowpy._storage.memory cimport HOST, device_at, refuse_mixed


cdef inline void begin(Block block, Form form) noexcept:
    start_node(<PyObject*>block, <PyObject*>form)
    block.weight, block.cost, block.reduces = 1, form.cost, form.reduces


cdef inline Block pending_block(const Outline* outline, int device):
    """Its edges must be set before any other code runs."""
    cdef Form form = get_form(outline)
    cdef Block block = new_block(0)
    begin(block, form)
    block.device = device
    return block


cdef inline void connect(Block reader, int position, PyObject* operand) noexcept:
    link_edge(<PyObject*>reader, position, operand)
    # These three are zero in a block that is not pending.
    reader.weight += (<View>operand).block.weight
    reader.cost = min(reader.cost + (<View>operand).block.cost, <int>MAX_COST)
    reader.reduces |= (<View>operand).block.reduces


cdef int common_device(Loop loop, PyObject** operands, int views) except -1:
    cdef int position, device = -1
    for position in range(loop.arity):
        if views >> position & 1:
            if device >= 0 and device != (<View>operands[position]).block.device:
                refuse_mixed(loop.name, device, (<View>operands[position]).block.device)
            device = (<View>operands[position]).block.device
    device_at(device).check_loop(loop)
    return device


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
    cdef Outline outline = outline_of(MAP, layout, <PyObject*>loop, loop.arity)
    for position in range(loop.arity):
        if views >> position & 1:
            outline.operands[position] = <PyObject*>(<View>operands[position]).layout
    cdef Block block = pending_block(&outline, device)
    for position in range(loop.arity):
        if views >> position & 1:
            connect(block, position, operands[position])
        else:
            block.edges[position].block = NULL
            copy_scalar(scalar_bytes(&block.edges[position]), &numbers[position], loop.input_codes[position])
    return block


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
    cdef Layout layout = dense_layout(loop.result, ndim, shape, order)
    cdef Outline outline = outline_of(REDUCE, layout, <PyObject*>loop, 1)
    outline.operands[0], outline.reduced_axes = <PyObject*>operand.layout, axes
    cdef Block block = pending_block(&outline, operand.block.device)
    connect(block, 0, <PyObject*>operand)
    (<Form>block.form).nominal = nominal
    (<Form>block.form).in_lanes = length >= MIN_LANES_RUN and kept_run < MIN_KEPT_RUN
    return block


cdef Block product_node(View left, View right):
    cdef Py_ssize_t[2] shape = [left.layout.shape[0], right.layout.shape[1]]
    cdef Layout layout = dense_layout(left.layout.dtype, 2, shape, NULL)
    cdef Outline outline = outline_of(PRODUCT, layout, NULL, 2)
    outline.operands[0], outline.operands[1] = <PyObject*>left.layout, <PyObject*>right.layout
    cdef Block block = pending_block(&outline, left.block.device)
    connect(block, 0, <PyObject*>left)
    connect(block, 1, <PyObject*>right)
    block.reduces = False
    return block


cdef Block index_node(Py_ssize_t length, int code, int device):
    cdef Layout layout = dense_layout(dtype_at(code), 1, &length, NULL)
    cdef Outline outline = outline_of(INDEX, layout, NULL, 0)
    return pending_block(&outline, device)


cdef int read_back(Block block, View target) except -1:
    """Make a pending block a copy of the view that it was just assigned to."""
    cdef int code = target.layout.dtype.code
    block.drop_node(DISCARDED)  # whatever happens next, what it read has changed
    cdef Loop copy = cast_loop(code, code)
    cdef Outline outline = outline_of(MAP, <Layout>block.layout, <PyObject*>copy, 1)
    outline.operands[0] = <PyObject*>target.layout
    cdef Form form = get_form(&outline)
    Py_XDECREF(block.form)
    begin(block, form)
    block.fused_in = 0
    connect(block, 0, <PyObject*>target)
    return 0


cdef void refresh_costs(Block block, uint64_t stamp) noexcept:
    """Leave out of the estimates what has been stored since the graph was built."""
    cdef PyObject* operand
    cdef int position
    if block.stamp == stamp or not is_pending(block) or block.assumed:
        return
    block.stamp = stamp
    if block.state == MAP:
        block.cost = (<Form>block.form).cost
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
