"""The thread pool. Workers claim tiles, the caller works too, and it never waits for one that has not started."""

import operator
import os

from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock, PyThread_type_lock
)
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from mshadowpy._storage.system cimport (
    LINE_BYTES, allocate_aligned, atomic_add, atomic_exchange, atomic_load, ceil_div, fence, now_ns, pause, prefetch,
    publish, start_thread, yield_core
)

from mshadowpy._runtime.cores import default_threads

cdef enum:
    SPIN_NS = 100000  # an idle worker looks for a job this long, then sleeps
    OFFER_NS = 250  # what each worker adds to a job, which n threads then do in work / n + n * OFFER_NS
    WAKE_NS = 40000  # the least work that is worth handing to a thread that must be woken first
    REVERSED_NS = 200000  # with more work for each thread, little of it is in a core's own cache, and going back costs
    BATCH_NS = 20000  # a claim waits for the writes before it, and starts a new run of memory, so tiles go in batches

# A line of cache takes up to 0.2 us to move between cores, so what a worker needs to start is on one.
# A job lasts until all its tiles are reported, so whoever has claimed one may read the job until it reports.
cdef struct Share:  # a thread's tiles: the same ones in each pass, so that they stay in its cache
    int64_t left  # how many are unclaimed, if it is above 0
    TileRunner runner
    void* job
    int64_t last  # the tile that is claimed last
    int64_t batch  # the most tiles to claim at once
    int job_bytes
    int direction  # from one tile to the next
    int threads  # whose shares to take tiles from afterwards; 0 in a job that is too short for that
    char padding[76]
    int64_t reported  # how many tiles, of any share and any job, the worker has finished
    char more_padding[120]

cdef struct Worker:
    int64_t asleep
    PyThread_type_lock bell
    char padding[112]

cdef struct Pool:
    int64_t taken  # by a caller; any other runs its tiles alone
    int64_t jobs

cdef Pool pool
cdef Share* shares = <Share*>allocate_aligned(MAX_THREADS * sizeof(Share))
if shares == NULL:
    raise MemoryError()
memset(shares, 0, MAX_THREADS * sizeof(Share))
cdef Worker workers[MAX_THREADS]
cdef int64_t reports_seen[MAX_THREADS]  # by the callers, which spares them a look before each job
cdef int64_t last_end_ns = 0  # when the last job that wanted more threads ended
cdef int64_t wants_more = 0  # the job that is about to run is such a one
cdef int started = 1  # with the caller
cdef int limit = 0  # 0 until it is first asked for


cdef int64_t drain(Share* share, int worker, int64_t done, bint is_own) noexcept nogil:
    """Run tiles of a share while it has any. `done` counts the worker's tiles of this job, and is returned."""
    cdef int64_t left, tile, count, step, line
    cdef int64_t claim = max(atomic_load(&share.batch), 1) if is_own else 1  # that of another job will do
    while True:
        left = atomic_add(&share.left, -claim)
        if left <= 0:
            return done
        for line in range(0 if done else ceil_div(share.job_bytes, LINE_BYTES)):
            prefetch(<char*>share.job + line * LINE_BYTES)
        count = min(left, claim)
        tile, step = share.last - share.direction * (left - 1), share.direction
        if step < 0 and share.threads:  # memory is prefetched best upwards
            tile, step = tile - count + 1, 1
        for _ in range(count):
            share.runner(share.job, worker, tile, done == 0)
            tile += step
            done += 1
        if left <= claim:
            return done
        claim = min(share.batch, (left - claim + (1 if is_own else 3)) // (2 if is_own else 4))


cdef int64_t take_from_others(int worker, int threads, int64_t done) noexcept nogil:
    cdef int turn, other
    for other in range(threads):
        prefetch(&shares[other])
    for turn in range(1, threads):
        other = (worker + turn) % threads
        if atomic_load(&shares[other].left) > 0:
            done = drain(&shares[other], worker, done, False)
    return done


cdef void await_tiles(Worker* worker, Share* share) noexcept nogil:
    cdef int64_t deadline = now_ns() + SPIN_NS
    while now_ns() < deadline:
        for _ in range(256):
            if atomic_add(&share.left, 0) > 0:  # which takes the line for writing, so the claim need not
                return
            pause()
        yield_core()  # to a thread of BLAS, if the program has gone on to a product
    atomic_exchange(&worker.asleep, 1)
    # Whoever clears the flag settles it: if a caller has, it rings, and the ring must be taken.
    if atomic_load(&share.left) <= 0 or not atomic_exchange(&worker.asleep, 0):
        PyThread_acquire_lock(worker.bell, WAIT_LOCK)


cdef void serve(void* number) noexcept nogil:
    cdef int worker = <int><size_t>number
    cdef Share* share = &shares[worker]
    cdef int64_t done
    while True:
        await_tiles(&workers[worker], share)
        done = drain(share, worker, 0, True)
        if done:
            # Unlike a plain store, this also comes after the writes that bypass the cache.
            atomic_add(&share.reported, take_from_others(worker, share.threads, done))


cdef void offer(Share* share, Py_ssize_t first, Py_ssize_t end, Share job) noexcept nogil:
    share.runner, share.job, share.direction, share.threads = job.runner, job.job, job.direction, job.threads
    publish(&share.batch, max(min(job.batch, (end - first) // 2) if job.threads else end - first, 1))
    share.last = end - 1 if job.direction > 0 else first
    share.job_bytes = job.job_bytes
    publish(&share.left, end - first)


cdef void run_alone(TileRunner runner, void* job, Py_ssize_t first, Py_ssize_t end, Py_ssize_t batch) noexcept nogil:
    """Run batches from the last to the first."""
    cdef Py_ssize_t tile, start, stop = end
    while stop > first:
        start = max(stop - batch, first)
        for tile in range(start, stop):
            runner(job, 0, tile, stop == end and tile == start)
        stop = start


cdef void run_tiles(TileRunner runner, void* job, int job_bytes, Py_ssize_t first, Py_ssize_t end, int threads,
                    double tile_ns, double* measured_ns=NULL) noexcept nogil:
    cdef Py_ssize_t own, count = end - first
    cdef int worker, spins = 0
    cdef int64_t start_ns = now_ns() if measured_ns else 0
    threads = <int>min(threads, count)
    # Every other job takes its tiles last to first, and so begins with those that the one before left in the cache.
    cdef bint reverse = count * tile_ns < threads * REVERSED_NS and atomic_add(&pool.jobs, 1) & 1
    cdef bint is_long = count * tile_ns > threads * BALANCED_NS
    cdef Share common
    common.batch = <int>(BATCH_NS / (tile_ns + 1)) + 1
    if threads < 2 or atomic_exchange(&pool.taken, 1):
        run_alone(runner, job, first, end, count if not reverse else common.batch if is_long else 1)
        if measured_ns:
            measured_ns[0] = <double>(now_ns() - start_ns) / count
        note_end()
        return
    common.runner, common.job, common.direction = runner, job, -1 if reverse else 1
    common.threads, common.job_bytes = threads if is_long else 0, job_bytes
    for worker in range(threads - 1, -1, -1):  # the caller starts first, so a tile that is left over is its own
        offer(&shares[worker], end - count * (threads - worker) // threads,
              end - count * (threads - worker - 1) // threads, common)
    fence()
    for worker in range(1, threads):
        if atomic_load(&workers[worker].asleep) and atomic_exchange(&workers[worker].asleep, 0):
            PyThread_release_lock(workers[worker].bell)
    own = drain(&shares[0], 0, 0, True)
    if measured_ns:
        measured_ns[0] = <double>(now_ns() - start_ns) / own if own else tile_ns
    cdef int64_t goal = count
    for worker in range(1, threads):
        prefetch(&shares[worker].reported)
        goal += reports_seen[worker]
    goal -= take_from_others(0, threads, own)
    while reported(threads) < goal:
        spins += 1
        if spins > 4096:
            yield_core()
        pause()
    publish(&pool.taken, 0)
    note_end()


cdef inline void note_end() noexcept nogil:
    if atomic_load(&wants_more):
        publish(&wants_more, 0)
        publish(&last_end_ns, now_ns())


cdef inline int64_t reported(int threads) noexcept nogil:
    cdef int64_t total = 0
    cdef int worker
    for worker in range(1, threads):
        reports_seen[worker] = atomic_load(&shares[worker].reported)
        total += reports_seen[worker]
    return total


cdef int worth_waking(int threads, double work_ns) noexcept:
    """Return how many of these threads to use, given that the caller must wake or start each one that is not awake."""
    cdef int worker, wakes = <int>min(work_ns / WAKE_NS - 1, <double>MAX_THREADS)
    for worker in range(1, threads):
        if worker < started and not atomic_load(&workers[worker].asleep):
            continue
        if wakes <= 0:
            # One more pays only if further passes follow closely, as the last one did.
            publish(&wants_more, 1)
            return worker + (now_ns() - atomic_load(&last_end_ns) < SPIN_NS // 2)
        wakes -= 1
    return threads


cdef int threads_for(double work_ns, int others) noexcept:
    global started
    if work_ns < 2 * SHARE_NS or limit - others < 2:
        return 1
    cdef double useful = min(work_ns / SHARE_NS, sqrt(work_ns / OFFER_NS))
    cdef int threads = worth_waking(<int>min(<double>(limit - others), useful), work_ns)
    while started < threads:
        workers[started].asleep = 0
        workers[started].bell = PyThread_allocate_lock()
        if workers[started].bell == NULL:
            break
        PyThread_acquire_lock(workers[started].bell, WAIT_LOCK)
        if not start_thread(serve, <void*><size_t>started):
            break
        started += 1
    return min(threads, started)


def get_num_threads():
    """Return the most threads that a pass uses."""
    if limit == 0:
        set_num_threads(default_threads())
    return limit


def set_num_threads(n):
    """Set the most threads that a pass uses, the calling one among them. Results do not depend on it."""
    global limit
    if operator.index(n) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {n}")
    limit = min(n, <int>MAX_THREADS)


def _forget_workers():
    global started
    started = 1
    pool.taken = 0
    memset(reports_seen, 0, sizeof(reports_seen))
    memset(shares, 0, MAX_THREADS * sizeof(Share))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
