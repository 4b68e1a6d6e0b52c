"""Moving stored elements into an array of any strides, in bounded pieces."""

import itertools
import mmap
import os
from collections import deque
from collections.abc import Callable
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .arrays import SCRATCH_BYTES, TRANSFER_BYTES, Array, DType, Progress, bytes_of, carrier, split

# Reading a cached file is bound by page faults and copying, which threads share once each has a few pieces.
PARALLEL_BYTES = 4 * TRANSFER_BYTES
MAX_THREADS = 8


class Staged:
    """A queue of bytes. Its slabs return to the system as the array fills, so the two are never both whole."""

    def __init__(self, size: int) -> None:
        self._missing = size
        self._slabs: deque[memoryview] = deque()
        self._room = memoryview(b"")

    def write(self, chunk: bytes) -> None:
        rest = memoryview(chunk)
        while rest:
            if not self._room:
                size = min(self._missing, TRANSFER_BYTES)
                # malloc would keep freed slabs for itself.
                slab = mmap.mmap(-1, size, access=mmap.ACCESS_COPY) if size == TRANSFER_BYTES else bytearray(size)
                self._room = memoryview(slab)
                self._slabs.append(self._room)
                self._missing -= size
            count = min(len(rest), len(self._room))
            self._room[:count] = rest[:count]
            self._room, rest = self._room[count:], rest[count:]

    def readinto(self, target: memoryview) -> int:
        slab = self._slabs.popleft()
        count = min(len(slab), len(target))
        target[:count] = slab[:count]
        if count < len(slab):
            self._slabs.appendleft(slab[count:])
        return count


def fill(array: Array, stored: DType, readinto: Callable[[memoryview], int], progress: Progress | None) -> int:
    """Fill an array of any strides from elements of dtype `stored`; give the number of bytes received."""
    if array.dtype.kind == "b":
        stored = np.dtype(np.uint8)  # The cast to bool turns every other byte than 0 into 1.
    array = array.view(carrier(array.dtype))
    direct = array.flags.c_contiguous and array.dtype == stored
    scratch = None if direct else np.empty(min(array.size, SCRATCH_BYTES // stored.itemsize), stored)
    received = 0
    for part in split(array, TRANSFER_BYTES if direct else SCRATCH_BYTES):
        landing = part if scratch is None else scratch[: part.size]
        missing = bytes_of(landing)
        while missing:
            count = readinto(missing)
            if not count:
                return received
            received += count
            missing = missing[count:]
        if scratch is not None:
            part[...] = landing.reshape(part.shape)
        if progress:
            progress(part.nbytes)
    return received


def fill_in_parallel(array: Array, stored: DType, descriptor: int, offset: int, threads: int) -> int:
    """`fill` from a file's bytes at `offset`, on several threads. The file's position is not used."""

    def fill_part(part: Array, position: int) -> int:
        def readinto(target: memoryview) -> int:
            nonlocal position
            count = os.preadv(descriptor, [target], position)
            position += count
            return count

        return fill(part, stored, readinto, None)

    parts = list(split(array, TRANSFER_BYTES))
    positions = itertools.accumulate((part.nbytes for part in parts), initial=offset)
    with ThreadPoolExecutor(min(threads, MAX_THREADS)) as pool:
        return sum(pool.map(fill_part, parts, positions))
