"""Streams and events as programs see them. On the CPU, where work is done when its call returns, they do nothing."""

import time
from typing import Self

from mshadowpy._storage.device import CPU, CUDA, gpu_ordinal, is_host
lazy from mshadowpy._runtime.cuda.gpu import Gpu, open_gpu
lazy from mshadowpy._runtime.cuda.streams import Marker


def gpu_named(device: object) -> Gpu | None:
    """Return the GPU that has this name, starting it if need be; or None for the host."""
    if is_host(device):
        return None
    ordinal = gpu_ordinal(device)
    return open_gpu(ordinal)


class Event:
    """The point that a device's current stream has been given work up to. `Stream.record` makes one on any stream."""

    def __init__(self, device: str = CUDA) -> None:
        gpu = gpu_named(device)
        self.device = CPU if gpu is None else gpu.name
        self._seconds = time.perf_counter()
        self._marker: Marker | None = None if gpu is None else gpu.mark()

    @property
    def done(self) -> bool:
        """Whether the work before it has finished."""
        return self._marker is None or self._marker.is_reached()

    def synchronize(self) -> None:
        """Wait until the work before it has finished."""
        if self._marker is not None:
            self._marker.synchronize()

    def seconds_since(self, start: Event) -> float:
        """Wait for both events, and return the time between them by the device's clock."""
        if start.device != self.device:
            raise ValueError(f"seconds_since: the events are on different devices, {self.device} and {start.device}")
        if self._marker is None or start._marker is None:
            return self._seconds - start._seconds
        start.synchronize()
        self.synchronize()
        return self._marker.seconds_since(start._marker)


class Stream:
    """A queue of work that runs beside a device's others. Inside `with stream:`, what is evaluated goes to it.

    A tensor that is used on several streams is ordered by events, with no call from the program.
    """

    def __init__(self, device: str = CUDA) -> None:
        self._gpu = gpu_named(device)
        self._queue = None if self._gpu is None else self._gpu.new_queue()
        self.device = CPU if self._gpu is None else self._gpu.name

    @property
    def handle(self) -> int | None:
        """The driver's CUstream, for other libraries; None on the CPU."""
        return None if self._queue is None else self._queue.handle

    def __enter__(self) -> Self:
        if self._gpu is not None and self._queue is not None:
            self._gpu.push_queue(self._queue)
        return self

    def __exit__(self, *raised: object) -> None:
        if self._gpu is not None:
            self._gpu.pop_queue()

    def synchronize(self) -> None:
        """Wait until its work has finished."""
        if self._queue is not None:
            self._queue.synchronize()

    def record(self) -> Event:
        """Return an event that follows the work which it has been given so far."""
        with self:
            return Event(self.device)

    def wait(self, event: Event) -> None:
        """Make the work that it is given from now on wait for an event."""
        if not isinstance(event, Event):
            raise TypeError(f"wait takes an ms.Event, not {type(event).__name__}")
        if self._queue is not None and event._marker is not None:
            self._queue.wait(event._marker)
        else:
            event.synchronize()

    def __repr__(self) -> str:
        return f"Stream({self.device!r})"
