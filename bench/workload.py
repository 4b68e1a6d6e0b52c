"""What a workload is: NumPy-style code, its inputs, and versions for the engines that cannot run such code.

    @workload(vectors(f32, 2), exact=True)
    def axpy(xp, x, y):                          # NumPy, mshadowpy, JAX, PyTorch and torch.compile
        return 0.5 * x + y

    @axpy.version("numba")                       # takes the inputs, then one new array for each result
    def _(x, y, out):
        for i in prange(x.size):
            out[i] = f32(0.5) * x[i] + y[i]

    @axpy.version("numexpr")                     # a formula names its operands, and is compiled once
    def _(ne, x, y):
        return ne["x, y: 0.5*x + y"](x, y)

A "torch" version, with the workload's own signature, replaces code that PyTorch spells differently.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = Any  # the engine's own array type
Namespace = Any  # numpy, or a module like it
Formulas = dict[str, Callable[..., NDArray[Any]]]
Function = Callable[..., Any]

f32, f64 = np.float32, np.float64

# The numba engine swaps in numba.prange, so that no other engine's process has to import numba.
prange = range


class Draw:
    """Seeded inputs of about `size` elements, the same in every process."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._rng = np.random.default_rng(size)

    def uniform(self, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
        """Reals in [0.25, 1.25)."""
        values = self._rng.random(shape, dtype)
        values += 0.25
        return values

    def integers(self, dtype: DTypeLike, low: int, high: int, *shape: int) -> NDArray[Any]:
        """Integers in [low, high)."""
        return self._rng.integers(low, high, shape, dtype)

    def grid(self, depth: int = 1) -> tuple[int, int]:
        """Rows and an odd width, about square, that reach `size` with `depth` elements in each cell."""
        cells = max(self.size // depth, 9)
        width = isqrt(cells) | 1
        return round(cells / width), width

    def box(self) -> tuple[int, int, int]:
        """Three extents, about equal and the last one odd."""
        side = max(round(self.size ** (1 / 3)), 3)
        return side, side, side | 1


Inputs = Callable[[Draw], list[NDArray[Any]]]


def vectors(dtype: DTypeLike, count: int = 1) -> Inputs:
    return lambda draw: [draw.uniform(dtype, draw.size) for _ in range(count)]


def matrices(dtype: DTypeLike, count: int = 1) -> Inputs:
    return lambda draw: [draw.uniform(dtype, *draw.grid()) for _ in range(count)]


@dataclass
class Workload:
    function: Function
    inputs: Inputs
    exact: bool  # only arithmetic, so mshadowpy must give NumPy's bits
    sums: bool  # numba may reassociate, without which it cannot vectorise a floating-point sum
    versions: dict[str, Function] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.function.__name__

    def version(self, engine: str) -> Callable[[Function], None]:
        """Decorator for the code that `engine` runs instead."""

        def register(function: Function) -> None:
            self.versions[engine] = function

        return register


def workload(inputs: Inputs, *, exact: bool = False, sums: bool = False) -> Callable[[Function], Workload]:
    """Decorator that makes a function of a namespace and some arrays a member of its module's suite."""
    return lambda function: Workload(function, inputs, exact, sums)
