"""The thread pool. Workers claim tiles, the caller works too, and it never waits for one that has not started."""

import operator
import os

from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock, PyThread_type_lock
)
from libc.stdint cimport int64_t

from mshadowpy._storage.system cimport atomic_add, atomic_exchange, atomic_load, now_ns, pause, prefetch, yield_core

from mshadowpy._runtime.cores import default_threads

cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)

cdef enum:
    SPIN_NS = 100000  # an idle worker looks for a job this long, which is too short to hold up BLAS, then sleeps
    SHARE_NS = 3500  # the least work that is worth handing to one more thread that is awake
    WAKE_NS = 40000  # and to one that must be woken first

# Each on its own cache lines.
cdef struct Share:  # a thread's tiles: the same ones in each pass, so that they stay in its cache
    int64_t next
    int64_t first, end
    char padding[104]

cdef struct Worker:
    int64_t asleep
    PyThread_type_lock bell
    char padding[112]

cdef struct Pool:
    int64_t serial  # odd while a job is open
    TileRunner runner
    void* job
    int threads
    bint backwards
    char padding[128]
    int64_t inside  # workers that may be looking at the job
    char more_padding[128]
    int64_t taken  # by a caller; any other runs its tiles alone
    int64_t last_job_ns  # when it ended

cdef Pool pool
cdef Share shares[MAX_THREADS]
cdef Worker workers[MAX_THREADS]
cdef bint backwards = False
cdef int started = 1  # with the caller
cdef int limit = 0  # 0 until it is first asked for


cdef void work(int worker) noexcept nogil:
    cdef Share* share
    cdef int64_t tile
    cdef int turn
    cdef bint is_first = True
    for turn in range(pool.threads):
        share = &shares[(worker + turn) % pool.threads]
        while turn == 0 or atomic_load(&share.next) < share.end:
            tile = atomic_add(&share.next, 1)
            if tile >= share.end:
                break
            pool.runner(pool.job, worker, share.first + share.end - 1 - tile if pool.backwards else tile, is_first)
            is_first = False


cdef inline bint is_new(int64_t serial, int64_t done) noexcept nogil:
    return serial & 1 and serial != done


cdef void await_job(Worker* worker, int64_t done) noexcept nogil:
    cdef int64_t deadline = now_ns() + SPIN_NS
    while now_ns() < deadline:
        for _ in range(64):
            if is_new(atomic_load(&pool.serial), done):
                return
            pause()
    atomic_exchange(&worker.asleep, 1)
    # Whoever clears the flag settles it: if a caller has, it rings, and the ring must be taken.
    if not is_new(atomic_load(&pool.serial), done) or not atomic_exchange(&worker.asleep, 0):
        PyThread_acquire_lock(worker.bell, WAIT_LOCK)


cdef void serve(void* number) noexcept nogil:
    cdef int worker = <int><size_t>number
    cdef int64_t serial, done = 0
    cdef bint needed = True
    while True:
        if needed:
            await_job(&workers[worker], done)
        else:
            atomic_exchange(&workers[worker].asleep, 1)
            PyThread_acquire_lock(workers[worker].bell, WAIT_LOCK)
        needed = True
        prefetch(&shares[worker])
        prefetch(pool.job)
        prefetch(<char*>pool.job + 64)
        atomic_add(&pool.inside, 1)
        serial = atomic_load(&pool.serial)
        if is_new(serial, done):
            done = serial
            needed = worker < pool.threads
            if needed:
                work(worker)
        atomic_add(&pool.inside, -1)


cdef void run_tiles(TileRunner runner, void* job, Py_ssize_t first, Py_ssize_t end, int threads) noexcept nogil:
    cdef Py_ssize_t tile
    cdef int worker, spins = 0
    global backwards
    # Every other job takes its tiles last to first, and so begins with those that the one before left in the cache.
    cdef bint reverse = not backwards
    backwards = reverse
    threads = <int>min(threads, end - first)
    if threads < 2 or atomic_exchange(&pool.taken, 1):
        for tile in range(first, end):
            runner(job, 0, first + end - 1 - tile if reverse else tile, tile == first)
        pool.last_job_ns = now_ns()
        return
    pool.runner = runner
    pool.job = job
    pool.threads = threads
    pool.backwards = reverse
    for worker in range(threads):
        shares[worker].next = shares[worker].first = first + (end - first) * worker // threads
        shares[worker].end = first + (end - first) * (worker + 1) // threads
    atomic_add(&pool.serial, 1)
    for worker in range(1, threads):
        if atomic_load(&workers[worker].asleep) and atomic_exchange(&workers[worker].asleep, 0):
            PyThread_release_lock(workers[worker].bell)
    work(0)
    atomic_add(&pool.serial, 1)
    while atomic_load(&pool.inside):
        spins += 1
        if spins > 4096:
            yield_core()
        pause()
    pool.last_job_ns = now_ns()
    atomic_exchange(&pool.taken, 0)


cdef int worth_waking(int threads, double work_ns) noexcept:
    """Return how many of these threads to use, given that the caller must wake or start each one that is not awake."""
    cdef int worker, wakes = <int>min(work_ns / WAKE_NS - 1, <double>MAX_THREADS)
    for worker in range(1, threads):
        if worker < started and not atomic_load(&workers[worker].asleep):
            continue
        if wakes <= 0:
            # One more pays only if further passes follow closely, as the last one did.
            return worker + (now_ns() - pool.last_job_ns < SPIN_NS // 2)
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
    pool.serial = pool.inside = pool.taken = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
