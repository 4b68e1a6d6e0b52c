"""A bounded pool of 64-byte aligned buffers. Reusing one spares the page faults that dominate a large result."""

import math
import os
from typing import NamedTuple

import numpy as np

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock, PyThread_type_lock
)
from libc.stdint cimport int64_t
from libc.string cimport memmove

from mshadowpy._storage.system cimport (
    allocate_aligned, free_aligned, map_pages, now_ns, offer_pages, round_up, sleep_ms, start_thread, top_bit,
    unmap_pages
)

cdef enum:
    LARGE_BYTES = 1 << 20  # from here on a buffer is a mapping of its own
    # From here on the system may take an idle buffer's pages. Telling it so takes a fifth of the time of a pass, so a
    # thread does that for the buffers that no loop has asked for again soon.
    OFFERED_BYTES = 1 << 24
    OFFER_DELAY_MS = 50
    SMALL_CLASSES = 64
    MAX_SMALL_CACHED_BYTES = 1 << 25
    MAX_LARGE_CACHED_BYTES = 1 << 30
    MAX_LARGE_CACHED = 64
    MAX_IDLE_NS = 2000000000

cdef struct Idle:
    char* data
    Py_ssize_t size_bytes
    int64_t since_ns
    bint to_offer

cdef char* small_lists[SMALL_CLASSES]  # each idle buffer starts with the address of the next
cdef Idle large[MAX_LARGE_CACHED]  # oldest first
cdef int large_count = 0
cdef PyThread_type_lock large_lock = PyThread_allocate_lock()  # for changing those, against the thread that offers them
if large_lock == NULL:
    raise MemoryError()
cdef bint offering = False  # that thread is running
cdef Py_ssize_t used_bytes = 0, small_cached_bytes = 0, large_cached_bytes = 0


cdef inline Py_ssize_t size_class(Py_ssize_t size_bytes, int* index) noexcept:
    """Round up to one of four sizes per doubling."""
    cdef Py_ssize_t last = max(size_bytes, 1) - 1
    cdef int shift = top_bit(last | 256) - 2
    index[0] = 4 * (shift - 6) + <int>(last >> shift)
    return ((last >> shift) + 1) << shift


cdef inline Py_ssize_t mapped_size(Py_ssize_t size_bytes) noexcept:
    """Round up to one of sixteen sizes per doubling. Pages that are never touched cost nothing."""
    cdef Py_ssize_t unit = LARGE_BYTES // 16
    while size_bytes // 32 >= unit:
        unit *= 2
    return round_up(size_bytes, unit)


cdef inline void lock_large() noexcept nogil:
    PyThread_acquire_lock(large_lock, WAIT_LOCK)


cdef inline void unlock_large() noexcept nogil:
    PyThread_release_lock(large_lock)


cdef void offer_idle(void* unused) noexcept nogil:
    """A thread's work, until no buffer is waiting to be offered."""
    global offering
    cdef int position
    cdef bint waiting = True
    while waiting:
        sleep_ms(OFFER_DELAY_MS)
        lock_large()
        waiting = False
        for position in range(large_count):
            if large[position].to_offer and now_ns() - large[position].since_ns > OFFER_DELAY_MS * 1000000LL:
                offer_pages(large[position].data, large[position].size_bytes)
                large[position].to_offer = False
            waiting |= large[position].to_offer
        offering = waiting
        unlock_large()


cdef char* remove_large(int position) noexcept:
    global large_count, large_cached_bytes
    cdef char* data = large[position].data
    large_cached_bytes -= large[position].size_bytes
    large_count -= 1
    memmove(&large[position], &large[position + 1], (large_count - position) * sizeof(Idle))
    return data


cdef void unmap_oldest() noexcept:
    cdef Py_ssize_t size_bytes = large[0].size_bytes
    unmap_pages(remove_large(0), size_bytes)


cdef void unmap_stale(int64_t now) noexcept:
    while large_count and now - large[0].since_ns > MAX_IDLE_NS:
        unmap_oldest()


cdef void drop_cached() noexcept:
    global small_cached_bytes
    cdef char* data
    cdef int index
    lock_large()
    while large_count:
        unmap_oldest()
    unlock_large()
    for index in range(SMALL_CLASSES):
        while small_lists[index]:
            data = small_lists[index]
            small_lists[index] = (<char**>data)[0]
            free_aligned(data)
    small_cached_bytes = 0


cdef char* try_take(Py_ssize_t size_bytes) noexcept:
    global small_cached_bytes
    cdef char* data = NULL
    cdef int index
    if size_bytes < LARGE_BYTES:
        size_bytes = size_class(size_bytes, &index)
        data = small_lists[index]
        if data == NULL:
            return <char*>allocate_aligned(size_bytes)
        small_lists[index] = (<char**>data)[0]
        small_cached_bytes -= size_bytes
        return data
    if <size_t>size_bytes > (<size_t>-1) // 4:
        return NULL
    size_bytes = mapped_size(size_bytes)
    lock_large()
    for index in range(large_count - 1, -1, -1):
        if large[index].size_bytes == size_bytes:
            data = remove_large(index)
            break
    unmap_stale(now_ns())
    unlock_large()
    return data if data else <char*>map_pages(size_bytes)


cdef char* take_or_null(Py_ssize_t size_bytes) noexcept:
    global used_bytes
    cdef char* data = try_take(size_bytes)
    if data == NULL:
        drop_cached()
        data = try_take(size_bytes)
    used_bytes += size_bytes if data else 0
    return data


cdef char* take(Py_ssize_t size_bytes) except NULL:
    cdef char* data = take_or_null(size_bytes)
    if data == NULL:
        raise MemoryError(f"cannot allocate {size_bytes:,} bytes")
    return data


cdef void give(char* data, Py_ssize_t size_bytes) noexcept:
    global used_bytes, small_cached_bytes, large_cached_bytes, large_count, offering
    cdef int index
    used_bytes -= size_bytes
    if size_bytes < LARGE_BYTES:
        size_bytes = size_class(size_bytes, &index)
        if small_cached_bytes + size_bytes > MAX_SMALL_CACHED_BYTES:
            free_aligned(data)
        else:
            (<char**>data)[0] = small_lists[index]
            small_lists[index] = data
            small_cached_bytes += size_bytes
        return
    size_bytes = mapped_size(size_bytes)
    if size_bytes > MAX_LARGE_CACHED_BYTES:
        unmap_pages(data, size_bytes)
        return
    cdef int64_t now = now_ns()
    lock_large()
    unmap_stale(now)
    while large_count == MAX_LARGE_CACHED or large_cached_bytes + size_bytes > MAX_LARGE_CACHED_BYTES:
        unmap_oldest()
    if size_bytes >= OFFERED_BYTES and not offering:
        offering = start_thread(offer_idle, NULL)
        if not offering:
            offer_pages(data, size_bytes)
    large[large_count] = Idle(data, size_bytes, now, offering and size_bytes >= OFFERED_BYTES)
    large_count += 1
    large_cached_bytes += size_bytes
    unlock_large()


def _forget_offering():
    """That thread changes nothing but flags, so the child needs only a lock that nobody holds."""
    global large_lock, offering
    cdef PyThread_type_lock fresh = PyThread_allocate_lock()
    if fresh == NULL:
        raise MemoryError()
    large_lock, offering = fresh, False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_offering)


class MemoryInfo(NamedTuple):
    """Bytes that tensors hold, and bytes that the pool keeps for the next ones."""

    in_use: int
    cached: int


def memory_info():
    """Return the bytes that are `in_use` by tensors, and those `cached` for reuse."""
    return MemoryInfo(used_bytes, small_cached_bytes + large_cached_bytes)


def empty_cache():
    """Give the cached bytes back to the system."""
    drop_cached()


@cython.final
cdef class Buffer:
    """Pooled memory, as the base of an ndarray."""

    cdef char* data
    cdef Py_ssize_t size_bytes

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size_bytes, False, flags)

    def __dealloc__(self):
        if self.data:
            give(self.data, self.size_bytes)


def empty_array(shape, dtype, order="C"):
    """Return an uninitialised ndarray on pooled memory."""
    dtype = np.dtype(dtype)
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer.size_bytes = max(math.prod(shape) * dtype.itemsize, 0)
    buffer.data = take(buffer.size_bytes)
    return np.ndarray(shape, dtype, buffer, 0, None, order)
