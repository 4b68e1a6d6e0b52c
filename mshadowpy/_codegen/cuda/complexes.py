"""Complex arithmetic, which on the CPU is NumPy's. A kernel holds such a number as bits, and computes on parts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from mshadowpy._ops import casts, table
from mshadowpy._ops.builder import DType, Value, fma, select
from mshadowpy._ops.loops import Loop
lazy from mshadowpy._codegen.cuda.thread import Thread


class Complex(NamedTuple):
    """The parts of a number."""

    real: Value
    imag: Value


def _real(name: str, *operands: Value) -> Value:
    return table.OPERATORS[name].define(*operands)


def _multiply(a: Complex, b: Complex) -> Complex:
    """NumPy's vector loops fuse the same two products."""
    return Complex(fma(a.real, b.real, -(a.imag * b.imag)), fma(a.real, b.imag, a.imag * b.real))


def _divide(a: Complex, b: Complex) -> Complex:
    """Smith's method, step for step as in NumPy: the divisor's smaller part is scaled by its larger one."""
    by_real, by_zero = abs(b.real) >= abs(b.imag), b.real.eq(0) & b.imag.eq(0)
    larger, smaller = select(by_real, b.real, b.imag), select(by_real, b.imag, b.real)
    ratio = smaller / larger
    scale = 1 / (larger + smaller * ratio)
    real = select(by_real, a.real + a.imag * ratio, a.real * ratio + a.imag) * scale
    imag = select(by_real, a.imag - a.real * ratio, a.imag * ratio - a.real) * scale
    return Complex(select(by_zero, a.real * np.inf, real), select(by_zero, a.imag * np.inf, imag))


_OPERATORS: dict[str, Callable[..., Complex | Value]] = {
    "add": lambda a, b: Complex(a.real + b.real, a.imag + b.imag),
    "subtract": lambda a, b: Complex(a.real - b.real, a.imag - b.imag),
    "multiply": _multiply,
    "divide": _divide,
    "square": lambda z: _multiply(z, z),
    "positive": lambda z: z,
    "negative": lambda z: Complex(-z.real, -z.imag),
    "conjugate": lambda z: Complex(z.real, -z.imag),
    "absolute": lambda z: _real("hypot", *z),
    "equal": lambda a, b: a.real.eq(b.real) & a.imag.eq(b.imag),
    "not_equal": lambda a, b: a.real.ne(b.real) | a.imag.ne(b.imag),
    "isnan": lambda z: _real("isnan", z.real) | _real("isnan", z.imag),
    "isinf": lambda z: _real("isinf", z.real) | _real("isinf", z.imag),
    "isfinite": lambda z: _real("isfinite", z.real) & _real("isfinite", z.imag),
}


def _part_dtype(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def _cast(x: Complex | Value, source: DType, target: DType) -> Complex | Value:
    if isinstance(x, Complex) and target.kind == "b":
        return x.real.ne(0) | x.imag.ne(0)
    parts = [
        casts.cast(part, _part_dtype(source), _part_dtype(target)) for part in (x if isinstance(x, Complex) else [x])
    ]
    if target.kind != "c":
        return parts[0]
    return Complex(parts[0], parts[1] if isinstance(x, Complex) else parts[0].like(0))


def has_form(loop: Loop) -> bool:
    """Say whether `define` covers a loop."""
    return (loop.name == "cast" or loop.name in _OPERATORS) and all(
        dtype.char not in "gG" for dtype in (*loop.inputs, loop.output)
    )


def constant(thread: Thread, number: float, dtype: DType) -> Value:
    """Return a real number as a complex one."""
    return thread.join(
        [thread.constant(part, _part_dtype(dtype)) for part in (number, 0)], np.dtype(f"V{dtype.itemsize}")
    )


def define(loop: Loop, operands: Sequence[Value]) -> Value:
    """Compute the result of a loop that has a complex operand or result."""
    thread = cast("Thread", operands[0].builder)
    numbers = [
        Complex(*thread.split(operand, _part_dtype(dtype))) if dtype.kind == "c" else operand
        for operand, dtype in zip(operands, loop.inputs, strict=True)
    ]
    result = _cast(numbers[0], loop.inputs[0], loop.output) if loop.name == "cast" else _OPERATORS[loop.name](*numbers)
    return thread.join(result, np.dtype(f"V{loop.output.itemsize}")) if isinstance(result, Complex) else result
