"""The thread pool. Workers claim tiles, the caller works too, and it never waits for one that has not started."""

import operator
import os

from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock, PyThread_type_lock
)
from libc.stdint cimport int64_t
from libc.string cimport memset

from mshadowpy._storage.system cimport (
    allocate_aligned, atomic_add, atomic_exchange, atomic_load, fence, now_ns, pause, prefetch, publish, yield_core
)

from mshadowpy._runtime.cores import default_threads

cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)

cdef enum:
    SPIN_NS = 100000  # an idle worker looks for a job this long, which is too short to hold up BLAS, then sleeps
    SHARE_NS = 2200  # the least work that is worth handing to one more thread that is awake
    WAKE_NS = 40000  # and to one that must be woken first
    BATCH_NS = 2000  # a claim waits for the writes before it, so short tiles are claimed together
    BALANCED_NS = 20000  # a worker with less to do than this reports without looking for more

# A line of cache takes 0.1 to 0.2 us to move between cores, so what a worker needs to start and to report is on one.
# A job lasts until all its tiles are reported, so whoever has claimed one may read the job until it reports.
cdef struct Share:  # a thread's tiles: the same ones in each pass, so that they stay in its cache
    int64_t left  # how many are unclaimed, if it is above 0
    int64_t reported  # how many tiles, of any share, the worker has finished
    TileRunner runner
    void* job
    int64_t last  # the tile that is claimed last
    int direction  # from one tile to the next
    int batch  # the most tiles to claim at once
    int threads  # whose shares to take tiles from afterwards
    char padding[84]

cdef struct Worker:
    int64_t asleep
    PyThread_type_lock bell
    char padding[112]

cdef struct Pool:
    int64_t taken  # by a caller; any other runs its tiles alone
    int64_t last_job_ns  # when it ended
    int64_t jobs

cdef Pool pool
cdef Share* shares = <Share*>allocate_aligned(MAX_THREADS * sizeof(Share))
if shares == NULL:
    raise MemoryError()
memset(shares, 0, MAX_THREADS * sizeof(Share))
cdef Worker workers[MAX_THREADS]
cdef int started = 1  # with the caller
cdef int limit = 0  # 0 until it is first asked for


cdef int64_t drain(Share* share, int worker, int64_t done, bint is_own) noexcept nogil:
    """Run tiles of a share while it has any. `done` counts the worker's tiles of this job, and is returned."""
    cdef int64_t left, place, claim = 1
    while True:
        left = atomic_add(&share.left, -claim)
        for place in range(left, max(left - claim, 0), -1):
            share.runner(share.job, worker, share.last - share.direction * (place - 1), done == 0)
            done += 1
        if left <= claim:
            return done
        if is_own:
            claim = min(share.batch, (left - claim + 1) // 2)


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
            if atomic_load(&share.left) > 0:
                return
            pause()
    atomic_exchange(&worker.asleep, 1)
    # Whoever clears the flag settles it: if a caller has, it rings, and the ring must be taken.
    if atomic_load(&share.left) <= 0 or not atomic_exchange(&worker.asleep, 0):
        PyThread_acquire_lock(worker.bell, WAIT_LOCK)


cdef void serve(void* number) noexcept nogil:
    cdef int worker = <int><size_t>number
    cdef Share* share = &shares[worker]
    cdef void* last_job = NULL
    cdef int64_t done
    while True:
        await_tiles(&workers[worker], share)
        prefetch(last_job)  # which is likely this one's too, and arrives while the first tile is claimed
        prefetch(<char*>last_job + 64)
        prefetch(<char*>last_job + 128)
        done = drain(share, worker, 0, True)
        if done:
            last_job = share.job
            publish(&share.reported, take_from_others(worker, share.threads, done))


cdef void offer(Share* share, Py_ssize_t first, Py_ssize_t end, Share job) noexcept nogil:
    share.runner, share.job, share.direction, share.batch, share.threads = (
        job.runner, job.job, job.direction, job.batch, job.threads)
    share.last = end - 1 if job.direction > 0 else first
    publish(&share.reported, 0)
    publish(&share.left, end - first)


cdef void run_tiles(TileRunner runner, void* job, Py_ssize_t first, Py_ssize_t end, int threads,
                    double tile_ns) noexcept nogil:
    cdef Py_ssize_t tile, count = end - first
    cdef int worker, spins = 0
    # Every other job takes its tiles last to first, and so begins with those that the one before left in the cache.
    cdef bint reverse = atomic_add(&pool.jobs, 1) & 1
    threads = <int>min(threads, count)
    if threads < 2 or atomic_exchange(&pool.taken, 1):
        for tile in range(first, end):
            runner(job, 0, first + end - 1 - tile if reverse else tile, tile == first)
        publish(&pool.last_job_ns, now_ns())
        return
    cdef Share common
    common.runner, common.job, common.direction = runner, job, -1 if reverse else 1
    common.batch = <int>(BATCH_NS / (tile_ns + 1)) + 1
    common.threads = threads if count * tile_ns > threads * BALANCED_NS else 0
    for worker in range(threads - 1, -1, -1):  # the caller starts first, so a tile that is left over is its own
        offer(&shares[worker], end - count * (threads - worker) // threads,
              end - count * (threads - worker - 1) // threads, common)
    fence()
    for worker in range(1, threads):
        if atomic_load(&workers[worker].asleep) and atomic_exchange(&workers[worker].asleep, 0):
            PyThread_release_lock(workers[worker].bell)
    count -= take_from_others(0, threads, drain(&shares[0], 0, 0, True))
    while reported(threads) < count:
        spins += 1
        if spins > 4096:
            yield_core()
        pause()
    publish(&pool.last_job_ns, now_ns())
    publish(&pool.taken, 0)


cdef inline int64_t reported(int threads) noexcept nogil:
    cdef int64_t total = 0
    cdef int worker
    for worker in range(1, threads):
        total += atomic_load(&shares[worker].reported)
    return total


cdef int worth_waking(int threads, double work_ns) noexcept:
    """Return how many of these threads to use, given that the caller must wake or start each one that is not awake."""
    cdef int worker, wakes = <int>min(work_ns / WAKE_NS - 1, <double>MAX_THREADS)
    for worker in range(1, threads):
        if worker < started and not atomic_load(&workers[worker].asleep):
            continue
        if wakes <= 0:
            # One more pays only if further passes follow closely, as the last one did.
            return worker + (now_ns() - atomic_load(&pool.last_job_ns) < SPIN_NS // 2)
        wakes -= 1
    return threads


cdef int threads_for(double work_ns, int others) noexcept:
    global started
    cdef int threads = <int>min(<double>(limit - others), work_ns / SHARE_NS)
    if threads < 2:
        return 1
    threads = worth_waking(threads, work_ns)
    while started < threads:
        workers[started].asleep = 0
        workers[started].bell = PyThread_allocate_lock()
        if workers[started].bell == NULL:
            break
        PyThread_acquire_lock(workers[started].bell, WAIT_LOCK)
        if PyThread_start_new_thread(serve, <void*><size_t>started) == <unsigned long>-1:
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
    memset(shares, 0, MAX_THREADS * sizeof(Share))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
