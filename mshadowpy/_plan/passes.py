"""A pass as plain data: the only input to every back end."""

import struct
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from mshadowpy._ops import table
from mshadowpy._ops.builder import DType
from mshadowpy._ops.dtypes import as_code, numpy_dtype
from mshadowpy._ops.loops import Loop, cast_between, loop_at
from mshadowpy._plan.codes import ABOVE, COLS, LARGE, NEARBY, ROWS, SHORT, STEP_UNIT, TRAILS, WOVEN, Head, Step

AXIS_NAMES = {0: "once", ROWS: "rows", COLS: "columns", ROWS | COLS: "rows and columns"}


class Value(NamedTuple):
    """One step of a pass. A scalar is a load that varies over nothing."""

    op: Literal["load", "index", "map", "reduce", "store"]
    dtype: DType
    varies: int  # a mask of ROWS and COLS
    operands: tuple[int, ...] = ()  # positions of earlier values
    loop: Loop | None = None  # of a map or a reduce
    argument: int = -1  # which of the launch's addresses a load, an index or a store uses
    step: Step = Step.UNIT
    shift: int = 0  # an index is its address, shifted right by this
    aliased: bool = False  # a load and a store of the same elements; every load must come first
    padded: bool = False  # scratch, whose rows are as long as a multiple of ROW_PADDING
    streams: bool = False  # a store that nothing reads soon, so it may bypass the cache
    trails: bool = False  # a load of what another has just brought into the cache
    below: int = -1  # the argument of a load that has in each row what this one has in the next
    woven: bool = False  # its rows take turns in memory, with no gaps
    looks_ahead: bool = False  # a load that asks for the rows which follow those of its kernel's call

    @property
    def cost(self) -> int:
        """The work on one element, in the units of the operator table."""
        return self.loop.cost if self.loop else 0

    @property
    def is_approximate(self) -> bool:
        """Whether it is one of our math functions, whose bits only compiled code has."""
        return self.loop is not None and table.is_approximate(self.loop.name, self.loop.inputs)


class Pass(NamedTuple):
    """Values in SSA order, over tiles of rows and columns."""

    values: tuple[Value, ...]
    axes: int = ROWS | COLS  # the axes that a tile has
    reduced: int = 0  # the axis that every reduce folds
    split: bool = False  # no tile holds all of the reduced axis
    short: bool = False  # the reduced rows are so few that one call of a kernel folds them all
    large: bool = False  # it stores, or sweeps down, more than the cache holds; so kernels prefetch and stream
    woven_rows: int = 0  # how many rows every tile has, if some access is woven

    @property
    def argument_count(self) -> int:
        """How many addresses a launch supplies."""
        return 1 + max(value.argument for value in self.values)

    def phases(self) -> list[int]:
        """Return, for each value, how many sweeps of the reduced axis must end before it is known."""
        phases: list[int] = []
        for value in self.values:
            phases.append(max((phases[at] for at in value.operands), default=0) + (value.op == "reduce"))
        return phases

    def __str__(self) -> str:
        lines = []
        for position, (value, phase) in enumerate(zip(self.values, self.phases(), strict=True)):
            words = [value.loop.name] if value.op == "map" and value.loop else [value.op]
            words += [value.loop.name] if value.op == "reduce" and value.loop else []
            words += [f"%{operand}" for operand in value.operands]
            notes = [str(value.dtype), AXIS_NAMES[value.varies]]
            notes += [value.step.name.lower()] if value.step != Step.UNIT else []
            notes += [f"phase {phase}"] if self.reduced else []
            lines.append(f"  %{position} = {' '.join(words):<24} {', '.join(notes)}")
        return "\n".join(lines)


def decode(key: bytes) -> Pass:
    """Return the pass that a key describes. Equal values are computed once."""
    (_, reduced, axes, length), *codes = struct.iter_unpack("=4H", key)
    (woven_rows, reduced), (large, axes) = divmod(reduced, STEP_UNIT), divmod(axes, LARGE)
    positions: dict[Value, int] = {}
    values: list[Value] = []
    renumbered = [-1]
    argument = 0
    for head, *fields in codes:
        if head <= Head.STORE:
            step, varies = divmod(fields[1] % TRAILS, STEP_UNIT)
            if head == Head.STORE:
                operand = renumbered[fields[0]]
                value = Value("store", values[operand].dtype, varies, (operand,))
            else:
                value = Value("load" if head == Head.LOAD else "index", numpy_dtype(fields[0]), varies)
            value = value._replace(argument=argument, step=Step(step), trails=bool(fields[1] & TRAILS))
            below = argument + fields[1] // ABOVE - NEARBY if fields[1] >= ABOVE else -1
            value = value._replace(woven=bool(fields[1] & WOVEN), below=below)
            value = value._replace(shift=fields[2]) if value.op == "index" else value._replace(aliased=bool(fields[2]))
            argument += 1
        elif head == Head.FOLD:
            loop = loop_at(fields[1])
            value = Value("reduce", loop.output, axes & ~reduced, (renumbered[fields[0]],), loop)
        else:
            if head == Head.CAST:
                loop = cast_between(as_code(values[renumbered[fields[0]]].dtype), fields[1])
            else:
                loop = loop_at(head - Head.FIRST_LOOP)
            operands = tuple(renumbered[field] for field in fields[: len(loop.inputs)])
            value = Value("map", loop.output, _union(values[at].varies for at in operands), operands, loop)
        renumbered.append(positions.setdefault(value, len(values)))
        if renumbered[-1] == len(values):
            values.append(value)
    return Pass(tuple(values), axes, reduced, length == 1, length == SHORT, bool(large), woven_rows)


def _union(masks: Iterable[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union


def _prune(values: Sequence[Value], roots: Iterable[int]) -> tuple[Value, ...]:
    needed = set(roots)
    for position in reversed(range(len(values))):
        if position in needed:
            needed.update(values[position].operands)
    renumbered = {old: new for new, old in enumerate(sorted(needed))}
    return tuple(
        values[old]._replace(operands=tuple(renumbered[at] for at in values[old].operands)) for old in renumbered
    )


def split(whole: Pass) -> tuple[Pass, Pass]:
    """Return a pass that reduces pieces, and one that reduces their results and does what is left.

    The results of each reduction, a row of kept elements for each piece, are a further argument of both.
    """
    folds = [position for position, value in enumerate(whole.values) if value.op == "reduce"]
    arguments = {position: whole.argument_count + number for number, position in enumerate(folds)}
    stores = [position for position, value in enumerate(whole.values) if value.op == "store"]

    sweep = list(whole.values)
    for position, argument in arguments.items():
        sweep.append(Value("store", sweep[position].dtype, sweep[position].varies, (position,), argument=argument))
    roots = [position for position in stores if whole.values[position].varies & whole.reduced]
    first = _prune(sweep, [*roots, *range(len(whole.values), len(sweep))])

    step = Step.STRIDED if whole.reduced == COLS and whole.axes & ROWS else Step.UNIT
    finish = [Value("load", whole.values[at].dtype, whole.axes, argument=arguments[at], step=step) for at in folds]
    for position, value in enumerate(whole.values):
        operands = (folds.index(position),) if position in arguments else [at + len(folds) for at in value.operands]
        finish.append(value._replace(operands=tuple(operands)))
    second = _prune(finish, [position + len(folds) for position in stores if position not in roots])
    return whole._replace(values=first), whole._replace(values=second, split=False)
