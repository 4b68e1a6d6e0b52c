"""A GPU as the engine sees it: it allocates, copies and runs passes. A pass that has run before runs no Python."""

import contextvars
import threading

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF

from mshadowpy._graph.block cimport Block, is_pending
from mshadowpy._graph.form cimport MEMORY
from mshadowpy._ops.loops cimport Loop
from mshadowpy._plan.codes cimport Code
from mshadowpy._plan.domain cimport Strides
from mshadowpy._plan.grid cimport MAX_KEY, PARTIAL_BYTES, Grid, arrange_grid
from mshadowpy._plan.lowering cimport FILL, Access, Lowering, hold_blocks
from mshadowpy._runtime.accelerator cimport Accelerator
from mshadowpy._runtime.cuda.driver cimport Context, check, cu
from mshadowpy._runtime.cuda.kernels cimport Kernel, Round, Work
from mshadowpy._runtime.cuda.pool cimport Lease, Pool
from mshadowpy._runtime.cuda.streams cimport Queue, order
from mshadowpy._runtime.plans cimport Plan, find_plan, keep_kernels
from mshadowpy._storage.memory cimport HOST, Allocation, device_at
from mshadowpy._storage.system cimport ceil_div

from mshadowpy._codegen.cuda.forms import has_form
from mshadowpy._runtime.cuda.streams import Marker

cdef extern from "Python.h":
    int PyContextVar_Get(object variable, PyObject* default, PyObject** value) except -1

cdef Code key[MAX_KEY]  # of the pass in hand; like its lowering, it is void once Python code has run
cdef dict by_ordinal = {}
cdef object opening = threading.Lock()
cdef Pool pinned = None


@cython.final
cdef class Gpu(Accelerator):
    """One CUDA device. `open_gpu` gives it."""

    def __init__(self, ordinal):
        name = f"cuda:{ordinal}"
        self.context = Context(ordinal)
        self.pool = Pool(self.context, name, False)
        self.default_queue = Queue(self.context, True)
        self.chosen = contextvars.ContextVar(f"stream of {name}", default=None)
        self.known_loops = bytearray()
        Accelerator.__init__(self, name)

    cpdef Queue current_queue(self):
        """Return the queue that this thread's work goes to."""
        cdef PyObject* chosen
        PyContextVar_Get(self.chosen, NULL, &chosen)
        queue = self.default_queue if <object>chosen is None else (<tuple>chosen)[0]
        Py_XDECREF(chosen)
        return <Queue>queue

    def push_queue(self, Queue queue not None):
        """Make a queue the current one, until `pop_queue`."""
        self.chosen.set((queue, self.chosen.get()))

    def pop_queue(self):
        """Undo the last `push_queue`."""
        self.chosen.set(self.chosen.get()[1])

    def new_queue(self):
        """Return a queue that runs beside the others."""
        return Queue(self.context, False)

    def mark(self):
        """Return a marker at the end of the current queue."""
        return Marker(self.current_queue())

    def synchronize(self):
        """Wait for all the work on the device, that of other libraries too."""
        self.context.synchronize(False)

    cdef Allocation allocate(self, Py_ssize_t size_bytes):
        return self.pool.take(size_bytes, self.current_queue())

    cdef Allocation allocate_pinned(self, Py_ssize_t size_bytes):
        global pinned
        if pinned is None:
            pinned = Pool(self.context, "cpu_pinned", True)
        return pinned.take(size_bytes, None)

    cdef int check_loop(self, object loop) except -1:
        cdef int number = (<Loop>loop).number
        if number < len(self.known_loops) and self.known_loops[number]:
            return 0
        if not has_form(loop):
            raise TypeError(f'{loop} has no form on {self.name}; use to_device("cpu") first')
        self.known_loops.extend(bytes(max(number + 1 - len(self.known_loops), 0)))
        self.known_loops[number] = 1
        return 0

    cdef int copy(self, Block target, char* place, Block source, const char* data, Py_ssize_t size_bytes) except -1:
        cdef Queue queue = self.current_queue()
        cdef void* origin = NULL
        cdef int status
        cdef bint to_device = target.device != HOST, from_device = source.device != HOST
        if to_device:
            order(region_of(target), queue, True)
        if from_device:
            order(region_of(source), queue, False)
            origin = (<Gpu>device_at(source.device)).context.handle
        cdef void* former = self.context.enter()
        with nogil:
            if to_device and from_device:
                status = cu.copy_across(place, self.context.handle, data, origin, size_bytes, queue.stream)
            elif to_device:
                status = cu.upload(place, data, size_bytes, queue.stream)
            else:
                status = cu.download(place, data, size_bytes, queue.stream)
        self.context.leave(former)
        check(status, "copy memory")
        # Host code asks no stream before it uses memory, and nor does another device's pool before it frees some.
        return queue.synchronize()

    cdef Plan prepare(self, Lowering lowering, Grid* grid):
        cdef int count = arrange_grid(lowering, grid, key)
        cdef Plan plan = find_plan(key, count)
        if plan is None:
            build(self, PyBytes_FromStringAndSize(<char*>key, count * sizeof(Code)))
        return plan

    cdef int run(self, Lowering lowering, Plan plan, const Grid* grid, const Strides* strides) except -1:
        cdef Work work = Work(lowering.accesses, strides, grid)
        cdef void* former = self.context.enter()
        hold_blocks(lowering, True)
        try:
            run_kernels(self, lowering, &work, <tuple>plan.kernels)
        finally:
            self.context.leave(former)
            hold_blocks(lowering, False)
        return 0


cdef int build(Gpu gpu, bytes described) except -1:
    from mshadowpy._runtime.cuda.compiler import compile_pass

    return keep_kernels(described, tuple([Kernel(gpu.context, image, code) for image, code in compile_pass(described)]))


cdef int run_kernels(Gpu gpu, Lowering lowering, const Work* work, tuple kernels) except -1:
    """Whatever can run out of memory comes before the first launch, so a pass that fails has written nothing."""
    cdef Queue queue = gpu.current_queue()
    cdef list filled = []
    cdef Access* access
    cdef Lease lease
    cdef int position
    for position in range(lowering.access_count):
        access = &lowering.accesses[position]
        if access.role == FILL:
            lease = gpu.pool.take((<Block>access.block).size_bytes, queue)
            filled.append(lease)
            access.data += <size_t>lease.data
            order(lease.region, queue, True)
        elif access.block:
            order(region_of(<Block>access.block), queue, access.role > FILL)
    cdef Round whole = Round(work.grid.length, 1, NULL, NULL)
    if work.grid.rounds:
        run_rounds(gpu, work, kernels, queue)
    else:
        (<Kernel>kernels[0]).launch(work, &whole, queue)
    for position in range(lowering.fill_count):
        access = &lowering.accesses[lowering.access_count - lowering.fill_count + position]
        if is_pending(<Block>access.block):
            (<Block>access.block).adopt(<Lease>filled[position])
            (<Block>access.block).drop_node(MEMORY)
    return 0


cdef int run_rounds(Gpu gpu, const Work* work, tuple kernels, Queue queue) except -1:
    """Reduce pieces, then pieces of their results, until few enough are left for the last kernel."""
    cdef const Grid* grid = work.grid
    cdef Py_ssize_t piece_bytes = grid.units * grid.fold_count * PARTIAL_BYTES, pieces = grid.length, all_pieces = 0
    cdef int number
    for _ in range(grid.rounds):
        pieces = ceil_div(pieces, grid.piece)
        all_pieces += pieces
    cdef Lease scratch = gpu.pool.take(all_pieces * piece_bytes, queue)
    order(scratch.region, queue, True)
    cdef Round stage = Round(grid.length, 1, NULL, scratch.data)
    for number in range(grid.rounds):
        stage.pieces = ceil_div(stage.length, grid.piece)
        (<Kernel>kernels[min(number, 1)]).launch(work, &stage, queue)
        stage = Round(stage.pieces, 1, stage.results, stage.results + stage.pieces * piece_bytes)
    return (<Kernel>kernels[len(kernels) - 1]).launch(work, &stage, queue)


def open_gpu(ordinal):
    """Return the GPU that has this number, starting CUDA if need be."""
    with opening:
        if ordinal not in by_ordinal:
            by_ordinal[ordinal] = Gpu(ordinal)
    return by_ordinal[ordinal]


def open_gpus():
    """Return the GPUs that this process has used."""
    return list(by_ordinal.values())


def pinned_pool():
    """Return the pool of pinned memory, or None if there has been no use for one."""
    return pinned
