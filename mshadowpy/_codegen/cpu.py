"""A kernel for the CPU: one sweep of a tile, with every value in vector registers.

A kernel has the signature of a routine (see _runtime/routine.pxd). Its pass sweeps the reduced axis once, and a tile
is no longer along that than one piece of the order in _ops/order.pxd.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from mshadowpy._codegen import values
from mshadowpy._codegen.control import Carried, branch, loop
from mshadowpy._codegen.emitter import Emitter, Register, element_type, vector_type
from mshadowpy._codegen.loop_shape import AVX2_CHAIN_OPERANDS, MAX_BAND_ROWS, Sweep, Turns
from mshadowpy._codegen.memory import LINE_TYPE, LOOKAHEAD, Lanes
from mshadowpy._codegen.module import Module
from mshadowpy._codegen.target import Target
from mshadowpy._codegen.vector_work import VectorWork
from mshadowpy._codegen.woven import woven_body
from mshadowpy._ops.order import CHAIN
from mshadowpy._plan.codes import COLS, ROWS
from mshadowpy._plan.passes import Pass


def open_function(symbol: str, count: int, target: Target) -> tuple[str, list[str]]:
    """Return the head of a routine, and lines that name each operand's fields: %data0, %row0, %col0 and so on."""
    bits = 8 * target.vector_bytes
    # LLVM leaves its spills unaligned unless told. One that spans two pages halves a kernel's speed.
    head = (
        f"define void @{symbol}(ptr %self, ptr noalias %operands, i64 %rows, i64 %cols, i32 %stream) nounwind "
        f'"prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}" "no-stack-arg-probe" '
        f'"stackrealign" alignstack({target.vector_bytes}) {{'
    )
    lines = []
    for number in range(count):
        for place, (field, kind) in enumerate((("data", "ptr"), ("row", "i64"), ("col", "i64"))):
            lines.append(f"%{field}{number}.at = getelementptr i64, ptr %operands, i64 {3 * number + place}")
            lines.append(f"%{field}{number} = load {kind}, ptr %{field}{number}.at")
    return head, lines


class _Kernel(VectorWork):
    def columns(
        self, first: str, sweeps: list[Sweep], totals: list[Carried], body: Callable[..., tuple[list[str], list[str]]]
    ) -> tuple[list[str], list[Carried]]:
        """Return the lines of some sweeps, each of which goes on from the one before.

        They carry the `totals` of folds. In a kernel that has none, those are the first loop's cache lines.
        """
        lines: list[str] = []
        for sweep in sweeps:
            limit = sweep.end
            if not sweep.masked and not sweep.overlaps:
                emit = Emitter(self.module, 1, [self.entry if limit == "%cols" else lines]).instruction
                limit = emit(f"sub i64 {limit}, {sweep.width - 1 + sweep.reads_first + LOOKAHEAD * sweep.followed}", 0)
            inner, first, totals = loop(self.module, first, limit, sweep.width, totals, partial(body, sweep))
            totals = totals[: len(self.folds)]
            lines += inner
        return lines, totals

    def in_row(
        self, per_row: list[str], row: str, sweep: Sweep, col: str, totals: list[str]
    ) -> tuple[list[str], list[str]]:
        if self.reloads and sweep.width > self.tail_width:
            return self.in_lockstep(per_row, row, sweep, col), []
        lines: list[str] = []
        lanes = self.start_vector([self.entry, per_row, lines], sweep, col)
        if self.folds:
            return lines, self.step(lanes, row, totals)
        lanes.lines = {value.argument: line for value, line in zip(self.by_lines, totals, strict=False)}
        self.step(lanes, row, [])
        return lines, list(lanes.lines.values())

    def in_lockstep(self, per_row: list[str], row: str, sweep: Sweep, col: str) -> list[str]:
        """Emit one round of a chain register by register. LLVM would take those of a wide vector in a poor order."""
        lines: list[str] = []
        emitter = self.start_vector([self.entry, per_row, lines], sweep._replace(width=self.tail_width), col).emitter
        members = []
        for number, shift in enumerate(range(0, sweep.width, self.tail_width)):
            members.append(Lanes(emitter, self.target, emitter.instruction(f"add i64 {col}, {shift}", 2), 2, None))
            members[-1].is_main, members[-1].reloads = True, number >= AVX2_CHAIN_OPERANDS
        results = values.compute_in_lockstep(self.plan, [self.sources(lanes, row) for lanes in members])
        self.write(members, row, results)
        return lines

    def chunk(self, per_row: list[str], row: str, first: str, totals: list[str]) -> tuple[list[str], list[str]]:
        """Fold up to CHAIN vectors into subtotals, and those into the totals."""
        head: list[str] = []
        emitter = Emitter(self.module, self.width, [head])
        bounds = ("i64", emitter.instruction(f"add i64 {first}, {CHAIN * self.width}", 0)), ("i64", "%cols")
        end = emitter.instruction(self.module.call("llvm.umin.i64", "i64", *bounds), 0)
        lines, subtotals = self.columns(
            first, self.sweeps(end), self.identities(self.width), partial(self.in_row, per_row, row)
        )
        head += lines
        pairs = zip(
            self.running(emitter, totals, 0), self.running(emitter, [c.name for c in subtotals], 0), strict=True
        )
        folds = zip(self.folds, pairs, strict=True)
        return head, [emitter.spread(values.combine(self.plan.values[at], *pair)) for at, pair in folds]

    def join_lanes(self, lines: list[str], position: int, name: str) -> Register:
        value, width = self.plan.values[position], self.width
        while width > 1:
            kind, width = vector_type(value.dtype, width), width // 2
            emitter = Emitter(self.module, width, [lines, lines])
            halves = []
            for first in (0, width):
                picks = ", ".join(f"i32 {first + lane}" for lane in range(width))
                text = f"shufflevector {kind} {name}, {kind} poison, <{width} x i32> <{picks}>"
                text = text if width > 1 else f"extractelement {kind} {name}, i32 {first}"
                halves.append(emitter.register(text, value.dtype, 0))
            name = emitter.spread(values.combine(value, *halves))
        return Register(emitter, value.dtype, name, 0, False)

    def map_row(self, sweeps: list[Sweep], row: str, _: list[str]) -> tuple[list[str], list[str]]:
        per_row: list[str] = []
        lanes = self.start_vector([self.entry, per_row, []], Sweep(self.width, "%cols", False, False), "0")
        places = [self.place(value, lanes.emitter, row) for value in self.by_lines if sweeps[0].followed]
        starts = [Carried(LINE_TYPE, lanes.first_line(place)) for place in places]
        lines, _totals = self.columns("0", sweeps, starts, partial(self.in_row, per_row, row))
        if sweeps[-1].reads_first:
            col = Emitter(self.module, 1, [self.entry]).instruction(f"sub i64 %cols, {self.tail_width}", 0)
            last, _ = self.in_row(per_row, row, sweeps[-1], col, [])
            first_store = next(at for at, line in enumerate(last) if line.startswith("store "))
            lines = last[:first_store] + lines + last[first_store:]
        return per_row + lines, []

    def fold_row(self, row: str, _: list[str]) -> tuple[list[str], list[str]]:
        per_row: list[str] = []
        starts = self.identities(self.width)
        lines, _col, totals = loop(
            self.module, "0", "%cols", CHAIN * self.width, starts, partial(self.chunk, per_row, row)
        )
        for position, total in zip(self.folds, totals, strict=True):
            result = self.join_lanes(lines, position, total.name)
            for _position, store in self.stores:
                if store.operands == (position,):
                    assert isinstance(result.builder, Emitter)
                    place = self.place(store, result.builder, row)
                    name = result.builder.spread(result.astype(place.dtype))
                    lines.append(f"store {element_type(place.dtype)} {name}, ptr {place.row}, align 1")
        return per_row + lines, []

    def down_rows(self, sweep: Sweep, col: str, _: list[str]) -> tuple[list[str], list[str]]:
        """Fold every row of one vector of columns."""
        per_col: list[str] = []
        inner: list[str] = []
        lanes = self.start_vector([self.entry, per_col, inner], sweep, col)
        starts = self.identities(lanes.width)
        lines, _row, totals = loop(
            self.module, "0", "%rows", 1, starts, lambda row, totals: (inner, self.step(lanes, row, totals))
        )
        per_col += lines
        folded = dict(zip(self.folds, self.running(lanes.emitter, [c.name for c in totals], 1), strict=True))
        results = values.compute(self.plan, *self.sources(lanes, "0"), folded)
        for position, store in self.stores:
            if not store.varies & ROWS:
                lanes.store(results[position], self.place(store, lanes.emitter, "0"))
        return per_col, []

    def down_band(self, first: str, end: str, sweep: Sweep, col: str, _: list[str]) -> tuple[list[str], list[str]]:
        """Map some rows of one vector of columns. Each row hands loads down to the next."""
        per_col: list[str] = []
        inner: list[str] = []
        top = self.start_vector([self.entry, per_col, per_col], sweep, col)
        starts = [top.load(self.place(value, top.emitter, first)) for value in self.handed_down]
        lanes = self.start_vector([self.entry, per_col, inner], sweep, col)

        def one_row(row: str, names: list[str]) -> tuple[list[str], list[str]]:
            for value, start, name in zip(self.handed_down, starts, names, strict=True):
                lanes.known[value.argument] = Register(lanes.emitter, start.dtype, name, 2, False)
            self.step(lanes, row, [])
            return inner, [lanes.known[value.below].name for value in self.handed_down]

        carried = [Carried(vector_type(start.dtype, sweep.width), start.name) for start in starts]
        lines = loop(self.module, first, end, 1, carried, one_row)[0]
        return per_col + lines, []

    def in_bands(self, sweeps: list[Sweep]) -> list[str]:
        """Cut the rows into bands of about one height."""
        emitter, unsigned = Emitter(self.module, 1, [self.entry]), np.dtype(np.uint32)
        rows = emitter.register("trunc i64 %rows to i32", unsigned, 0, uniform=True)
        count = emitter.apply("div", rows, rows.like(MAX_BAND_ROWS)) + 1
        height = emitter.spread(emitter.apply("div", rows + count - 1, count).astype(np.int64))

        def band(first: str, _: list[str]) -> tuple[list[str], list[str]]:
            head: list[str] = []
            emit = Emitter(self.module, 1, [head]).instruction
            bounds = ("i64", emit(f"add i64 {first}, {height}", 0)), ("i64", "%rows")
            end = emit(self.module.call("llvm.smin.i64", "i64", *bounds), 0)
            return head + self.columns("0", sweeps, [], partial(self.down_band, first, end))[0], []

        return loop(self.module, "0", "%rows", height, [], band)[0]

    def over_tile(self, sweeps: list[Sweep]) -> list[str]:
        if self.handed_down:
            return self.in_bands(sweeps)
        if self.plan.reduced == ROWS:
            return self.columns("0", sweeps, [], self.down_rows)[0]
        return loop(self.module, "0", "%rows", 1, [], partial(self.map_row, sweeps))[0]

    def if_fewer(self, cols: int, lines: list[str], otherwise: list[str]) -> list[str]:
        fewer = Emitter(self.module, 1, [self.entry]).instruction(f"icmp slt i64 %cols, {cols}", 0)
        return branch(self.module, fewer, lines, otherwise)

    def body(self) -> list[str]:
        *whole, masked = self.sweeps("%cols")
        if self.plan.reduced == COLS:
            lines = loop(self.module, "0", "%rows", 1, [], self.fold_row)[0]
        elif whole and (whole[-1].overlaps or whole[-1].reads_first):
            # Each length of row gets only the loops that it needs: passing the others takes as long as a short row.
            lines = self.over_tile(whole)
            if len(whole) > 1 and self.has_rows and not self.goes_down:
                lines = self.if_fewer(self.min_main_cols, self.over_tile(whole[1:]), lines)
            lines = self.if_fewer(self.tail_width, self.over_tile([masked]), lines)
        else:
            lines = self.over_tile([*whole, masked])
        return self.constants.definition() + self.entry + lines


def define_kernel(module: Module, symbol: str, plan: Pass, target: Target, brief: bool = False) -> Turns:
    """Add the kernel for `plan` to a module, and return how it likes to take a large tile.

    A `brief` one has a single loop: it is slower, and compiles sooner.
    """
    head, fields = open_function(symbol, plan.argument_count, target)
    kernel = None if plan.woven_rows else _Kernel(module, plan, target, brief)
    body = kernel.body() if kernel else woven_body(module, plan, target)
    module.define(symbol, "\n".join([head, *fields, *body, "ret void", "}"]))
    return kernel.turns if kernel else Turns()
