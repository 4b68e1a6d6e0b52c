"""CUDA's streams and events, and the order that they keep among the uses of a piece of memory."""

cimport cython

from mshadowpy._runtime.cuda cimport driver
from mshadowpy._runtime.cuda.driver cimport NOT_READY, Context, check, cu

cdef enum:
    NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING: no implicit order with the default stream
    TIMED = 0  # CU_EVENT_DEFAULT
    UNTIMED = 2  # CU_EVENT_DISABLE_TIMING
    MAX_READERS = 16  # a further one waits for them all, so that memory never keeps many dead streams alive


cdef int record(Context context, void* event, void* stream) except -1:
    cdef void* former = context.enter()
    cdef int status = cu.record_event(event, stream)
    context.leave(former)
    return check(status, "record an event")


cdef int queue_wait(Context context, void* stream, void* event) except -1:
    """The wait is for what the event stands for now, so the event can be recorded again at once."""
    cdef void* former = context.enter()
    cdef int status = cu.queue_wait(stream, event, 0)
    context.leave(former)
    return check(status, "order two streams")


@cython.final
@cython.no_gc
cdef class Queue:
    """A stream: the device's default one, or a new one."""

    def __init__(self, Context context not None, bint is_default):
        cdef void* former = context.enter()
        cdef int status = cu.create_event(&self.event, UNTIMED)
        self.context = context
        if is_default:
            self.stream = <void*>DEFAULT_HANDLE
        elif status == 0:
            status = cu.create_stream(&self.stream, NON_BLOCKING)
        context.leave(former)
        check(status, "create a stream")

    def __dealloc__(self):
        # The driver keeps both until their work is done.
        if self.event and not driver.forked:
            cu.destroy_event(self.event)
        if <size_t>self.stream > DEFAULT_HANDLE and not driver.forked:
            cu.destroy_stream(self.stream)

    @property
    def handle(self):
        return <size_t>self.stream

    cdef int follow(self, Queue other) except -1:
        """Make what is queued here from now on wait for all that `other` holds."""
        if other is not self:
            record(other.context, other.event, other.stream)
            queue_wait(self.context, self.stream, other.event)
        return 0

    cdef int follow_foreign(self, void* stream) except -1:
        if stream != self.stream:
            record(self.context, self.event, stream)
            queue_wait(self.context, self.stream, self.event)
        return 0

    cdef int lead_foreign(self, void* stream) except -1:
        if stream != self.stream:
            record(self.context, self.event, self.stream)
            queue_wait(self.context, stream, self.event)
        return 0

    cpdef int synchronize(self) except -1:
        cdef void* former = self.context.enter()
        cdef int status
        with nogil:
            status = cu.wait_for_stream(self.stream)
        self.context.leave(former)
        return check(status, "finish a stream's work")

    def wait(self, Marker marker not None):
        """Make what is queued here from now on wait for a marker."""
        queue_wait(self.context, self.stream, marker.event)


@cython.final
@cython.no_gc
cdef class Marker:
    """An event, recorded at what is now the end of a queue."""

    cdef Context context
    cdef void* event

    def __init__(self, Queue queue not None):
        cdef void* former = queue.context.enter()
        cdef int status = cu.create_event(&self.event, TIMED)
        self.context = queue.context
        self.context.leave(former)
        check(status, "create an event")
        record(self.context, self.event, queue.stream)

    def __dealloc__(self):
        if self.event and not driver.forked:
            cu.destroy_event(self.event)

    def is_reached(self):
        """Say whether the work before it is done."""
        cdef void* former = self.context.enter()
        cdef int status = cu.query_event(self.event)
        self.context.leave(former)
        return status != NOT_READY and check(status, "query an event") == 0

    def synchronize(self):
        """Wait until the work before it is done."""
        cdef void* former = self.context.enter()
        cdef int status
        with nogil:
            status = cu.wait_for_event(self.event)
        self.context.leave(former)
        check(status, "wait for an event")

    def seconds_since(self, Marker start not None):
        """Return the time on the GPU from another marker to this one. Both must have been reached."""
        cdef float milliseconds = 0
        cdef void* former = self.context.enter()
        cdef int status = cu.elapsed_ms(&milliseconds, start.event, self.event)
        self.context.leave(former)
        check(status, "time two events")
        return milliseconds / 1000.0


@cython.no_gc
cdef class Usage:
    """Reads on several queues run side by side. A write waits for them, and they wait for a write."""

    cdef int reorder(self, Queue queue, bint to_write) except -1:
        if self.writer is None:
            self.writer = queue
            return 0
        if not to_write and self.readers is not None and queue in self.readers:
            return 0
        queue.follow(self.writer)
        if not to_write and self.readers is None:
            self.readers = [queue]
        elif not to_write and len(self.readers) < MAX_READERS:
            self.readers.append(queue)
        else:
            for reader in self.readers or ():
                queue.follow(reader)
            self.writer, self.readers = queue, None
        return 0

    cdef int wait(self) except -1:
        """Return once no queue is using the memory."""
        for queue in [self.writer, *(self.readers or ())]:
            if queue is not None:
                (<Queue>queue).synchronize()
        return 0
