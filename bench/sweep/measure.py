"""Operands in each dtype and layout, and the time of one call by one route."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from timeit import Timer
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mshadowpy as ms

SIDES = {"16": 4, "1e4": 100, "1e7": 3163}
DTYPES = ("bool", "uint8", "int64", "float16", "float32", "float64", "complex128")
LAYOUTS = ("contiguous", "padded", "strided")
ROUTES = ("operators", "ms", "numpy", "fuse")
OPERANDS = "xyzuvrsmikna"

ROUNDS = 3
BATCH_SECONDS = 3e-4
WARM_CALLS, WARM_SECONDS = 256, 4e-3  # either is enough for a pass to be compiled
LONG_SECONDS = 0.15  # a call that takes longer is timed once


@dataclass(frozen=True, order=True)
class Point:
    size: str
    dtype: str
    layout: str
    source: str
    route: str


@functools.cache
def names_in(source: str) -> list[str]:
    return sorted({node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)} & set(OPERANDS))


def routes_of(source: str) -> tuple[str, ...]:
    if "xp." not in source:
        return "operators", "fuse"
    takes_tensors = set(names_in(source)) - {"n"} and "x.dtype" not in source
    converts = source.startswith(("xp.array(", "xp.asarray(", "xp.ascontiguousarray(", "xp.from_dlpack("))
    return ("ms", "numpy", "fuse") if takes_tensors and not converts else ("ms",)


def _values(seed: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Numbers from 0.5 to 1.5 whose logarithms cancel, so that products stay normal; or small integers."""
    rng = np.random.default_rng(seed)
    if dtype.kind in "biu":
        return rng.integers(dtype.kind != "b", 2 if dtype.kind == "b" else 8, shape, np.uint8).astype(dtype)
    values = np.exp2(rng.random(shape, np.float32) - 0.5)
    return (values * np.complex64(0.8 + 0.6j) if dtype.kind == "c" else values).astype(dtype)


class Operands:
    """Tensors by name, made on first use. NumPy gets ndarrays on a second set, with the same strides."""

    def __init__(self, size: str, dtype: str, layout: str) -> None:
        self.side, self.dtype, self.layout = SIDES[size], np.dtype(dtype), layout
        self.made: dict[str, tuple[Any, Any]] = {"n": (self.side, self.side)}

    def _array(self, name: str) -> NDArray[Any]:
        n, seed = self.side, OPERANDS.index(name)
        if name in "ik":
            length = n if name == "i" else n * n
            return np.random.default_rng(seed).integers(0, length, length)
        shape = (n * n,) if name in "uv" else (n,) if name in "rs" else (n, n)
        values = _values(seed, shape, np.dtype(bool) if name == "m" else self.dtype)
        return np.sort(values) if name == "s" else values

    def _tensor(self, array: NDArray[Any]) -> ms.Tensor:
        if self.layout == "padded":
            return ms.TensorContainer(array.shape, array).eval()
        if self.layout == "strided":
            return ms.asarray(np.repeat(array, 2, axis=-1))[..., ::2]
        return ms.asarray(array)

    def pair(self, name: str) -> tuple[Any, Any]:
        if name not in self.made:
            array = self._array(name)
            # The ndarray is rebuilt in NumPy's own memory, which is what `@fuse` is usually given.
            tensor = self._tensor(array)
            memory = np.empty(tensor.shape[0] * tensor.strides[0], np.uint8)
            twin: NDArray[Any] = np.ndarray(array.shape, array.dtype, memory, 0, tensor.strides)
            twin[...] = array
            self.made[name] = (twin if name == "a" else tensor, twin)
        return self.made[name]


def _is_expression(source: str) -> bool:
    return isinstance(ast.parse(source).body[0], ast.Expr)


def _timer(statement: str, names: dict[str, Any]) -> Timer:
    """The names become locals of the timing loop, so that `z += x` can rebind one."""
    return Timer(statement, "; ".join(f"{name} = names[{name!r}]" for name in names), globals={"names": names})


def _finished(source: str, names: dict[str, Any]) -> str:
    """The statement that runs `source` and leaves nothing pending."""
    if not _is_expression(source):
        return f"{source}; z.eval()"
    result = eval(source, dict(names))
    if isinstance(result, ms.Tensor):
        return f"({source}).eval()" if result.pending else source
    several = isinstance(result, tuple | list) and any(getattr(each, "pending", False) for each in result)
    return f"evaluate(*{source})" if several else source


def timers(point: Point, operands: Operands) -> tuple[Timer, Timer]:
    """Return our timer and NumPy's. Under `@fuse`, both time the call of a function."""
    source, used = point.source, names_in(point.source)
    tensors, arrays = ({name: operands.pair(name)[side] for name in used} for side in (0, 1))
    if point.route == "fuse":
        scope: dict[str, Any] = {"xp": np}
        signature = f"f({', '.join(used)})"
        exec(f"def {signature}: {'return ' if _is_expression(source) else ''}{source}", scope)
        return _timer(signature, arrays | {"f": ms.fuse(scope["f"])}), _timer(signature, arrays | {"f": scope["f"]})
    tensors |= {"xp": np if point.route == "numpy" else ms, "evaluate": ms.eval}
    return _timer(_finished(source, tensors), tensors), _timer(source, arrays | {"xp": np})


@functools.cache
def numpy_takes(source: str, dtype: str) -> bool:
    operands = Operands("16", dtype, "contiguous")
    try:
        exec(source, {"xp": np} | {name: operands.pair(name)[1] for name in names_in(source)})
    except (TypeError, ValueError, AttributeError):  # a dtype that it refuses, or a function from a later version
        return False
    return True


def _warm_up(timer: Timer) -> Iterator[float]:
    """Yield the seconds per call of ever larger batches. The compiler's time is in one of them."""
    calls, spent = 1, 0.0
    while calls <= WARM_CALLS:
        seconds = timer.timeit(calls)
        yield seconds / calls
        if spent > WARM_SECONDS and calls > 2:
            return
        calls, spent = 2 * calls, spent + min(seconds, WARM_SECONDS / 2)


def measure(point: Point, operands: Operands) -> tuple[float, float]:
    """Return the seconds per call of ours and of NumPy's: the best of a few batches, taken in turns."""
    ours, theirs = pair = timers(point, operands)
    best = [ours.timeit(1), theirs.timeit(1)]
    if best[1] > LONG_SECONDS:
        return min(best[0], ours.timeit(1)) if best[0] > 1.05 * best[1] else best[0], best[1]
    if best[1] < WARM_SECONDS:
        best[0] = min(_warm_up(ours))
    for _ in range(ROUNDS):
        for side, timer in enumerate(pair):
            calls = max(int(BATCH_SECONDS / best[side]), 1)
            best[side] = min(best[side], timer.timeit(calls) / calls)
    return best[0], best[1]
