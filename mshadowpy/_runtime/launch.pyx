"""Binds a lowered pass to its program and to memory, runs it, and gives the blocks that it fills their elements."""

import os
import time

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from mshadowpy._graph.block cimport Block, hold, is_pending, let_go
from mshadowpy._graph.form cimport MEMORY
from mshadowpy._plan.codes cimport COLS, Code
from mshadowpy._plan.geometry cimport Geometry, arrange
from mshadowpy._plan.grid cimport Grid
from mshadowpy._plan.lowering cimport CONSTANT, FILL, MAX_VALUES, Access, Lowering, hold_blocks, mark_computed
from mshadowpy._plan.pattern cimport MAX_PATTERN_NODES, Match, Pattern, Request
from mshadowpy._runtime.accelerator cimport Accelerator
from mshadowpy._runtime.board cimport BOARD_BYTES, post
from mshadowpy._runtime.executor cimport Job, frame_size, run_tile
from mshadowpy._runtime.plans cimport Plan, find_plan, is_compiling, make_plan
from mshadowpy._runtime.program cimport PACK, Program
from mshadowpy._runtime.recipes cimport Practice, Recipe, find_recipe, note_lowered
from mshadowpy._runtime.tape cimport Tape, play, record
from mshadowpy._runtime.threads cimport SHARE_NS, run_tiles, threads_for
from mshadowpy._runtime.tiling cimport choose_tiles, piece_of_split
from mshadowpy._storage.memory cimport HOST, device_at
from mshadowpy._storage.pool cimport give, take, take_or_null
from mshadowpy._storage.system cimport allocate_aligned, ceil_div, free_aligned, now_ns

from mshadowpy._runtime.recipes import drop_void_recipes

cdef enum:
    SIGNAL_NS = 50000000  # how often a long pass looks for Ctrl-C
    MAX_IDLE_ARENA_BYTES = 1 << 23
    MAX_IDLE_LAUNCHES = 8

cdef double WAIT_SECONDS = 5e-5

cdef Launch spare = None
cdef list more_spares = []
cdef PyObject* first_running = NULL  # borrowed, like the rest of that list
running_count = 0


@cython.final
cdef class Launch(Lowering):
    """One pass, from its lowering to its end."""

    def __cinit__(self):
        self.buffers = <char**>PyMem_Malloc(MAX_VALUES * sizeof(char*))
        self.sizes = <Py_ssize_t*>PyMem_Malloc(2 * MAX_VALUES * sizeof(Py_ssize_t))
        self.board = <char*>allocate_aligned(BOARD_BYTES)
        if self.buffers == NULL or self.sizes == NULL or self.board == NULL:
            raise MemoryError()
        memset(self.board, 0, BOARD_BYTES)
        self.job.accesses = self.accesses

    def __dealloc__(self):
        PyMem_Free(self.buffers)
        PyMem_Free(self.sizes)
        free_aligned(self.board)
        free_aligned(self.arena)

    cdef bytes key(self):
        arrange(self, &self.geometry)
        return PyBytes_FromStringAndSize(<char*>self.codes, self.value_count * sizeof(Code))

    cdef bint run(self) except -1:
        """Run the pass, or return False if Python code had to run first: the caller then lowers it again."""
        if self.device != HOST:
            return run_on(<Accelerator>device_at(self.device), self)
        cdef Geometry* geometry = &self.geometry
        arrange(self, geometry)
        cdef double points = geometry.outer.length * geometry.rows.length * geometry.cols.length
        cdef Plan plan = find_plan(self.codes, self.value_count)
        if plan is None:
            make_plan(self.key(), points)
            drop_void_recipes()
            return False
        if not plan.settled and plan.promote(points):
            return False
        if running_count and is_blocked(self):
            time.sleep(WAIT_SECONDS)
            return False
        cdef Practice practice[2]
        practice[0].work_ns = practice[1].work_ns = practice[0].trials = practice[1].trials = 0
        self.job.geometry = geometry
        self.job.strides = self.domain.strides
        self.job.strides_count = self.domain.strides_count
        if plan.settled:
            _displaced = note_lowered(self.request, self, plan, geometry, NULL) if self.request else None
            self.mark_fused()
            execute(self, plan, practice)
            return True
        cdef Program _program = plan.program, _finish = plan.finish  # another thread may replace them meanwhile
        cdef int64_t start_ns = now_ns()
        self.mark_fused()
        execute(self, plan, practice)
        plan.warm(start_ns)
        return True


cdef bint run_on(Accelerator device, Launch launch) except -1:
    cdef Grid grid
    cdef Plan plan = device.prepare(launch, &grid)
    if plan is None:
        drop_void_recipes()
        return False
    _displaced = note_lowered(launch.request, launch, plan, NULL, &grid) if launch.request else None
    launch.mark_fused()
    device.run(launch, plan, &grid, launch.domain.strides)
    return True


cdef bint replay(const Request* request, uint64_t evaluation) except -1:
    cdef Match match
    if spare is None:
        give_launch(take_launch())  # now, since making one may run Python code, which would void the match
    cdef PyObject* recipe = find_recipe(request, evaluation, &match)
    if recipe == NULL:
        return False
    if (<Recipe>recipe).tape is None or running_count:
        return launch_recipe(<Recipe>recipe, &match, evaluation)
    cdef PyObject* pattern = <PyObject*>(<Recipe>recipe).pattern
    cdef char* buffers[MAX_PATTERN_NODES]
    cdef PyObject* block
    cdef int number, count = (<Pattern>pattern).fill_count, first = (<Pattern>pattern).access_count - count
    for number in range(count):
        block = match.blocks[first + number] = match.nodes[(<Pattern>pattern).filled[number]]
        buffers[number] = take_or_null((<Block>block).size_bytes)
        if buffers[number] == NULL:
            while number:
                number -= 1
                give(buffers[number], (<Block>match.blocks[first + number]).size_bytes)
            return launch_recipe(<Recipe>recipe, &match, evaluation)
        match.addresses[first + number] = buffers[number] + <size_t>(<Pattern>pattern).accesses[first + number].data
    mark_outliving(&match, evaluation)
    cdef PyObject* tape = <PyObject*>(<Recipe>recipe).tape
    play(<Tape>tape, match.addresses)
    if (<Pattern>pattern).dismantle(&match, buffers):
        return True
    if count == 1:
        settle(match.blocks[first], buffers[0])
    elif count:
        settle_all(<Pattern>pattern, &match, buffers)
    return True


cdef void settle_all(Pattern given, const Match* match, char** buffers) noexcept:
    """Freeing a block can run Python code, so none is let go until all that the pass fills have their elements."""
    cdef Pattern pattern = given  # that code may drop the recipe
    cdef int number, first = pattern.access_count - pattern.fill_count
    for number in range(pattern.access_count):
        if pattern.accesses[number].role != CONSTANT:
            hold(match.blocks[number])
    for number in range(pattern.fill_count):
        settle(match.blocks[first + number], buffers[number])
    for number in range(pattern.access_count):
        if pattern.accesses[number].role != CONSTANT:
            let_go(match.blocks[number])


cdef inline void mark_outliving(const Match* match, uint64_t evaluation) noexcept:
    cdef int number
    for number in range(match.outliving_count):
        mark_computed(<Block>match.outliving[number], evaluation)


cdef inline bint is_brief(const Practice* practice) noexcept:
    return practice.work_ns < 2 * SHARE_NS  # neither threads nor releasing the GIL would pay


cdef bint launch_recipe(Recipe given, const Match* match, uint64_t evaluation) except -1:
    cdef Recipe recipe = given  # other threads may drop it from the cache
    cdef Launch launch = take_launch()
    cdef Job jobs[2]
    cdef int number, count = 1 + recipe.geometry.split
    try:
        recipe.pattern.bind(match, launch)
        if running_count and is_blocked(launch):
            return False
        mark_outliving(match, evaluation)
        if recipe.pattern.device != HOST:
            (<Accelerator>device_at(recipe.pattern.device)).run(launch, recipe.plan, &recipe.grid, recipe.strides)
            return True
        launch.job.geometry = &recipe.geometry
        launch.job.strides, launch.job.strides_count = recipe.strides, recipe.strides_count
        execute(launch, recipe.plan, recipe.practice)
        for number in range(count):
            if recipe.recorded or not is_brief(&recipe.practice[number]) or recipe.practice[number].setup.threads != 1:
                return True
            jobs[number] = launch.job
            jobs[number].program = <PyObject*>recipe.plan.finish if number else <PyObject*>recipe.plan.program
            jobs[number].setup, jobs[number].finishing = recipe.practice[number].setup, number
        recipe.recorded = True
        try:
            recipe.tape = record(jobs, count)
        except MemoryError:
            pass  # the pass is done, and needs no tape
    finally:
        give_launch(launch)
    return True


cdef int execute(Launch self, Plan plan, Practice* practice) except -1:
    cdef const Geometry* geometry = self.job.geometry
    hold_blocks(self, True)
    try:
        allocate_fills(self)
        if geometry.split:
            run_split(self, plan, practice)
        else:
            self.job.pieces = 0
            run_job(self, <PyObject*>plan.program, geometry.rows.length, geometry.cols.length, practice)
        commit(self)
    finally:
        while self.buffer_count:
            self.buffer_count -= 1
            if self.buffers[self.buffer_count]:
                give(self.buffers[self.buffer_count], self.sizes[self.buffer_count])
        hold_blocks(self, False)
    return 0


cdef inline char* add_buffer(Launch self, Py_ssize_t size_bytes) except NULL:
    self.buffers[self.buffer_count] = take(size_bytes)
    self.sizes[self.buffer_count] = size_bytes
    self.buffer_count += 1
    return self.buffers[self.buffer_count - 1]


cdef inline int allocate_fills(Launch self) except -1:
    cdef int position
    for position in range(self.access_count - self.fill_count, self.access_count):
        self.accesses[position].data += <size_t>add_buffer(self, (<Block>self.accesses[position].block).size_bytes)
    return 0


cdef inline void settle(PyObject* block, char* buffer) noexcept:
    """Give a block its elements, unless it has them: it was asked for twice, or a signal handler has evaluated it."""
    if is_pending(<Block>block):
        (<Block>block).data = buffer
        (<Block>block).drop_node(MEMORY)
    else:
        give(buffer, (<Block>block).size_bytes)


cdef inline void commit(Launch self) noexcept:
    cdef int number
    for number in range(self.fill_count):
        settle(self.accesses[self.access_count - self.fill_count + number].block, self.buffers[number])
        self.buffers[number] = NULL


cdef int run_split(Launch self, Plan plan, Practice* practice) except -1:
    cdef const Geometry* geometry = self.job.geometry
    cdef bint along = geometry.reduced == COLS
    cdef Py_ssize_t kept = geometry.rows.length if along else geometry.cols.length
    cdef Py_ssize_t* itemsizes = self.sizes + MAX_VALUES
    cdef Py_ssize_t pieces = ceil_div(geometry.cols.length if along else geometry.rows.length, piece_of_split(geometry))
    cdef int position
    self.job.pieces = pieces
    self.job.partials = self.buffers + self.buffer_count
    self.job.partial_itemsizes = itemsizes
    for position in range(len(plan.partial_itemsizes)):
        itemsizes[position] = plan.partial_itemsizes[position]
        add_buffer(self, geometry.outer.length * pieces * kept * itemsizes[position])
    self.job.finishing = False
    run_job(self, <PyObject*>plan.program, geometry.rows.length, geometry.cols.length, &practice[0])
    self.job.finishing = True
    return run_job(self, <PyObject*>plan.finish, kept if along else pieces, pieces if along else kept, &practice[1])


cdef bint packs_repeat(const Job* job, Program program) noexcept:
    """Say whether some packed operand is the same from one outer position to the next."""
    cdef int position, argument, axis = job.geometry.outer.axes[job.geometry.outer.count - 1]
    for position in range(program.stage_count):
        argument = program.stages[position].slots[0]
        if program.stages[position].kind == PACK and argument < job.access_count:
            if job.strides[job.accesses[argument].strides].along[axis] == 0:
                return True
    return False


cdef void set_up(Job* job, Program program, Py_ssize_t rows, Py_ssize_t cols, int threads, double work_ns) noexcept:
    cdef const Geometry* geometry = job.geometry
    job.setup.threads = threads
    job.setup.stream = geometry.large and not (job.pieces and job.finishing)
    job.setup.outer_first = geometry.outer.count and (geometry.interleaved or packs_repeat(job, program))
    job.setup.tiling.rows = rows
    job.setup.tiling.cols = cols
    choose_tiles(&job.setup.tiling, geometry, program, job.pieces and not job.finishing, threads, work_ns)
    job.setup.frame_bytes = frame_size(job)


cdef inline int run_job(Launch self, PyObject* program, Py_ssize_t rows, Py_ssize_t cols,
                        Practice* practice) except -1:
    """The practice's setup is used if it is for as many threads as can be had now, and is replaced if not.

    The program is borrowed from its plan: a change to its count would take its line from the workers' caches.
    """
    cdef Job* job = &self.job
    cdef Py_ssize_t tile
    if practice.work_ns == 0:
        practice.work_ns = <double>(job.geometry.outer.length * rows * cols) * (<Program>program).point_ns + 1
        practice.setup.threads = 0
    cdef double work_ns = practice.work_ns
    cdef int threads = 1 if is_brief(practice) else threads_for(work_ns, running_count + is_compiling())
    job.program = program
    job.access_count = self.access_count
    if practice.setup.threads == threads:
        job.setup = practice.setup
    else:
        set_up(job, <Program>program, rows, cols, threads, work_ns)
        practice.setup = job.setup
    threads = <int>min(threads, job.setup.tiling.count)
    if threads * job.setup.frame_bytes > self.arena_bytes:
        grow_arena(self, threads * job.setup.frame_bytes)
    job.frames = self.arena
    if is_brief(practice):
        for tile in range(job.setup.tiling.count):
            run_tile(job, 0, tile, tile == 0)
        return 0
    cdef bint timed = practice.trials > 0
    work_ns = run_released(self, threads, work_ns, timed)
    if timed and practice.trials > 0:
        practice.trials -= 1
        practice.shortest_ns = min(practice.shortest_ns or work_ns, work_ns)
        if practice.trials == 0:
            practice.work_ns, practice.setup.threads = practice.shortest_ns + 1, 0
    return 0


cdef int grow_arena(Launch self, Py_ssize_t size_bytes) except -1:
    free_aligned(self.arena)
    self.arena = <char*>allocate_aligned(size_bytes)
    self.arena_bytes = size_bytes if self.arena else 0
    if self.arena == NULL:
        raise MemoryError(f"cannot allocate {size_bytes:,} bytes of scratch")
    return 0


cdef double run_released(Launch self, int threads, double work_ns, bint timed) except -1:
    """If `timed`, return how long the work would have taken on one thread."""
    global first_running, running_count
    cdef Job* job = &self.job
    cdef double tile_ns = 0
    # A write is never left half done, so it is not interrupted.
    cdef Py_ssize_t rounds = 1 if self.write_count else <Py_ssize_t>(work_ns / threads / SIGNAL_NS) + 1
    cdef Py_ssize_t first = 0, count = job.setup.tiling.count, step = count if rounds == 1 else ceil_div(count, rounds)
    cdef int posted = post(job, self.board) if threads > 1 else 0
    if posted:
        job = <Job*>self.board
    self.thread = PyThread_get_thread_ident()
    self.next_running, first_running = first_running, <PyObject*>self
    running_count += 1
    try:
        while first < count:
            if first:
                PyErr_CheckSignals()
            with nogil:
                run_tiles(run_tile, job, posted, first, min(first + step, count), threads, work_ns / count,
                          &tile_ns if timed else NULL)
            first += step
    finally:
        stop_running(<PyObject*>self)
    return tile_ns * count


cdef void stop_running(PyObject* launch) noexcept:
    global running_count
    cdef PyObject** link = &first_running
    while link[0] != launch:
        link = &(<Launch>link[0]).next_running
    link[0] = (<Launch>launch).next_running
    running_count -= 1


cdef bint is_busy(PyObject* block, bint to_write) noexcept:
    """Say whether a pass of another thread writes `block`, or reads it while this thread means to write."""
    cdef Launch other = <Launch>first_running if first_running else None
    cdef int position
    while other is not None:
        if other.thread != <unsigned long>PyThread_get_thread_ident():
            for position in range(other.access_count):
                if other.accesses[position].block == block and (to_write or other.accesses[position].role >= FILL):
                    return True
        other = <Launch>other.next_running if other.next_running else None
    return False


cdef bint is_blocked(Launch self) noexcept:
    cdef Access* access
    cdef int position
    for position in range(self.access_count):
        access = &self.accesses[position]
        if access.block and is_busy(access.block, access.role >= FILL):
            return True
    return False


cdef int wait_for(Block block, bint to_write) except -1:
    """Return whether it had to wait, and so let other code run."""
    cdef bint waited = False
    while running_count and is_busy(<PyObject*>block, to_write):
        time.sleep(WAIT_SECONDS)
        waited = True
    return waited


cdef Launch take_launch():
    global spare
    cdef Launch launch = spare
    if launch is None:
        return more_spares.pop() if more_spares else Launch.__new__(Launch)
    spare = None
    return launch


cdef list give_launch(Launch launch):
    global spare
    cdef list cuts = None
    launch.request = NULL
    if launch.cuts:
        cuts, launch.cuts = launch.cuts, []
    if launch.arena_bytes > MAX_IDLE_ARENA_BYTES:
        free_aligned(launch.arena)
        launch.arena = NULL
        launch.arena_bytes = 0
    if spare is None:
        spare = launch
    elif len(more_spares) < MAX_IDLE_LAUNCHES:
        more_spares.append(launch)
    return cuts


def _forget_other_threads():
    cdef PyObject* launch = first_running
    while launch:
        if (<Launch>launch).thread != <unsigned long>PyThread_get_thread_ident():
            stop_running(launch)
        launch = (<Launch>launch).next_running


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
