"""Writing bytes and array elements to any binary stream, in bounded pieces."""

import errno
import io
from collections.abc import Iterator
from typing import IO

import numpy as np

from .arrays import SCRATCH_BYTES, TRANSFER_BYTES, Array, Progress, Savable, bytes_of, carrier, split

# Enough of a pending tensor to share among threads, and little enough to be written while still in the cache.
COMPUTED_BYTES = 2 << 20


class Writer:
    """A stream that takes whole writes. `progress` hears how many bytes of elements each piece held."""

    def __init__(self, stream: IO[bytes], progress: Progress | None = None) -> None:
        if isinstance(stream, io.TextIOBase):
            raise TypeError("expected a binary stream, got a text stream; open the file with mode 'wb'")
        self.stream = stream
        self.progress = progress

    def write(self, data: bytes | memoryview) -> int:
        """Write all of `data`, however little the stream takes at a time."""
        rest = data
        while rest:
            written: int | None = self.stream.write(rest)
            # Hand-written sinks often return nothing; only a raw stream means "nothing taken" by it.
            if written == len(rest) or (written is None and not isinstance(self.stream, io.RawIOBase)):
                break
            if not written:
                raise BlockingIOError(errno.EAGAIN, "the stream took no bytes; saving needs a blocking stream")
            rest = memoryview(rest)[written:]
        return len(data)

    def elements(self, array: Savable, *, big_endian: bool = False) -> None:
        """Write the elements in logical C order, without padding."""
        moved = carrier(array.dtype)
        stored = moved.newbyteorder(">" if big_endian else "<")
        as_is = isinstance(array, np.ndarray) and array.flags.c_contiguous and moved == stored
        for piece in self.pieces(array, TRANSFER_BYTES if as_is else SCRATCH_BYTES):
            words = piece.view(moved)
            self.write(bytes_of(words if as_is else np.ascontiguousarray(words, stored)))

    def pieces(self, array: Savable, max_bytes: int) -> Iterator[Array]:
        """The array in C order, `max_bytes` at most at a time."""
        for computed in (array,) if isinstance(array, np.ndarray) else array.pieces(COMPUTED_BYTES):
            for piece in split(computed, max_bytes):
                yield piece
                if self.progress:
                    self.progress(piece.nbytes)
