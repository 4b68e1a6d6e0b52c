"""Which loops a GPU can run: the operator table's, moves of any dtype, and a few that the CPU leaves to NumPy."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from mshadowpy._codegen.cuda import complexes
from mshadowpy._ops import casts, table
from mshadowpy._ops.builder import Value, select
from mshadowpy._ops.loops import Loop
lazy from mshadowpy._codegen.cuda.thread import Thread


def _whole_power(base: Value, exponent: Value) -> Value:
    """Square and multiply. An exponent that might be negative never comes into a pass."""
    thread = cast("Thread", base.builder)
    result, factor = thread.variable(base.like(1)), thread.variable(base)
    with thread.loop(exponent.like(0), exponent.like(8 * exponent.dtype.itemsize), 1) as bit:
        result.set(select(((exponent >> bit) & 1).ne(0), result.get() * factor.get(), result.get()))
        factor.set(factor.get() * factor.get())
    return result.get()


def _ignoring_nan(name: str) -> Callable[[Value, Value], Value]:
    def define(a: Value, b: Value) -> Value:
        extreme = table.OPERATORS[name].define(a, b)
        return select(a.ne(a), b, select(b.ne(b), a, extreme)) if a.dtype.kind == "f" else extreme

    return define


def _sign(x: Value) -> Value:
    return x.ne(0).astype(x.dtype) if x.dtype.kind == "u" else table.OPERATORS["sign"].define(x)


def _logaddexp(a: Value, b: Value) -> Value:
    exp, log1p, maximum = (table.OPERATORS[name].define for name in ("exp", "log1p", "maximum"))
    return select(a.eq(b), a + float(np.log(2)), maximum(a, b) + log1p(exp(-abs(a - b))))


# By name: the dtype families, and the definition on widened elements.
_FURTHER: dict[str, tuple[str, Callable[..., Value]]] = {
    "power": ("iu", _whole_power),
    "fmax": ("biuf", _ignoring_nan("maximum")),
    "fmin": ("biuf", _ignoring_nan("minimum")),
    "floor_divide": ("f", table.OPERATORS["floor_divide"].define),
    "remainder": ("f", table.OPERATORS["remainder"].define),
    "sign": ("uf", _sign),
    "logaddexp": ("f", _logaddexp),
}


def _only_moves(loop: Loop) -> bool:
    return loop.name in ("where", "gather") or (loop.name == "cast" and loop.inputs[0] == loop.output)


def _is_real(loop: Loop) -> bool:
    return all(map(casts.has_carrier, (*loop.inputs, loop.output)))


def has_form(loop: Loop) -> bool:
    """Say whether a kernel can hold this loop."""
    if _only_moves(loop) or table.can_define(loop.name, loop.inputs, loop.output):
        return True
    if not _is_real(loop):
        return complexes.has_form(loop)
    return loop.name in _FURTHER and casts.kind(loop.output) in _FURTHER[loop.name][0]


def define(loop: Loop, operands: Sequence[Value]) -> Value:
    """Compute the result of any loop that has a form, but a gather."""
    if _only_moves(loop) or table.can_define(loop.name, loop.inputs, loop.output):
        return table.define(loop.name, loop.inputs, loop.output, operands)
    if not _is_real(loop):
        return complexes.define(loop, operands)
    widened = list(map(casts.widen, operands, loop.inputs, strict=True))
    result = _FURTHER[loop.name][1](*widened)
    if loop.name == "sign" and loop.output.name == "bfloat16":  # which alone keeps the sign of a zero
        result = select(widened[0].eq(0), widened[0], result)
    return casts.narrow(result, loop.output)
