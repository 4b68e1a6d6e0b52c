"""mshadow's record: the shape, then the elements in C order. It states neither its rank nor any type."""

import itertools
import struct
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from .arrays import Allocate, Array, DType, Savable, Shape
from .reader import MAX_RANK, Reader
from .writer import Writer

INDEX_CODES = {"int32": "i", "int64": "q", "uint32": "I"}


def write_record(stream: IO[bytes], array: Savable, index_dtype: Any) -> None:
    """Write one record. A shape that the index type cannot hold is refused before anything is written."""
    write_records(Writer(stream), [array], index_dtype)


def write_records(writer: Writer, arrays: Sequence[Savable], index_dtype: Any) -> None:
    """Write records one after another."""
    headers = [_pack_shape(array.shape, index_dtype) for array in arrays]
    for header, array in zip(headers, arrays, strict=True):
        writer.write(header)
        writer.elements(array)


def _pack_shape(shape: Shape, index_dtype: Any) -> bytes:
    try:
        return struct.pack(_shape_layout(len(shape), index_dtype), *shape)
    except struct.error:
        raise ValueError(
            f"shape {shape} does not fit index_dtype {np.dtype(index_dtype).name!r}; use index_dtype='int64'"
        ) from None


def read_record(
    stream: IO[bytes],
    dtype: DType,
    ndim: int,
    index_dtype: Any,
    reversed_shape: bool,
    allocate: Allocate,
    threads: int = 1,
) -> Array:
    """Read one record and no byte more, into `allocate(shape, dtype)`, which may have any strides.

    `allocate` is called only once the record is known to be whole. A stream at its end raises EOFError.
    """
    reader = Reader(stream, "mshadow", allocate)
    reader.threads = threads
    return _read_next(reader, np.dtype(dtype), ndim, index_dtype, reversed_shape)


def read_records(
    reader: Reader, kinds: Sequence[tuple[DType, int]], index_dtype: Any, reversed_shape: bool
) -> list[Array]:
    """Every record to the end of the stream. `kinds` gives their dtypes and ranks in turn, and repeats."""
    reader.require_start()
    arrays: list[Array] = []
    for dtype, ndim in itertools.cycle(kinds):
        if not reader.peek(1):
            break
        arrays.append(_read_next(reader, dtype, ndim, index_dtype, reversed_shape))
    if len(arrays) % len(kinds):
        raise reader.error(f"expected records in groups of {len(kinds)}, found {len(arrays)} in all", reader.offset)
    return arrays


def _read_next(reader: Reader, dtype: DType, ndim: int, index_dtype: Any, reversed_shape: bool) -> Array:
    if not 0 <= ndim <= MAX_RANK:
        raise ValueError(f"ndim must be from 0 to {MAX_RANK}, got {ndim}")
    layout = _shape_layout(ndim, index_dtype)
    reader.require_start()
    shape = reader.unpack(layout, f"a shape of rank {ndim}")
    return reader.array(shape[::-1] if reversed_shape else shape, dtype)


def _shape_layout(ndim: int, index_dtype: Any) -> str:
    code = INDEX_CODES.get(index_dtype) or INDEX_CODES.get(str(np.dtype(index_dtype)))
    if code is None:
        raise ValueError(f"index_dtype must be 'int32', 'int64' or 'uint32', got {index_dtype!r}")
    return f"<{ndim}{code}"
