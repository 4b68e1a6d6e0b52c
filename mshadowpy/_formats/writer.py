"""Writing bytes and array elements to any binary stream, in bounded pieces."""

import errno
import io
from typing import IO

import numpy as np

from .arrays import SCRATCH_BYTES, TRANSFER_BYTES, Array, Savable, bytes_of, carrier, split


def write_bytes(stream: IO[bytes], data: bytes | memoryview) -> None:
    """Write all of `data`, however little the stream takes at a time."""
    while data:
        written: int | None = stream.write(data)
        if written is None and not isinstance(stream, io.RawIOBase):
            return  # Hand-written sinks often return nothing; only a raw stream means "nothing taken" by it.
        if not written:
            raise BlockingIOError(errno.EAGAIN, "the stream took no bytes; saving needs a blocking stream")
        data = memoryview(data)[written:]


def write_elements(stream: IO[bytes], array: Savable, *, big_endian: bool = False) -> None:
    """Write the elements in logical C order, without padding."""
    for piece in (array,) if isinstance(array, np.ndarray) else array.pieces(TRANSFER_BYTES):
        _write_piece(stream, piece, big_endian)


def _write_piece(stream: IO[bytes], array: Array, big_endian: bool) -> None:
    array = array.view(carrier(array.dtype))
    stored = array.dtype.newbyteorder(">" if big_endian else "<")
    ready = array.flags.c_contiguous and array.dtype == stored
    for part in split(array, TRANSFER_BYTES if ready else SCRATCH_BYTES):
        write_bytes(stream, bytes_of(np.ascontiguousarray(part, stored)))
