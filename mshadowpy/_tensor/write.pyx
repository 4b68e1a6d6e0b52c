"""The write rule: before a block changes, whatever still depends on it is evaluated, in the same pass if it can be."""

import numpy as np

from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport (
    PADDING_COPY, READ_ONLY, VALUE, Block, View, is_foreign, is_pending, is_view, is_whole, loop_of, new_stamp,
    new_view, reachable_readers
)
from mshadowpy._graph.form cimport DISCARDED, PRODUCT
from mshadowpy._graph.layout cimport Layout, copy_layout, get_layout, same_layout, same_shape
from mshadowpy._graph.nodes cimport map_node, read_back
from mshadowpy._ops.dtypes cimport is_python_number
from mshadowpy._ops.loops cimport cast_loop
from mshadowpy._plan.overlap cimport overlaps
from mshadowpy._plan.pattern cimport Request
from mshadowpy._runtime.accelerator cimport PINNED, place_of
from mshadowpy._runtime.arrays cimport multiply_into
from mshadowpy._runtime.boxes cimport SMALL_RUN_BYTES
from mshadowpy._runtime.copies cimport move_run
from mshadowpy._runtime.launch cimport Launch, give_launch, replay, take_launch
from mshadowpy._storage.memory cimport HOST, device_at, refuse_mixed
from mshadowpy._tensor.convert cimport as_view, copy_across, copy_view, export, transfer, warn_if_lossy
from mshadowpy._tensor.evaluate cimport (
    add_roots, factors_are_ready, make_request, readable, resident, store, store_all, store_cuts, writable
)

cdef enum:
    MAX_WRITES = 16  # of one pass
    MAX_SHARED_READERS = 8  # that a write's own pass stores

# One assignment of a pass. Everything is borrowed.
cdef struct Write:
    PyObject* target  # a view
    PyObject* node  # a new block of its shape
    PyObject* exempt  # a pending block that may be left reading the target, since the caller sees to it; or NULL

cdef enum Outcome:
    AGAIN  # once the launch's cuts, if it has any, are stored
    READERS_FIRST
    WRITTEN
    IMPOSSIBLE

cdef list NO_READERS = []
cdef tuple REAL_SCALARS = (np.floating, np.integer, np.bool, bool)


cdef int check_writable(View target) except -1:
    if target.flags & VALUE:
        raise TypeError("this tensor stands for a scalar, and does not support item assignment")
    if target.flags & PADDING_COPY:
        raise ValueError("assignment destination is read-only: it is a reshaped copy of a container with padded rows, "
                         "so a write would not reach the container; create that with pad=False")
    if target.flags & READ_ONLY:
        raise ValueError("assignment destination is read-only")
    return 0


cdef bint fit_the_pass(list readers, Layout layout) noexcept:
    if len(readers) > MAX_SHARED_READERS:
        return False
    for reader in readers:
        if not same_shape(<Layout>(<Block>reader).layout, layout):
            return False
    return True


cdef list readers_at_risk(Write* writes, int count):
    """The pending blocks that a program can reach, that read a target, and that are not among the values."""
    cdef list readers = NO_READERS, more
    cdef int position
    for position in range(count):
        if writes[position].exempt:
            (<Block>writes[position].exempt).exempt = True
    for position in range(count):
        more = reachable_readers((<View>writes[position].target).block)
        if more is not None:
            readers = list(dict.fromkeys(readers + more)) if readers else more
    for position in range(count):
        if writes[position].exempt:
            (<Block>writes[position].exempt).exempt = False
    return readers


cdef Outcome try_writes(Launch launch, Write* writes, int count, list readers) except? AGAIN:
    cdef int position
    for position in range(count):
        if not launch.has_room():
            return IMPOSSIBLE
        launch.add_write(<View>writes[position].target, <Block>writes[position].node)
    add_roots(launch, readers, 0, <void*>(<View>writes[0].target).layout)
    if launch.cuts:
        return AGAIN
    if readers and not launch.fills(readers):
        return READERS_FIRST
    if overlaps(launch):
        return READERS_FIRST if readers else IMPOSSIBLE
    return WRITTEN if launch.run() else AGAIN


cdef bint write_together(Write* writes, int count) except -1:
    """Do writes of one shape in one pass, or return False if that would use what it has overwritten."""
    cdef Layout layout = (<View>writes[0].target).layout
    cdef uint64_t evaluation = new_stamp()
    cdef list readers, cuts
    cdef Launch launch
    cdef Request request
    cdef Outcome outcome
    cdef int position
    for position in range(count):
        if (<View>writes[position].target).block.data == NULL:
            resident(<View>writes[position].target)
    while True:
        readers = readers_at_risk(writes, count)
        if readers and not fit_the_pass(readers, layout):
            store_all(readers, evaluation, None)
            continue
        make_request(&request, <View>writes[0].target, <Block>writes[0].node, readers, 0)
        if count == 1 and replay(&request, evaluation):
            return True
        launch = take_launch()
        launch.request = &request if count == 1 else NULL
        try:
            launch.begin(layout, evaluation, False)
            outcome = try_writes(launch, writes, count, readers)
        finally:
            cuts = give_launch(launch)
        if outcome == WRITTEN or outcome == IMPOSSIBLE:
            return outcome == WRITTEN
        if cuts is not None:
            store_cuts(cuts, [<Block>writes[position].node for position in range(count)], evaluation, None)
        elif outcome == READERS_FIRST:
            store_all(readers, evaluation, None)


cdef inline bint can_read_back(View source, View target) noexcept:
    """Say whether, once `source` is assigned to `target`, the target will hold all of the source's block."""
    return (is_whole(source) and source.layout.dtype is target.layout.dtype and not is_foreign(target)
            and same_shape(source.layout, target.layout) and source.block is not target.block)


cdef inline int settle_source(View source, View target) except -1:
    """After a write, stop an exempt source from depending on what the target held before."""
    if is_pending(source.block):
        read_back(source.block, target)
        if is_foreign(target):  # another thread has exported it meanwhile
            store(source.block)
    return 0


cdef Block copy_node(View target, object source):
    cdef PyObject* operand = <PyObject*>source
    cdef int code = target.layout.dtype.code
    return map_node(cast_loop(code, code), &operand, copy_layout(target.layout, target.layout.dtype, None))


cdef int place_node(Block node, int device) except -1:
    """Put a node of numbers alone on its target's device. Any other is on the wrong one."""
    cdef int position
    for position in range(node.edge_count):
        if node.edges[position].block:
            refuse_mixed(loop_of(node).name, node.device, device)
    node.device = device
    return device_at(device).check_loop(loop_of(node))


cdef int write_node(View target, Block node, View temporary) except -1:
    """Write a new node, of the target's shape. A `temporary` that it reads is used up."""
    cdef Write write = Write(<PyObject*>target, <PyObject*>node, NULL)
    cdef Block copy
    if node.device != target.block.device:
        place_node(node, target.block.device)
    if target.layout.size == 0:
        return 0
    if temporary is not None and temporary.block.handles == 1 and temporary.block.reader_count == 1:
        write.exempt = <PyObject*>temporary.block
    if not write_together(&write, 1):
        store(node)
        copy = copy_node(target, new_view(node, <Layout>node.layout, 0, 0))
        write.node = <PyObject*>copy
        write_together(&write, 1)
    if write.exempt and is_pending(temporary.block):
        temporary.block.drop_node(DISCARDED)
    return 0


cdef View fit_value(View target, object value):
    """The value as a view that broadcasts to the target."""
    cdef View source = as_view(value, target.layout.dtype)
    cdef Layout layout = source.layout, goal = target.layout
    cdef int axis, lead = layout.ndim - goal.ndim
    for axis in range(layout.ndim):
        if layout.shape[axis] != 1 and (axis < lead or layout.shape[axis] != goal.shape[axis - lead]):
            raise ValueError(f"could not broadcast input array from shape {layout.shape_tuple()} "
                             f"into shape {goal.shape_tuple()}")
    warn_if_lossy(layout.dtype, goal.dtype)
    if lead <= 0:
        return source
    layout = get_layout(layout.dtype, goal.ndim, layout.shape + lead, layout.strides + lead)
    return new_view(source.block, layout, source.offset_bytes, 0)


cdef int check_direction(View target, View source) except -1:
    """Host memory may be assigned to a device. The other way, only pinned memory is a target: that is its purpose."""
    if source.block.device != HOST and place_of(target.block) != PINNED:
        refuse_mixed("assignment", target.block.device, source.block.device)
    return 0


cdef View beside(View target, View source):
    if source.block.device == target.block.device:
        return source
    check_direction(target, source)
    if source.block.device == HOST and source.layout.dtype is not target.layout.dtype:
        source = copy_view(source, copy_layout(source.layout, target.layout.dtype, None))  # the host has every cast
    return transfer(source, target.block.device)


cdef int write_across(View target, View source) except -1:
    if not target.layout.dense or not same_layout(source.layout, target.layout):
        return write_value(target, beside(target, source), False)
    check_direction(target, source)
    return copy_across(target, source)


cdef bint write_product(View target, View source) except -1:
    """Have BLAS write a pending product straight into the target, unless that holds one of its factors."""
    cdef Block product = source.block
    while product.state == PRODUCT and not factors_are_ready(product, new_stamp(), None):
        pass
    out = export(target, True)  # which stores the product if it reads the target
    if product.state != PRODUCT:
        return False
    multiply_into(product, out)
    del out
    settle_source(source, target)
    return True


cdef inline bint is_small_move(View source, View target) noexcept:
    """Say whether a copy is one run of bytes, and too short to be worth a pass."""
    return (target.layout.dense and 0 < target.layout.high <= SMALL_RUN_BYTES and not is_pending(source.block)
            and same_layout(source.layout, target.layout) and target.block.device == HOST)


cdef int write_value(View target, object value, bint temporary) except -1:
    """`target[...] = value`."""
    check_writable(target)
    cdef bint is_scalar = not is_view(value) and (is_python_number(value) or isinstance(value, REAL_SCALARS))
    cdef Block node = copy_node(target, value) if is_scalar else None
    if node is not None:
        return write_node(target, node, None)
    if is_scalar:
        raise OverflowError(f"{value!r} is out of bounds for {target.layout.dtype.descr}")
    cdef View source = fit_value(target, value)
    if source.block.device != target.block.device:
        return write_across(target, source)
    if source.block is target.block and source.offset_bytes == target.offset_bytes:
        if same_layout(source.layout, target.layout):
            return 0  # as the last step of `t[index] += x`
    if is_small_move(source, target):
        readable(source)
        move_run(writable(target), source.block.data + source.offset_bytes, target.layout.high)
        return 0
    node = copy_node(target, source)
    if not can_read_back(source, target):
        return write_node(target, node, source if temporary and source is value else None)
    if source.block.state == PRODUCT and write_product(target, source):
        return 0
    cdef Write write = Write(<PyObject*>target, <PyObject*>node, <PyObject*>source.block)
    if write_together(&write, 1):
        return settle_source(source, target)
    store(source.block)
    return write_node(target, node, None)


cdef bint assign_together(list pairs) except -1:
    cdef Write writes[MAX_WRITES]
    cdef View target, source
    cdef list nodes = [copy_node(target, source) for target, source in pairs]
    for position, (target, source) in enumerate(pairs):
        exempt = <PyObject*>source.block if can_read_back(source, target) else NULL
        writes[position] = Write(<PyObject*>target, <PyObject*>nodes[position], exempt)
    if not write_together(writes, len(pairs)):
        return False
    for position, (target, source) in enumerate(pairs):
        if writes[position].exempt:
            settle_source(source, target)
    return True


cdef list group_by_shape(list pairs):
    """Gather writes of one shape and device, unless two may reach the same elements: those keep their order."""
    cdef View target
    cdef dict groups = {}
    cdef set blocks = {target.block for target, _ in pairs}
    cdef bint apart = len(blocks) == len(pairs) and not any([(<Block>block).writers for block in blocks])
    cdef Py_ssize_t run = 0
    last = None
    for pair in pairs:
        shape = (<View>pair[0]).layout.shape_tuple()
        run += not apart and shape != last
        last = shape
        groups.setdefault((shape, run, (<View>pair[0]).block.device), []).append(pair)
    return [group[at:at + MAX_WRITES] for group in groups.values() for at in range(0, len(group), MAX_WRITES)]


def assign(targets, values):
    """Write each value into its target, in one pass where shapes allow. Every value is read before any write."""
    if isinstance(targets, View):
        targets, values = (targets,), (values,)
    targets, values = list(targets), list(values)
    if len(targets) != len(values):
        raise ValueError(f"assign: {len(targets)} targets but {len(values)} values")
    cdef View target, source
    cdef list pairs = []
    cdef set written = set()
    for item in targets:
        if not isinstance(item, View):
            raise TypeError(f"assign: a target must be a tensor, not {type(item).__name__}")
        check_writable(item)
        written.add((<View>item).block)
    for target, value in zip(targets, values):
        source = beside(target, fit_value(target, value))
        # Each value becomes a tensor of its own, which the write rule then protects from the other writes.
        if not can_read_back(source, target) or source.block in written:
            source = copy_view(source, copy_layout(target.layout, target.layout.dtype, None))
        if target.layout.size:
            pairs.append((target, source))
    for target, _ in pairs:
        resident(target)  # so that no allocation fails between two writes
    for group in group_by_shape(pairs):
        if not assign_together(group):
            for target, source in group:
                write_value(target, source, False)
