"""Pools of device memory and of pinned memory. The driver takes far longer to allocate than to launch a kernel."""

cimport cython

from mshadowpy._runtime.cuda cimport driver
from mshadowpy._runtime.cuda.driver cimport OUT_OF_MEMORY, Context, check, cu
from mshadowpy._runtime.cuda.streams cimport Queue, Usage, order
from mshadowpy._storage.memory cimport Allocation

cdef enum:
    UNIT_BITS = 9  # the smallest region has 512 bytes
    STEPS = 16  # sizes per doubling
    SIZE_CLASSES = 64 * STEPS
    MAX_SEARCHED = 8  # idle regions that are looked at for one of the right queue
    CACHED_SHARE = 4  # a pool that has over 1/4 of the device's memory idle gives it back before it asks for more
    MAX_PINNED_CACHED_BYTES = 1 << 30
    PORTABLE = 1  # CU_MEMHOSTALLOC_PORTABLE: pinned for every device


@cython.final
@cython.no_gc
cdef class Region(Usage):
    """Memory, and the queues that use it."""


@cython.final
@cython.no_gc
cdef class Lease(Allocation):
    """A block's hold on a region."""

    def __dealloc__(self):
        if self.pool is not None:
            self.pool.used_bytes -= self.size_bytes
            self.pool.cached_bytes += self.region.size_bytes
            self.region.following = <Region>self.pool.idle[self.region.size_class]
            self.pool.idle[self.region.size_class] = self.region
        elif self.region is not None and not driver.forked:
            try:
                self.region.wait()  # its owner knows nothing of our streams, and may reuse it at once
            except RuntimeError:
                pass  # nothing runs after a fault, and the next call on the device reports it


cdef Lease foreign_lease(char* data, object keeper, Queue queue):
    cdef Lease lease = Lease.__new__(Lease)
    lease.region = Region.__new__(Region)
    lease.region.writer = queue
    lease.data = data
    lease.keeper = keeper
    return lease


cdef inline Py_ssize_t rounded_size(Py_ssize_t size_bytes, int* size_class) noexcept:
    cdef Py_ssize_t last = max(size_bytes, 1) - 1
    cdef int shift = UNIT_BITS
    while last >> shift >= 2 * STEPS:
        shift += 1
    size_class[0] = STEPS * (shift - UNIT_BITS) + <int>(last >> shift)
    return ((last >> shift) + 1) << shift


cdef Region reuse(Pool pool, int size_class, Queue queue):
    cdef Region first = <Region>pool.idle[size_class], before = None, region = first
    if first is None:
        return None
    for _ in range(MAX_SEARCHED):
        if region is None or (region.writer is queue and not region.lent):
            break
        before, region = region, region.following
    if region is None or region.writer is not queue:
        before, region = None, first
    if region.lent:
        pool.context.synchronize(True)
    elif region.borrower is not None:
        queue.follow(region.borrower)
        order(region, queue, True)
    region.lent, region.borrower = False, None
    if before is None:
        pool.idle[size_class] = region.following
    else:
        before.following = region.following
    region.following = None
    pool.cached_bytes -= region.size_bytes
    return region


cdef int request(Pool pool, Region region) except -1:
    cdef void* former = pool.context.enter()
    cdef int status
    if pool.pinned:
        status = cu.allocate_pinned(&region.data, region.size_bytes, PORTABLE)
    else:
        status = cu.allocate(&region.data, region.size_bytes)
    pool.context.leave(former)
    return status


cdef Py_ssize_t device_bytes(Context context, bint in_all) except -1:
    cdef size_t free_bytes = 0, total_bytes = 0
    cdef void* former = context.enter()
    cdef int status = cu.memory_info(&free_bytes, &total_bytes)
    context.leave(former)
    check(status, "measure its memory")
    return total_bytes if in_all else free_bytes


cdef int run_out(Pool pool, Py_ssize_t size_bytes) except -1:
    left = "" if pool.pinned else f", and {device_bytes(pool.context, False):,} are free"
    raise MemoryError(f"cannot allocate {size_bytes:,} bytes on {pool.name}, even with the pool emptied: "
                      f"tensors hold {pool.used_bytes:,}{left}")


@cython.final
@cython.no_gc
cdef class Pool:
    """Idle regions by size, for a device or for the host's pinned memory."""

    def __init__(self, Context context not None, str name, bint pinned):
        self.context = context
        self.name = name
        self.pinned = pinned
        self.idle = [None] * SIZE_CLASSES
        self.max_cached_bytes = MAX_PINNED_CACHED_BYTES if pinned else device_bytes(context, True) // CACHED_SHARE

    cdef Lease take(self, Py_ssize_t size_bytes, Queue queue):
        cdef int status, size_class
        if driver.forked:
            self.context.enter()  # which raises
        if <size_t>size_bytes > (<size_t>-1) // 4:
            run_out(self, size_bytes)
        cdef Py_ssize_t rounded_bytes = rounded_size(size_bytes, &size_class)
        cdef Lease lease = Lease.__new__(Lease)
        cdef Region region = reuse(self, size_class, queue)
        if region is None:
            region = Region.__new__(Region)
            region.size_bytes = rounded_bytes
            region.size_class = size_class
            if self.cached_bytes > self.max_cached_bytes:
                self.empty()
            status = request(self, region)
            if status == OUT_OF_MEMORY:
                self.empty()
                status = request(self, region)
            if status == OUT_OF_MEMORY:
                run_out(self, size_bytes)
            check(status, "allocate memory")
        lease.region = region
        lease.pool = self
        lease.data = region.data
        lease.size_bytes = size_bytes
        self.used_bytes += size_bytes
        return lease

    cpdef int empty(self) except -1:
        """Give the idle regions back to the driver, once the work that is queued on them is done."""
        cdef Region region
        cdef int size_class
        if self.cached_bytes == 0 or driver.forked:
            return 0
        self.context.synchronize(True)
        cdef void* former = self.context.enter()
        for size_class in range(SIZE_CLASSES):
            while self.idle[size_class] is not None:
                region = <Region>self.idle[size_class]
                self.idle[size_class] = region.following
                self.cached_bytes -= region.size_bytes
                if self.pinned:
                    cu.deallocate_pinned(region.data)
                else:
                    cu.deallocate(region.data)
        self.context.leave(former)
        return 0
