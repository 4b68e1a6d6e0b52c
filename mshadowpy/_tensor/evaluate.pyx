"""Evaluation: gives pending blocks their elements, in as few passes as the planner allows."""

from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport (
    Block, View, is_pending, new_stamp, orphan_over_budget, points_to_view, reachable_readers,
)
from mshadowpy._graph.form cimport PRODUCT
from mshadowpy._graph.layout cimport Layout, same_order, same_shape
from mshadowpy._graph.nodes cimport over_cap, refresh_costs
from mshadowpy._plan.lowering cimport FILL
from mshadowpy._plan.pattern cimport MAX_ROOTS, Request
from mshadowpy._runtime.arrays cimport store_product
from mshadowpy._runtime.boxes cimport store_copy
from mshadowpy._runtime.launch cimport Launch, give_launch, replay, take_launch, wait_for


cdef inline bint is_due(Block block) noexcept:
    return block is not None and is_pending(block) and not block.assumed


cdef int store(Block block) except -1:
    """Evaluate one block. This is `store_all` without its lists, for the call that programs make most."""
    if not is_pending(block) or (block.edge_count == 1 and store_copy(block)):
        return 0
    cdef uint64_t evaluation = new_stamp()
    cdef Request request
    request.target, request.count, request.roots[0] = NULL, 1, <PyObject*>block
    return 0 if replay(&request, evaluation) else store_by_lowering(block, &request, evaluation)


cdef int store_by_lowering(Block block, const Request* request, uint64_t evaluation) except -1:
    if block.state == PRODUCT:
        return store_all([block], evaluation, None)
    cdef Launch launch
    cdef list cuts
    while True:
        launch = take_launch()
        launch.request = request
        try:
            block.wanted = True
            launch.begin(<Layout>block.layout, evaluation, False)
            launch.add_root(block)
            launch.finish()
            block.wanted = False
            if not launch.cuts:
                launch.run()
        finally:
            block.wanted = False
            cuts = give_launch(launch)
        if cuts is not None:
            store_cuts(cuts, [block], evaluation, None)
        if not is_pending(block) or replay(request, evaluation):
            return 0


cdef void make_request(Request* request, View target, Block node, list blocks, Py_ssize_t first) noexcept:
    """Ask for the pass that writes `node` to `target`, if those are given, and stores the next few blocks."""
    cdef Py_ssize_t position
    request.target = NULL if target is None else <PyObject*>target
    request.roots[0] = <PyObject*>node
    request.count = target is not None
    for position in range(first, min(first + MAX_ROOTS - request.count, len(blocks))):
        if is_due(<Block>blocks[position]):
            request.roots[request.count] = <PyObject*>blocks[position]
            request.count += 1


cdef int add_roots(Launch launch, list blocks, Py_ssize_t first, void* layout) except -1:
    """Finish a pass over `layout`, with those of the next few blocks that it can store."""
    cdef Py_ssize_t position, end = min(first + MAX_ROOTS, len(blocks))
    cdef Block block
    try:
        for position in range(first, end):
            block = <Block>blocks[position]
            if is_due(block) and block.state != PRODUCT and block.device == launch.device:
                block.wanted = True
                if same_shape(<Layout>block.layout, <Layout>layout) and launch.has_room():
                    if same_order(<Layout>block.layout, <Layout>layout) or launch.write_count:
                        launch.add_root(block)
        return launch.finish()
    finally:
        for position in range(first, end):
            if blocks[position] is not None:
                (<Block>blocks[position]).wanted = False


cdef int store_cuts(list cuts, list roots, uint64_t evaluation, list report) except -1:
    cdef Block block
    if len(cuts) > 1 and len(roots) > 1 and any([block in roots for block in cuts]):
        del cuts[1:]  # together they would only cut each other again
    store_all(cuts, evaluation, report)
    cdef uint64_t stamp = new_stamp()
    for block in roots:
        if block is not None:
            refresh_costs(block, stamp)
    return 0


cdef int note_pass(Launch launch, list report) except -1:
    """Treat the pass as run, and add its key, its points and the blocks that it fills to the report."""
    cdef int position
    cdef Block block
    filled = []
    launch.mark_fused()
    for position in range(launch.access_count):
        if launch.accesses[position].role == FILL:
            block = <Block>launch.accesses[position].block
            block.assumed = True
            filled.append(block)
    extents = tuple([launch.domain.extents[position] for position in range(launch.domain.count)])
    report.append((launch.key(), extents, filled))
    return 0


cdef bint factors_are_ready(Block product, uint64_t evaluation, list report) except -1:
    """If they are not, see to that and return False: other code has run, so the caller must look again."""
    cdef Block left = <Block>product.edges[0].block, right = <Block>product.edges[1].block
    if is_due(left) or is_due(right):
        store_all([left, right], evaluation, report)
        return False
    return not wait_for(left, False) and not wait_for(right, False)


cdef int run_product(Block block, list report) except -1:
    if report is None:
        return store_product(block)
    block.assumed = True
    report.append((None, (<Layout>block.layout).shape_tuple(), [block]))
    return 0


cdef int store_all(list blocks, uint64_t evaluation, list report) except -1:
    """Evaluate blocks, or with a `report` only plan that. Each is taken off the list as soon as it is stored."""
    cdef Py_ssize_t first = 0
    cdef Block block
    cdef Request request
    cdef Launch launch
    cdef list cuts
    while first < len(blocks):
        block = <Block>blocks[first]
        if not is_due(block):
            blocks[first] = None
            first += 1
        elif block.state == PRODUCT:
            if factors_are_ready(block, evaluation, report):
                run_product(block, report)
        elif report is not None or not store_copy(block):
            make_request(&request, None, None, blocks, first)
            if report is None and replay(&request, evaluation):
                continue
            launch = take_launch()
            launch.request = &request
            try:
                launch.begin(<Layout>block.layout, evaluation, report is not None)
                launch.device = block.device
                add_roots(launch, blocks, first, block.layout)
                if not launch.cuts and report is None:
                    launch.run()
                elif not launch.cuts:
                    note_pass(launch, report)
            finally:
                cuts = give_launch(launch)
            if cuts is not None:
                store_cuts(cuts, blocks[first:first + MAX_ROOTS], evaluation, report)
    return 0


cdef list due_blocks(views, str name):
    """The views' pending blocks. The largest reductions lead, since their passes can store the rest on the way."""
    cdef list blocks = []
    cdef Block block
    cdef bint ordered = True
    for view in views:
        if not isinstance(view, View):
            raise TypeError(f"{name} takes tensors, not {type(view).__name__}")
        block = (<View>view).block
        if is_pending(block):
            ordered &= not blocks or priority(<Block>blocks[len(blocks) - 1]) <= priority(block)
            blocks.append(block)
    if not ordered:
        blocks.sort(key=lambda block: priority(block))
    return blocks


cdef inline double priority(Block block) noexcept:
    return -<double>(<Layout>block.layout).size * (2.0 ** 64 if block.reduces else 1)


cdef bint replay_views(object views, uint64_t evaluation) except -1:
    """Try the recipe of a tuple's first pass, with no list made. Return whether that has left nothing to do."""
    cdef Request request
    cdef PyObject* view
    cdef PyObject* block
    cdef Py_ssize_t position
    if type(views) is not tuple or len(<tuple>views) > MAX_ROOTS:
        return False
    request.target, request.count = NULL, 0
    for position in range(len(<tuple>views)):
        view = PyTuple_GET_ITEM(views, position)
        if not points_to_view(view):
            return False
        request.roots[request.count] = <PyObject*>(<View>view).block
        request.count += is_pending(<Block>request.roots[request.count])
    if request.count and not replay(&request, evaluation):
        return False
    for position in range(len(<tuple>views)):
        block = <PyObject*>(<View>PyTuple_GET_ITEM(views, position)).block
        if is_pending(<Block>block):
            return False
    return True


cdef int store_views(object views) except -1:
    cdef uint64_t evaluation = new_stamp()
    if not replay_views(views, evaluation):
        store_all(due_blocks(views, "eval"), evaluation, None)
    return keep_budget()


def evaluate(*tensors):
    """Compute tensors now, sharing passes. Return the tensor, or the tuple of several."""
    store_views(tensors)
    return tensors[0] if len(tensors) == 1 else tensors


cdef int note_marks(Block block, dict marks) except -1:
    cdef int position
    if is_pending(block) and block not in marks:
        marks[block] = block.fused_in
        for position in range(block.edge_count):
            if block.edges[position].block:
                note_marks(<Block>block.edges[position].block, marks)
    return 0


def plan_passes(tensors):
    """Return, for each pass that evaluation would run, its key, its extents and the bytes that it stores on the way.

    A matrix product has None for a key.
    """
    cdef list blocks = due_blocks(tensors, "explain"), report = []
    cdef dict marks = {}
    cdef Block block
    for block in blocks:
        note_marks(block, marks)
    try:
        store_all(blocks[:], new_stamp(), report)
    finally:
        for block, mark in marks.items():
            block.assumed = False
            block.fused_in = mark
        stamp = new_stamp()
        for block in blocks:
            refresh_costs(block, stamp)
    wanted = set(blocks)
    return [(key, extents, sum([block.size_bytes for block in filled if block not in wanted]))
            for key, extents, filled in report]


cdef int prepare(Block block, bint to_write) except -1:
    if block.data == NULL:
        keep_budget()
        store(block)
        block.ensure_memory()
    return store_readers(block) if to_write else wait_for(block, False)


cdef int store_readers(Block block) except -1:
    """Leave nothing that can be reached depending on the block, and no pass using it."""
    cdef list readers
    while True:
        readers = reachable_readers(block)
        if readers is not None:
            store_all(readers, new_stamp(), None)
        elif not wait_for(block, True):
            return 0


cdef int store_orphans_readers() except -1:
    cdef Block block = orphan_over_budget()
    while block is not None:
        try:
            store_readers(block)
        except MemoryError:
            pass  # those tensors stay pending; the line that is running did not ask for them
        block = orphan_over_budget()
    return 0


cdef int find_held(Block block, uint64_t stamp, list held) except -1:
    cdef int position
    cdef Block operand
    for position in range(block.edge_count):
        operand = <Block>block.edges[position].block if block.edges[position].block else None
        if is_due(operand) and operand.stamp != stamp:
            operand.stamp = stamp
            if operand.handles and operand.cost:
                held.append(operand)
            find_held(operand, stamp, held)
    return 0


cdef int keep_cap(Block block) except -1:
    """Store a new node's operands if the graph behind it has grown too large.

    That happens in a loop, whose next round will need the other tensors that the program holds in the graph too.
    """
    cdef int position
    if over_cap(block):
        due = [<Block>block.edges[position].block for position in range(block.edge_count)
               if block.edges[position].block]
        find_held(block, new_stamp(), due)
        store_all(due, new_stamp(), None)
        refresh_costs(block, new_stamp())
    return 0
