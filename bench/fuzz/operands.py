"""A program's arguments: layouts that stay; and data, numbers, offsets and aliasing, drawn anew for each case."""

import functools
import math
from dataclasses import dataclass
from random import Random
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import mshadowpy as ms

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "bfloat16", "g", "c8", "c16"]
USUAL_DTYPES = [*DTYPES, *["f4", "f8"] * 5, "i4", "i8", "i8", "u1", "?"]
KINDS = ["own", "own", "container", "pending", "view", "view", "view", "foreign", "ndarray"]
FLAVOURS = ["whole", "whole", "ordinary", "special", "rare"]
EXTENTS = [1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 7, 8, 9, 16, 17, 33]
LONG_EXTENTS = [64, 65, 129, 257, 700, 1024, 4100, 9001, 20_011, 70_001]
MAX_SIZE = 150_000
HUGE_SHAPES = [(2_100_001,), (1451, 1449), (1024, 2048), (700_001, 3), (3, 700_001), (9, 64, 61, 63)]  # stores stream
HUGE_SHARE = 0.0005
POOL_SIZE = 1 << 16
VARYING: dict[str, list[float]] = {"p": [0.5, 2.0, 3.0, -1.0, 0.1, 255.0, -0.0], "q": [0, 1, 2, 3, 4, 7, -1, 100]}
SLACK = 8  # elements, by which the offset of a view may vary


def _special_values(dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "fV":
        info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
        sizes = np.array(
            [0, 0, 0.1, 0.5, 1, 1, 1.5, 2, 2.5, 3, 255.9, info.max, info.tiny, info.tiny / 4, np.inf], dtype
        )
        return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [0, 0, 1, 2, 7, 8, 31, 32, 63, 64, -1, -2, low, low + 1, high, high - 1, 2**24 + 1, 2**53 + 1]
    return np.array([number for number in numbers if low <= number <= high], dtype)


@functools.cache
def _pool(dtype: np.dtype[Any], flavour: str, seed: int = 0) -> NDArray[Any]:
    rng = np.random.default_rng([seed, FLAVOURS.index(flavour)])
    if dtype.kind == "b":
        return rng.random(POOL_SIZE) < {"special": 0.999, "rare": 0.001}.get(flavour, 0.5)
    if dtype.kind == "c":
        parts = [_pool(np.finfo(dtype).dtype, flavour, part) for part in (0, 1)]
        return np.stack(parts, -1).view(dtype).ravel()
    if flavour == "special":
        return rng.choice(_special_values(dtype), POOL_SIZE)
    if flavour == "ordinary":
        floats = dtype.kind in "fV"
        return (rng.normal(0, 4, POOL_SIZE) if floats else rng.integers(0, 2**64, POOL_SIZE, np.uint64)).astype(dtype)
    values = rng.integers(0 if dtype.kind == "u" else -4, 5, POOL_SIZE).astype(dtype)
    if flavour == "rare":
        values[rng.integers(0, POOL_SIZE, 200)] = rng.choice(_special_values(dtype), 200)
    return values


def _data(chance: Random, dtype: np.dtype[Any], flavour: str, size: int) -> NDArray[Any]:
    start = chance.randrange(POOL_SIZE)
    pool = _pool(dtype, flavour)
    return pool[start : start + size].copy() if start + size <= POOL_SIZE else np.resize(np.roll(pool, start), size)


def new_shape(chance: Random) -> tuple[int, ...]:
    if chance.random() < HUGE_SHARE:
        return chance.choice(HUGE_SHAPES)
    shape = [chance.choice(EXTENTS) for _ in range(chance.choice([0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5]))]
    roll = chance.random()
    if shape and roll < 0.2:
        shape[chance.randrange(len(shape))] = 0 if roll < 0.05 else chance.choice(LONG_EXTENTS)
    if shape and chance.random() < 0.25:
        shape[0] = shape[-1]
    return tuple(shape) if math.prod(shape) <= MAX_SIZE else new_shape(chance)


@dataclass
class Operand:
    kind: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    @classmethod
    def draw(cls, chance: Random, shape: tuple[int, ...], dtype: str, kinds: list[str]) -> Operand:
        kind = chance.choice(kinds)
        order = list(range(len(shape)))[::-1]
        if kind != "container" and chance.random() < 0.3:
            chance.shuffle(order)
        awkward = kind in ("view", "foreign", "ndarray") and chance.random() < 0.6
        strides, pitch = [0] * len(shape), 1
        for axis in order:
            step = chance.choice([1, 1, 1, 1, -1, 2]) if awkward else 1
            strides[axis] = pitch * step
            pitch = pitch * abs(step) * max(shape[axis], 1) + (chance.choice([0, 0, 1]) if awkward else 0)
        return cls(kind, np.dtype(dtype), shape, tuple(strides))

    @functools.cached_property
    def reach(self) -> tuple[int, int]:
        """The elements before the first one, and the length of the whole span."""
        ends = [stride * max(extent - 1, 0) for stride, extent in zip(self.strides, self.shape, strict=True)]
        return -sum(end for end in ends if end < 0), sum(map(abs, ends)) + 1

    def view(self, memory: Any, start: int) -> Any:
        size = self.dtype.itemsize
        strides, offset = [stride * size for stride in self.strides], (start + self.reach[0]) * size
        if isinstance(memory, ms.Tensor):
            return ms.as_strided(memory, self.shape, strides, offset)
        return np.ndarray(self.shape, self.dtype, memory, offset, strides)


class Placement:
    """One case's memory. Views of one dtype may share a buffer: on the same elements, on shifted ones, or apart."""

    def __init__(self, chance: Random, operands: list[Operand]) -> None:
        self.operands, self.flavour = operands, chance.choice(FLAVOURS)
        self.numbers = {name: chance.choice(values) for name, values in VARYING.items()}
        self.twins = chance.random() < 0.3  # whether arguments of one layout are one object
        self.buffers: list[NDArray[Any]] = []
        self.places: list[tuple[int, int]] = []  # each operand's buffer, and its start there
        span = max(operand.reach[1] for operand in operands)
        shared: dict[Any, int] = {}
        for operand in operands:
            key = operand.dtype, operand.kind == "view"
            shares = operand.kind in ("view", "foreign", "ndarray")
            buffer = shared[key] if shares and key in shared and chance.random() < 0.7 else len(self.buffers)
            if buffer == len(self.buffers):
                size = 2 * span + SLACK if shares else operand.reach[1]
                self.buffers.append(_data(chance, operand.dtype, self.flavour, size))
            if shares:
                shared[key] = buffer
            self.places.append((buffer, chance.choice([0, 0, 0, 1, chance.randrange(SLACK), span]) if shares else 0))

    def arguments(self, tensors: bool) -> tuple[list[Any], list[Any]]:
        """Return new arguments, and the memory behind them, which shows every write."""
        memories: list[Any] = [buffer.copy() for buffer in self.buffers]
        arguments: list[Any] = []
        for operand, (buffer, start) in zip(self.operands, self.places, strict=True):
            if tensors and operand.kind == "view":
                memories[buffer] = ms.asarray(memories[buffer])
            argument = operand.view(memories[buffer], start)
            if operand.kind == "container":
                argument = ms.TensorContainer(operand.shape, argument)
                argument = argument if tensors else _with_same_strides(argument)
            elif tensors and operand.kind in ("own", "pending", "foreign"):
                argument = ms.asarray(argument, copy=operand.kind != "foreign")
                argument = ms.copy(argument) if operand.kind == "pending" else argument
            if operand.kind in ("own", "pending", "container"):
                memories[buffer] = None  # a view of it would hide the paths for a tensor that has only one name
            twin = self.twins and arguments and operand is self.operands[0]
            arguments.append(arguments[0] if twin else argument)
        return arguments, [memory for memory in memories if memory is not None]


def _with_same_strides(tensor: ms.Tensor) -> NDArray[Any]:
    memory = np.zeros(max(tensor.nbytes, tensor.shape[0] * tensor.strides[0] if tensor.ndim else 0), np.uint8)
    array: NDArray[Any] = np.ndarray(tensor.shape, tensor.dtype, memory, 0, tensor.strides)
    array[...] = tensor.numpy()
    return array
