"""A kernel for a pass whose two to four rows are woven together in memory, as the x, y and z of points are.

It takes whole points: each value has a register for each row, a reduction combines those, and every phase is in the
one loop. So memory is read and written once, in consecutive vectors.
"""

from functools import partial

from mshadowpy._codegen import values
from mshadowpy._codegen.control import loop
from mshadowpy._codegen.emitter import Emitter, element_type
from mshadowpy._codegen.memory import FAR_BYTES, MAX_STRIDED_LANES, Lanes, Place, pick_lanes
from mshadowpy._codegen.module import Module
from mshadowpy._codegen.target import Target
from mshadowpy._ops import builder, casts, table
from mshadowpy._plan.codes import COLS, ROWS, Step
from mshadowpy._plan.passes import Pass, Value

MIN_STREAMED_BYTES = 16  # of one store


class _Points:
    """Emits the work on one vector of columns."""

    def __init__(self, plan: Pass, lanes: Lanes) -> None:
        self.plan = plan
        self.rows = plan.woven_rows
        self.lanes = lanes
        self.emitter = lanes.emitter
        self.is_large = plan.large and lanes.target.is_x86 and lanes.width > 1

    def rows_of(self, value: Value) -> range:
        return range(self.rows if value.varies & ROWS else 1)

    def place(self, value: Value, row: int) -> Place:
        offset = self.emitter.instruction(f"mul i64 {row}, %row{value.argument}", 0)
        address = self.emitter.instruction(f"getelementptr i8, ptr %data{value.argument}, i64 {offset}", 0)
        step = value.step if self.lanes.width > 1 else Step.STRIDED
        return Place(address, f"%col{value.argument}", step, values.stored_dtype(value.dtype), 1, False)

    def runs(self, value: Value) -> tuple[Lanes, list[Place]]:
        """Return the lanes and the places of the consecutive vectors in which the points of a woven access lie."""
        emit, dtype = self.emitter.instruction, values.stored_dtype(value.dtype)
        first = emit(f"mul i64 {self.lanes.col}, {self.rows}", 1)
        starts = [
            emit(f"getelementptr {element_type(dtype)}, ptr %data{value.argument}, i64 {row * self.lanes.width}", 0)
            for row in range(self.rows)
        ]
        lanes = Lanes(self.emitter, self.lanes.target, first, 1, None)
        return lanes, [Place(start, "", Step.UNIT, dtype, 1, False) for start in starts]

    def read(self, value: Value) -> list[builder.Value]:
        width, dtype = self.lanes.width, values.stored_dtype(value.dtype)
        if not value.varies & COLS:
            addresses = [self.place(value, row).row for row in self.rows_of(value)]
            loads = [f"load {element_type(dtype)}, ptr {address}, align 1" for address in addresses]
            return [self.emitter.register(text, dtype, 0, uniform=True) for text in loads]
        if not value.woven or width == 1:
            return [self.lanes.load(self.place(value, row)) for row in self.rows_of(value)]
        lanes, places = self.runs(value)
        if self.is_large:
            self.emitter.sections[1].extend(line for run in places for line in lanes.prefetches(run, str(FAR_BYTES)))
        runs = [lanes.load(place).name for place in places]
        sources = [[divmod(lane * self.rows + row, width) for lane in range(width)] for row in range(self.rows)]
        return [pick_lanes(self.emitter, runs, chosen, dtype, 1) for chosen in sources]

    def write(self, value: Value, rows: list[builder.Value]) -> None:
        width, dtype = self.lanes.width, values.stored_dtype(value.dtype)
        rows = [row.astype(dtype) for row in rows]
        if not value.woven or width == 1:
            for row in self.rows_of(value):
                self.lanes.store(rows[row % len(rows)], self.place(value, row))
            return
        names = [self.emitter.spread(rows[row % len(rows)]) for row in range(self.rows)]
        lanes, places = self.runs(value)
        streams = self.is_large and value.streams and width * dtype.itemsize >= MIN_STREAMED_BYTES
        for number, place in enumerate(places):
            sources = [divmod(number * width + lane, self.rows)[::-1] for lane in range(width)]
            run = pick_lanes(self.emitter, names, sources, dtype, 1)
            if streams:
                streamed, usual = lanes.both_stores(run, place)
                lanes.if_streaming([streamed], [usual], place.depth)
            else:
                lanes.store(run, place)

    def fold(self, value: Value, terms: list[builder.Value]) -> builder.Value:
        assert value.loop is not None
        total = self.emitter.constant(table.identity(value.loop.name, value.dtype), value.dtype)
        for row in range(self.rows):
            total = values.combine(value, total, terms[row % len(terms)])
        return total

    def emit(self) -> None:
        """Every read comes before any write."""
        known: list[list[builder.Value]] = []  # by position: one for each row, or one for all
        for value in self.plan.values:
            operands = [known[at] for at in value.operands]
            if value.op == "load":
                known.append([row.astype(casts.carrier(value.dtype)) for row in self.read(value)])
            elif value.op == "map":
                each_row = [[operand[row % len(operand)] for operand in operands] for row in self.rows_of(value)]
                known.append([values.combine(value, *row) for row in each_row])
            else:
                known.append([self.fold(value, *operands)] if value.op == "reduce" else operands[0])
        for value, rows in zip(self.plan.values, known, strict=True):
            if value.op == "store":
                self.write(value, rows)


def woven_body(module: Module, plan: Pass, target: Target) -> list[str]:
    """Return the loop over vectors of columns, and the one over the columns that are left."""
    entry: list[str] = []

    def points(width: int, col: str, _: list[str]) -> tuple[list[str], list[str]]:
        lines: list[str] = []
        emitter = Emitter(module, width, [entry, lines], vector_masks=not target.has("avx512bw"))
        _Points(plan, Lanes(emitter, target, col, 1, None)).emit()
        return lines, []

    widest = max(values.working_bytes(value) for value in plan.values if value.varies & COLS)
    width = min(target.vector_bytes // widest, MAX_STRIDED_LANES)
    limit = Emitter(module, 1, [entry]).instruction(f"sub i64 %cols, {width - 1}", 0)
    vectors, rest, _ = loop(module, "0", limit, width, [], partial(points, width))
    singles = loop(module, rest, "%cols", 1, [], partial(points, 1))[0]
    return entry + vectors + singles
