"""A key and a position among its counters. A draw reserves its counters when it is written, and is computed later."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from mshadowpy._ops import counters
from mshadowpy._tensor.creation import positions
from mshadowpy._tensor.elementwise import define_function, get_function
from mshadowpy._tensor.tensor import Tensor

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = "np.dtype[Any]"

WORD = np.dtype(np.uint64)
SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
SIGNIFICANT_BITS = {"float16": 11, "bfloat16": 8}  # of the dtypes that are drawn as float32 and rounded
NARROW_SPANS = 1 << 32


def _define(function: Callable[..., Any]) -> Callable[..., Tensor]:
    arity, output, cost = counters.DEFINITIONS[function]

    def on_arrays(*operands: Any) -> Any:
        return function(*(np.asarray(operand, WORD) for operand in operands))

    return define_function(function.__name__, (WORD,) * arity, np.dtype(output), function, cost, on_arrays)


_philox = _define(counters.philox)
_uniform32, _uniform64 = _define(counters.uniform32), _define(counters.uniform64)
_exponential32, _exponential64 = _define(counters.exponential32), _define(counters.exponential64)
_normal32, _normal64 = _define(counters.normal32), _define(counters.normal64)
_below_narrow, _below_wide = _define(counters.below_narrow), _define(counters.below_wide)
_floor = get_function("floor")


class Stream:
    """Standard draws. Element i of one, in C order, depends on the key and on its own counters alone."""

    __slots__ = ("_lock", "counter", "key")

    def __init__(self, key: int, counter: int) -> None:
        self.key = key
        self.counter = counter
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream, (self.key, self.counter)

    def words(self, shape: Shape) -> Tensor:
        """Return 64 random bits for each element."""
        size = math.prod(shape)
        offsets = positions(size) if len(shape) == 1 else positions(size).reshape(shape)
        with self._lock:
            start = self.counter
            self.counter = (start + size) & 0xFFFF_FFFF_FFFF_FFFF
        return _philox(offsets, start, self.key)

    def uniform(self, shape: Shape, dtype: DType) -> Tensor:
        """Return numbers in [0, 1)."""
        if dtype is DOUBLE:
            return _uniform64(self.words(shape))
        values = _uniform32(self.words(shape))
        if dtype is SINGLE:
            return values
        steps = 2.0 ** SIGNIFICANT_BITS[dtype.name]  # rounding to the nearest could give 1
        return (_floor(values * steps) / steps).astype(dtype)

    def exponential(self, shape: Shape, dtype: DType) -> Tensor:
        """Return exponential numbers of mean 1: float64, or float32 for any narrower dtype."""
        return (_exponential64 if dtype is DOUBLE else _exponential32)(self.words(shape))

    def normal(self, shape: Shape, dtype: DType) -> Tensor:
        """Return standard normal numbers: float64, or float32 for any narrower dtype."""
        if dtype is DOUBLE:
            return _normal64(self.words(shape), self.words(shape))
        return _normal32(self.words(shape))

    def below(self, shape: Shape, span: int | Tensor, widest: int) -> Tensor:
        """Return uint64 numbers under `span`, which is at most `widest`. A span of 0 stands for 2**64."""
        if widest < NARROW_SPANS:
            return _below_narrow(self.words(shape), span)
        return _below_wide(self.words(shape), self.words(shape), span)
