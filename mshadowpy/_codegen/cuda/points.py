"""A pass at single points of its grid: where its accesses are there, and the values that follow from them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mshadowpy._codegen.cuda import forms
from mshadowpy._codegen.cuda.thread import INT64, Thread
from mshadowpy._codegen.values import stored_dtype
from mshadowpy._ops import builder, casts
from mshadowpy._ops.builder import DType, select
from mshadowpy._plan.codes import Step
from mshadowpy._plan.grid import Shape, Word
from mshadowpy._plan.passes import Pass, Value

type Known = dict[int, builder.Value]  # by position in the pass

# A thread issues the loads of several points before it uses any, to keep enough bytes in flight. Each point repeats the
# pass's code, so their costs, in the units of the operator table, add up to at most this.
MAX_UNROLLED_COST = 256


class Point(NamedTuple):
    """One element of the grid. One that is not `valid` repeats a real one, so that its loads need no branch."""

    coordinates: dict[int, builder.Value]  # by axis
    valid: builder.Value | None
    known: Known


def held_dtype(dtype: DType) -> DType:
    """Return the dtype in which elements are loaded and stored. Complex and long ones are plain bits."""
    return stored_dtype(dtype) if casts.has_carrier(dtype) else np.dtype(f"V{dtype.itemsize}")


def carried(held: builder.Value, dtype: DType) -> builder.Value:
    """Return an element that was loaded as one to compute with."""
    return held.astype(dtype) if dtype.kind == "b" else held


def _alignment(value: Value) -> int:
    return 1 if value.step == Step.SCATTERED else value.dtype.alignment


class Points:
    """Writes the work of a pass on some points into a thread."""

    def __init__(self, thread: Thread, plan: Pass, shape: Shape) -> None:
        self.thread = thread
        self.values = plan.values
        self.shape = shape
        self.stores = [position for position, value in enumerate(plan.values) if value.op == "store"]

    def needed(self, users: Iterable[int], known: Known) -> list[int]:
        """Return, in order, the values that are not known and that the operands of `users` come from."""
        found: set[int] = set()
        waiting = [operand for user in users for operand in self.values[user].operands]
        while waiting:
            position = waiting.pop()
            if position not in found and position not in known:
                found.add(position)
                waiting += self.values[position].operands
        return sorted(found)

    def unrolling(self, positions: Iterable[int], most: int) -> int:
        """Return how many points a thread should work on at a time: a power of two, up to `most`."""
        cost = sum(self.values[position].cost + 1 for position in positions)
        while most > 1 and most * cost > MAX_UNROLLED_COST:
            most //= 2
        return most

    def address(self, value: Value, coordinates: dict[int, builder.Value]) -> builder.Value:
        """Return the address of an access's element."""
        thread, operand = self.thread, self.shape.operands[value.argument]
        offsets: dict[DType, builder.Value] = {}  # a coordinate may be wider than an index
        for axis in operand.axes:
            dtype = coordinates[axis].dtype
            is_unit = value.step == Step.UNIT and axis == self.shape.rank - 1
            stride = value.dtype.itemsize if is_unit else thread.word(Word.STRIDE, operand.leader, axis).astype(dtype)
            step = coordinates[axis] * stride
            offsets[dtype] = offsets[dtype] + step if dtype in offsets else step
        start = thread.word(Word.ADDRESS, value.argument, dtype=INT64)
        return sum((offset.astype(INT64) for offset in offsets.values()), start)

    def fetch(self, value: Value, coordinates: dict[int, builder.Value]) -> builder.Value:
        """Return a load's element, as it is held in memory."""
        if self.shape.operands[value.argument].is_scalar:
            return self.thread.word(Word.SCALAR, value.argument, dtype=held_dtype(value.dtype))
        return self.thread.load(self.address(value, coordinates), held_dtype(value.dtype), _alignment(value))

    def _compute(self, value: Value, point: Point) -> builder.Value:
        if value.op == "index":  # it has the address that its element would have in an array at address 0
            return (self.address(value, point.coordinates) >> value.shift).astype(value.dtype)
        assert value.loop is not None and value.op == "map"
        operands = [point.known[operand] for operand in value.operands]
        if value.loop.name != "gather":
            return forms.define(value.loop, operands)
        offset, start = operands
        if point.valid is not None:  # another thread may have overwritten the index that this point repeats
            offset = select(point.valid, offset, 0)
        alignment = 1 if self.values[value.operands[1]].step == Step.SCATTERED else value.dtype.alignment
        return carried(self.thread.load(start + offset, held_dtype(value.dtype), alignment), value.dtype)

    def evaluate(self, positions: Sequence[int], points: Sequence[Point]) -> None:
        """Make these values known at each point. All loads come first."""
        loads = [position for position in positions if self.values[position].op == "load"]
        for position in [*loads, *positions]:
            value = self.values[position]
            for point in points:
                if position in point.known:
                    continue
                if value.op == "load":
                    point.known[position] = carried(self.fetch(value, point.coordinates), value.dtype)
                else:
                    point.known[position] = self._compute(value, point)

    def result(self, store: int, point: Point) -> builder.Value:
        """Return what a store writes at a point."""
        value = self.values[store]
        return point.known[value.operands[0]].astype(held_dtype(value.dtype))

    def write(self, stores: Sequence[int], points: Sequence[Point]) -> None:
        """Do these stores at each valid point."""
        for point in points if stores else ():
            with self.thread.when(point.valid):
                for store in stores:
                    value = self.values[store]
                    address = self.address(value, point.coordinates)
                    self.thread.store(self.result(store, point), address, _alignment(value))
