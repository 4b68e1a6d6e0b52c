"""What readers and writers share about arrays: their types, and cutting them into bounded pieces."""

import functools
import importlib
import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeGuard

import numpy as np

type Array = np.ndarray[Any, Any]
type DType = np.dtype[Any]
type Shape = tuple[int, ...]
type Allocate = Callable[[Shape, DType], Array]
type Progress = Callable[[int], None]

# A piece that is packed or byte-swapped on its way stays in the L2 cache between its two copies.
SCRATCH_BYTES = 512 << 10
# The most that one call asks of a stream, which may well copy what it is given.
TRANSFER_BYTES = 16 << 20


class Computed(Protocol):
    """An array that is produced piece by piece, such as a pending tensor."""

    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> DType: ...

    def pieces(self, max_bytes: int, /) -> Iterator[Array]:
        """Arrays whose C-order contents, one after another, are the whole."""


type Savable = Array | Computed


@functools.cache
def dtype_named(name: str) -> DType:
    """The native dtype of that name. Only bfloat16 pays for importing ml_dtypes."""
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # which teaches NumPy the name
    return np.dtype(name)


@functools.lru_cache(64)
def name_of(dtype: DType) -> str:
    """`dtype.name`, which NumPy works out anew each time at more than the cost of writing a small array."""
    return str(dtype.name)


def size_in_bytes(array: Savable) -> int:
    """The size of the elements alone."""
    return math.prod(array.shape) * array.dtype.itemsize


def carrier(dtype: DType) -> DType:
    """The dtype to move elements as. bfloat16 has neither a buffer format nor dependable byte swapping."""
    return np.dtype(np.uint16) if dtype.kind == "V" else dtype


def split(array: Array, max_bytes: int) -> Iterator[Array]:
    """Views of at most `max_bytes` that cover `array` in C order."""
    if array.nbytes <= max_bytes:
        if array.size:
            yield array
        return
    rows = max_bytes // (array.nbytes // len(array))
    if rows:
        for first in range(0, len(array), rows):
            yield array[first : first + rows]
    else:
        for row in array:
            yield from split(row, max_bytes)


def bytes_of(array: Array) -> memoryview:
    """The memory of a C-contiguous array."""
    return array.ravel().view(np.uint8).data


def is_column_major(array: Savable) -> TypeGuard[Array]:
    """Whether a format that records memory order should write `array` by columns, to avoid transposing it."""
    return isinstance(array, np.ndarray) and array.flags.f_contiguous and not array.flags.c_contiguous
