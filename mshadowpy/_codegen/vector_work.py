"""The work of a CPU kernel on one vector: its loads, values, stores and prefetches."""

from functools import partial

import numpy as np

from mshadowpy._codegen import values
from mshadowpy._codegen.avx2 import Avx2Emitter
from mshadowpy._codegen.constants import Constants
from mshadowpy._codegen.control import Carried
from mshadowpy._codegen.emitter import Emitter, Register, element_type, vector_type
from mshadowpy._codegen.loop_shape import LoopShape, Sweep
from mshadowpy._codegen.memory import LINE_BYTES, InMemory, Lanes, Place, prefetch
from mshadowpy._codegen.module import Module
from mshadowpy._codegen.target import Target
from mshadowpy._ops import builder, table
from mshadowpy._plan.codes import COLS, ROWS
from mshadowpy._plan.passes import Pass, Value


class VectorWork(LoopShape):
    """Emits the body of a loop. Each instruction goes outside the loops that it does not vary over."""

    def __init__(self, module: Module, plan: Pass, target: Target, brief: bool) -> None:
        super().__init__(plan, target, brief)
        self.module = module
        self.entry: list[str] = []
        self.constants = Constants(module)
        self.latest: Emitter | None = None  # whose work outside its loop the next sweep of the same row shares

    def depth(self, varies: int) -> int:
        """Return how many loops deep a value must be."""
        inner = ROWS if self.goes_down else COLS
        return 2 if varies & inner else int(varies != 0)

    def moves_by_row(self, value: Value) -> bool:
        """The strands of one long row come as rows too."""
        return bool(value.varies & (ROWS | COLS if self.turns.strands > 1 else ROWS))

    def place(self, value: Value, emitter: Emitter, row: str) -> Place:
        address = f"%data{value.argument}"
        if self.moves_by_row(value):
            offset = emitter.instruction(f"mul i64 {row}, %row{value.argument}", self.depth(ROWS))
            address = emitter.instruction(f"getelementptr i8, ptr {address}, i64 {offset}", self.depth(ROWS))
        dtype = values.stored_dtype(value.dtype)
        return Place(address, f"%col{value.argument}", value.step, dtype, self.depth(value.varies), value.padded)

    def read(self, lanes: Lanes, row: str, value: Value) -> builder.Value:
        emitter = lanes.emitter
        place = self.place(value, emitter, row)
        if value.op == "index":
            return self.index(lanes, place, value)
        if value.varies & COLS:
            if value.looks_ahead and lanes.count is None:
                tile_bytes = emitter.instruction(f"mul i64 %rows, %row{value.argument}", 0)
                emitter.sections[place.depth].extend(lanes.prefetches(place, tile_bytes))
            if lanes.reloads:
                return InMemory(emitter, place.dtype, lanes.first(place), False)
            if value.argument in lanes.known:
                return lanes.known[value.argument]
            if value.argument not in lanes.lines:
                return lanes.known.setdefault(value.argument, lanes.load(place))
            vector, lanes.lines[value.argument] = lanes.load_by_lines(place, lanes.lines[value.argument])
            return vector
        text = f"load {element_type(place.dtype)}, ptr {place.row}, align 1"
        if lanes.is_main and value.argument in self.reread:
            if self.reloads:
                return InMemory(emitter, place.dtype, place.row, True)
            return emitter.register(text, place.dtype, 2, uniform=True)
        return emitter.register(text, place.dtype, place.depth, uniform=True)

    def index(self, lanes: Lanes, place: Place, value: Value) -> builder.Value:
        """An index has the address that its element would have in an array at address 0."""
        emitter, wide = lanes.emitter, np.dtype(np.int64)
        shift = value.shift
        depth = self.depth(ROWS * self.moves_by_row(value))
        first = emitter.register(f"ptrtoint ptr {place.row} to i64", wide, depth, uniform=True) >> shift
        if not value.varies & COLS:
            return first.astype(place.dtype)
        stride = Register(emitter, wide, place.col_stride, 0, True) >> shift
        first = first + Register(emitter, wide, lanes.col, lanes.depth, True) * stride
        return lanes.positions(place.dtype) * stride.astype(place.dtype) + first.astype(place.dtype)

    def gather(
        self, lanes: Lanes, row: str, value: Value, offset: builder.Value, start: builder.Value
    ) -> builder.Value:
        emitter, dtype, depth = lanes.emitter, values.stored_dtype(value.dtype), self.depth(value.varies)
        source = self.plan.values[value.operands[1]]
        if value.varies & COLS and not self.is_scattered_gather(value):  # a whole row is taken
            place = self.place(source, emitter, row)
            moved = emitter.instruction(f"getelementptr i8, ptr {place.row}, i64 {emitter.lanes(offset)[0]}", depth)
            return lanes.load(place._replace(row=moved, dtype=dtype, depth=depth))
        if source.op == "index" and source.varies == ROWS and value.varies & COLS:
            # Each row picks from a line of its own, in an order that the processor cannot foresee. So fetch the next.
            emit, line = partial(emitter.instruction, depth=depth), self.place(source, emitter, row).row
            ahead = emit(f"getelementptr i8, ptr {line}, i64 %row{source.argument}")
            ahead = emit(f"getelementptr {element_type(dtype)}, ptr {ahead}, i64 {lanes.col}")
            emitter.sections[depth].append(prefetch(self.module, ahead))
        return lanes.gather(start, offset, dtype, depth)

    def identity(self, emitter: Emitter, position: int) -> builder.Value:
        value = self.plan.values[position]
        assert value.loop is not None
        return emitter.constant(table.identity(value.loop.name, value.dtype), value.dtype)

    def identities(self, width: int) -> list[Carried]:
        emitter = Emitter(self.module, width, [])
        starts = [self.identity(emitter, position) for position in self.folds]
        return [Carried(vector_type(start.dtype, width), emitter.spread(start)) for start in starts]

    def running(self, emitter: Emitter, names: list[str], depth: int) -> list[Register]:
        dtypes = [self.plan.values[position].dtype for position in self.folds]
        return [Register(emitter, dtype, name, depth, False) for dtype, name in zip(dtypes, names, strict=True)]

    def sources(self, lanes: Lanes, row: str) -> tuple[values.Read, values.Gather]:
        return partial(self.read, lanes, row), partial(self.gather, lanes, row)

    def write(self, members: list[Lanes], row: str, results: list[dict[int, builder.Value]]) -> None:
        """Store the results of one round's vectors, and prefetch for later rounds. One branch says how."""
        first = members[0]
        streaming = self.streams and first.is_main
        streamed = self.prefetches(members, row, True) if streaming else []
        usual = []
        if not streaming and (first.lines or (self.handed_down and first.is_main)):
            first.emitter.sections[2].extend(self.prefetches(members, row, False))
        for lanes, known in zip(members, results, strict=True):
            for at, store in self.stores:
                if at in known and streaming and store.streams:
                    past_cache, plain = lanes.both_stores(known[at], self.place(store, lanes.emitter, row))
                    streamed.append(past_cache)
                    usual.append(plain)
                elif at in known:
                    lanes.store(known[at], self.place(store, lanes.emitter, row))
        if streamed:
            first.if_streaming(streamed, usual, 2)

    def step(self, lanes: Lanes, row: str, totals: list[str]) -> list[str]:
        """Emit the work on one vector, and return the names of the new running totals."""
        emitter = lanes.emitter
        results = values.compute(self.plan, *self.sources(lanes, row))
        self.write([lanes], row, [results])
        updated = []
        for position, total in zip(self.folds, self.running(emitter, totals, 2), strict=True):
            term = results[position]
            if emitter.active is not None and self.plan.reduced == COLS:
                term = builder.select(emitter.active, term, self.identity(emitter, position))
            updated.append(emitter.spread(values.combine(self.plan.values[position], total, term)))
        return updated

    def prefetches(self, members: list[Lanes], row: str, from_memory: bool) -> list[str]:
        """Return the instructions that ask for lines ahead of the loads."""
        lines = []
        for value in self.runs:
            if distance := self.lead_bytes(value, from_memory):
                per_line = max(LINE_BYTES // (members[0].width * value.dtype.itemsize), 1)
                for lanes in members[::per_line]:
                    lines += lanes.prefetches(self.place(value, lanes.emitter, row), str(distance))
        return lines

    def start_vector(self, sections: list[list[str]], sweep: Sweep, col: str) -> Lanes:
        """Return the lanes at one position of a loop over columns."""
        is_avx2_main = self.target.vector_bytes == 32 and sweep.width > self.tail_width
        kind = Avx2Emitter if is_avx2_main else Emitter
        emitter = kind(self.module, sweep.width, sections, vector_masks=not self.target.has("avx512bw"))
        depth = self.depth(COLS)
        if self.latest is not None:
            emitter.inherit(self.latest, 2 if self.latest.sections[1] is sections[1] else 1)
        self.latest = emitter
        if is_avx2_main:
            emitter.constants = self.constants

        def least(a: str, b: object) -> str:
            return emitter.instruction(self.module.call("llvm.smin.i64", "i64", ("i64", a), ("i64", str(b))), depth)

        count = least(emitter.instruction(f"sub i64 {sweep.end}, {col}", depth), sweep.width) if sweep.masked else None
        if sweep.overlaps:
            col = least(col, emitter.instruction(f"sub i64 {sweep.end}, {sweep.width}", 0))
        lanes = Lanes(emitter, self.target, col, depth, count, sweep.followed)
        lanes.is_main = sweep.width > self.tail_width
        return lanes
