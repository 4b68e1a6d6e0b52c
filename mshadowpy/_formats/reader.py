"""Reading fields and arrays from any binary stream, with no size trusted before its bytes are known to exist."""

import errno
import io
import math
import mmap
import os
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast
lazy import tempfile

import numpy as np

from .arrays import SCRATCH_BYTES, Allocate, Array, DType, Progress, Shape, carrier
from .errors import FormatError
from .fill import PARALLEL_BYTES, Staged, fill, fill_in_parallel

MAX_RANK = 64  # NumPy's own limit


def is_os_file(stream: object) -> bool:
    """Whether the stream's bytes are its descriptor's. A gzip stream has a descriptor too, but other bytes."""
    if type(stream) in (io.BufferedReader, io.BufferedRandom):
        stream = cast("io.BufferedReader", stream).raw
    return type(stream) is io.FileIO


def placeholder(shape: Shape, dtype: DType) -> Array:
    """An array with a shape and a dtype but no memory, standing for one that was skipped."""
    return np.ndarray(shape, dtype, bytes(dtype.itemsize), strides=(0,) * len(shape))


class Reader:
    """A position in a stream. It takes no byte from the stream that it was not asked for.

    `end` is known for files and memory. On any other stream, such as a pipe, the only proof of a size is to receive
    that many bytes, so an array's bytes are staged first and the array is allocated afterwards.
    """

    skim = False  # skip the elements, and give placeholders
    threads = 1  # that may share the reading of a large array; they report no progress
    mapping: memoryview | None = None
    progress: Progress | None = None  # hears how many bytes of elements each piece held

    def __init__(self, stream: IO[bytes], format: str = "unknown format", allocate: Allocate = np.empty) -> None:
        if isinstance(stream, io.TextIOBase):
            raise TypeError("expected a binary stream, got a text stream; open the file with mode 'rb'")
        self.stream = stream
        self.format = format
        self.allocate = allocate
        self.offset = 0
        self.end: int | None = None
        self._field_offset = 0
        self._peeked = b""
        if (type(stream) is io.BytesIO or is_os_file(stream)) and stream.seekable():
            self.offset = self._field_offset = stream.tell()
            self.end = max(stream.seek(0, io.SEEK_END), self.offset)
            stream.seek(self.offset)

    def map_file(self) -> None:
        """From here on give read-only views of the file, where it is one and holds an array as memory would."""
        if self.end and is_os_file(self.stream):
            self.mapping = memoryview(mmap.mmap(self.stream.fileno(), self.end, access=mmap.ACCESS_READ))

    def configure_like(self, other: Reader) -> None:
        """Treat arrays as `other` does, when reading a part of its stream or a copy of it."""
        self.allocate, self.skim = other.allocate, other.skim
        self.threads, self.progress = other.threads, other.progress

    @contextmanager
    def seekable(self) -> Iterator[Reader]:
        """This reader if its end is known; otherwise one on a temporary file that holds all that remains."""
        if self.end is not None:
            yield self
            return
        with tempfile.TemporaryFile() as file:
            self.copy_rest(file.write)
            file.seek(0)
            spooled = Reader(file, self.format)
            spooled.configure_like(self)
            yield spooled

    def error(self, problem: str, offset: int | None = None) -> FormatError:
        """An error at `offset`, by default that of the field read last."""
        return FormatError(problem, self.format, self._field_offset if offset is None else offset)

    def peek(self, count: int) -> bytes:
        """The next `count` bytes, or all that remain, without moving on."""
        if self.end is not None:
            data = self.stream.read(min(count, self.end - self.offset))
            self.stream.seek(-len(data), io.SEEK_CUR)
            return data
        while len(self._peeked) < count and (more := self._receive(count - len(self._peeked))):
            self._peeked += more
        return self._peeked[:count]

    def require_start(self) -> None:
        """Raise EOFError where there is not even a first byte."""
        if self.offset == self.end or (self.end is None and not self.peek(1)):
            raise EOFError("nothing to load: the stream is at its end")

    def require(self, count: int, what: str) -> None:
        """Refuse a size that is known to be more than the bytes that remain."""
        if self.end is not None and count > self.end - self.offset:
            raise self._truncated(count, self.end - self.offset, what)

    def read(self, count: int, what: str) -> bytes:
        """Exactly `count` bytes."""
        if self.end is not None and 0 <= count <= min(self.end - self.offset, SCRATCH_BYTES):
            data = self.stream.read(count)
            if len(data) < count:
                raise self._truncated(count, len(data), what)
            self._advance(count)
            return data
        chunks: list[bytes] = []
        self._pour(count, what, chunks.append)
        return b"".join(chunks)

    def unpack(self, layout: str, what: str) -> tuple[Any, ...]:
        """The fields of a `struct` layout."""
        return struct.unpack(layout, self.read(struct.calcsize(layout), what))

    def skip(self, count: int, what: str) -> None:
        """Move `count` bytes on."""
        if self.end is None:
            self._pour(count, what, len)
        else:
            self.require(count, what)
            self.stream.seek(count, io.SEEK_CUR)
            self._advance(count)

    def copy_rest(self, write: Callable[[bytes], object]) -> None:
        """Hand all that remains to `write`."""
        while chunk := self._next_chunk(SCRATCH_BYTES):
            write(chunk)
            self.offset += len(chunk)

    def check_rank(self, rank: int) -> None:
        """Refuse a rank that no array has."""
        if not 0 <= rank <= MAX_RANK:
            raise self.error(f"expected a rank from 0 to {MAX_RANK}, found {rank}")

    def check_shape(self, shape: Shape, itemsize: int) -> int:
        """Refuse a shape that no array has; otherwise give its size in bytes."""
        self.check_rank(len(shape))
        if shape and min(shape) < 0:
            raise self.error(f"expected a shape without negative lengths, found {shape}")
        size = math.prod(shape) * itemsize
        # An empty array's other axes have to be addressable too.
        extent = size or math.prod(filter(None, shape)) * itemsize
        if extent > sys.maxsize:
            raise self.error(f"expected a shape of at most {sys.maxsize} bytes, found {shape}, which spans {extent}")
        return size

    def array(self, shape: Shape, dtype: DType, *, big_endian: bool = False) -> Array:
        """The next elements, stored in C order, as an array of the native `dtype`."""
        size = self.check_shape(shape, dtype.itemsize)
        what = f"the elements of shape {shape}"
        if self.skim:
            self.skip(size, what)
            return placeholder(shape, dtype)
        stored = carrier(dtype).newbyteorder(">" if big_endian else "<")
        if self.mapping is not None and size and stored.isnative and dtype.kind != "b":
            self.skip(size, what)
            return np.frombuffer(self.mapping, dtype, size // dtype.itemsize, self.offset - size).reshape(shape)
        if self.end is None:
            staged = Staged(size)
            self._pour(size, what, staged.write)
            array = self.allocate(shape, dtype)
            fill(array, stored, staged.readinto, self.progress)
        else:
            self.require(size, what)
            array = self.allocate(shape, dtype)
            if size >= PARALLEL_BYTES and self.threads > 1 and hasattr(os, "preadv") and is_os_file(self.stream):
                received = fill_in_parallel(array, stored, self.stream.fileno(), self.offset, self.threads)
                self.stream.seek(received, io.SEEK_CUR)
            else:
                received = fill(array, stored, self._readinto, self.progress)
            if received < size:
                raise self._truncated(size, received, what)
            self._advance(size)
        return array

    def _advance(self, count: int) -> None:
        self._field_offset = self.offset
        self.offset += count

    def _readinto(self, target: memoryview) -> int:
        return cast("io.BufferedReader", self.stream).readinto(target)

    def _truncated(self, expected: int, actual: int, what: str) -> FormatError:
        return self.error(f"truncated: expected {expected} bytes for {what}, found {actual}", self.offset)

    def _receive(self, count: int) -> bytes:
        try:
            data: bytes | None = self.stream.read(count)
        except EOFError as error:  # A decompressor's word for truncation, which callers would take for a clean end.
            raise self.error(f"truncated: expected {count} more bytes ({error})", self.offset) from error
        if data is None:
            raise BlockingIOError(errno.EAGAIN, "the stream has no bytes ready; loading needs a blocking stream")
        return data

    def _next_chunk(self, most: int) -> bytes:
        chunk, self._peeked = self._peeked[:most], self._peeked[most:]
        return chunk or self._receive(most)

    def _pour(self, count: int, what: str, write: Callable[[bytes], object]) -> None:
        self.require(count, what)
        missing = count
        while missing > 0:
            try:
                chunk = self._next_chunk(min(missing, SCRATCH_BYTES))
            except FormatError as error:
                raise self._truncated(count, count - missing, what) from error.__cause__
            if not chunk:
                raise self._truncated(count, count - missing, what)
            write(chunk)
            missing -= len(chunk)
        self._advance(count)
