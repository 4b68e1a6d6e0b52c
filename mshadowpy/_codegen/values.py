"""Computes the values of a pass with an emitter. Every device's schedule shares this."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mshadowpy._ops import builder, casts, table
from mshadowpy._ops.builder import DType
from mshadowpy._plan.passes import Pass, Value

# Both give elements in their stored dtype: of a load or an index; and of a gather, from its offset and its address.
Read = Callable[[Value], builder.Value]
Gather = Callable[[Value, builder.Value, builder.Value], builder.Value]


def stored_dtype(dtype: DType) -> DType:
    """Return the dtype in which elements are loaded and stored: a bool takes a byte."""
    return np.dtype(np.uint8) if dtype.kind == "b" else casts.carrier(dtype)


def working_bytes(value: Value) -> int:
    """Return the size of a lane while a value is computed: 16-bit floats are widened."""
    return 4 if casts.is_half(value.dtype) and value.op == "map" else value.dtype.itemsize


def compute(
    plan: Pass, read: Read, gather: Gather, totals: Mapping[int, builder.Value] | None = None
) -> dict[int, builder.Value]:
    """Return, by position, what each store writes and what each reduce takes in; all reads come before any write.

    What follows from a reduce is left out. Given the reduces' `totals`, what varies over the reduced axis is instead.
    """
    return compute_in_lockstep(plan, [(read, gather)], totals)[0]


def compute_in_lockstep(
    plan: Pass, sources: Sequence[tuple[Read, Gather]], totals: Mapping[int, builder.Value] | None = None
) -> list[dict[int, builder.Value]]:
    """Do as `compute` does for several vectors, with each value of all of them before the next."""
    knowns = [dict(totals or {}) for _ in sources]
    outputs = []
    for position, value in enumerate(plan.values):
        if (totals and value.varies & plan.reduced) or any(operand not in knowns[0] for operand in value.operands):
            continue
        if value.op in ("reduce", "store"):
            outputs.append(position)
            continue
        for known, (read, gather) in zip(knowns, sources, strict=True):
            operands = [known[operand] for operand in value.operands]
            if value.loop is None:
                known[position] = read(value).astype(casts.carrier(value.dtype))
            elif value.loop.name == "gather":
                known[position] = gather(value, *operands).astype(casts.carrier(value.dtype))
            else:
                known[position] = combine(value, *operands)
    return [{at: _output(plan.values[at], known) for at in outputs} for known in knowns]


def _output(value: Value, known: Mapping[int, builder.Value]) -> builder.Value:
    result = known[value.operands[0]]
    return result if value.op == "reduce" else result.astype(stored_dtype(value.dtype))


def combine(value: Value, *operands: builder.Value) -> builder.Value:
    """Apply a map's loop to its operands, or a reduce's to its running total and one more term."""
    assert value.loop is not None
    return table.define(value.loop.name, value.loop.inputs, value.dtype, operands)
