"""Vector loads and stores on the CPU, for every step, and for the last, partial vector of a row."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mshadowpy._codegen.control import branch
from mshadowpy._codegen.emitter import BOOL, Emitter, Register, element_type, type_suffix, vector_type
from mshadowpy._codegen.module import Module
from mshadowpy._codegen.target import Target
from mshadowpy._ops.builder import DType, Value, select
from mshadowpy._plan.codes import ROW_PADDING, Step

LOOKAHEAD = 2
MAX_STRIDED_LANES = 16  # such lanes move one at a time, so more of them only make more code
FAR_BYTES, NEAR_BYTES = 8192, 256  # how far ahead a load prefetches from memory, and from the second-level cache
LINE_BYTES = 64
LINE_TYPE = f"<{LINE_BYTES // 4} x i32>"


class Place(NamedTuple):
    """Where a vector's elements are."""

    row: str  # the address of the row's first element
    col_stride: str
    step: Step
    dtype: DType
    depth: int
    padded: bool


def prefetch(module: Module, address: str) -> str:
    """Return the instruction that asks for a line of data, to read."""
    return module.call("llvm.prefetch.p0", "void", ("ptr", address), ("i32", "0"), ("i32", "3"), ("i32", "1"))


def reads_ahead(step: Step, dtype: DType) -> bool:
    """Say whether a load is faster if it may touch the LOOKAHEAD elements after its last."""
    return Step.EVERY_2 <= step <= Step.EVERY_4 and step * dtype.itemsize <= 4


def pick_lanes(
    emitter: Emitter, parts: Sequence[str], sources: Sequence[tuple[int, int]], dtype: DType, depth: int
) -> Register:
    """Return the vector whose lanes each come from a part, at a lane of that. It takes in one part at a time."""
    width, kind, picked = emitter.width, vector_type(dtype, emitter.width), "poison"
    for number, part in enumerate(parts):
        lanes = [
            lane if source < number else width + at if source == number else "poison"
            for lane, (source, at) in enumerate(sources)
        ]
        picks = ", ".join(f"i32 {lane}" for lane in lanes)
        picked = emitter.instruction(f"shufflevector {kind} {picked}, {kind} {part}, <{width} x i32> <{picks}>", depth)
    return Register(emitter, dtype, picked, depth, False)


class Lanes:
    """Moves one vector at column `col`. If `count` is given, only that many lanes hold elements, and at least one."""

    def __init__(
        self, emitter: Emitter, target: Target, col: str, depth: int, count: str | None, followed: bool = False
    ) -> None:
        self.emitter = emitter
        self.target = target
        self.width = emitter.width
        self.col = col
        self.depth = depth  # of the loop that moves `col`
        self.count = count
        self.followed = followed  # the row has at least LOOKAHEAD more elements
        self.is_main = False  # they are in the loop that takes several vectors in each round
        self.reloads = False  # their loads stay in memory
        self.lines: dict[int, str] = {}  # by argument: the cache line that a load by lines has reached
        self.known: dict[int, Register] = {}  # by argument: the vectors that have been loaded or handed down
        if count is not None:
            index = np.dtype(np.int32)
            limit = emitter.register(f"trunc i64 {count} to i32", index, depth, uniform=True)
            emitter.active = self.mask = self._as_register(self.positions(index) < limit)

    @staticmethod
    def _as_register(value: Value) -> Register:
        assert isinstance(value, Register)
        return value

    def positions(self, dtype: DType) -> Register:
        """Return the vector 0, 1, 2 and so on."""
        numbers = ", ".join(f"{element_type(dtype)} {lane}" for lane in range(self.width))
        return Register(self.emitter, dtype, f"<{numbers}>", 0, False)

    def first(self, place: Place, lead: int = 0) -> str:
        """Return the address of lane `lead`."""
        emit = self.emitter.instruction
        if place.step > Step.REVERSED:
            offset = emit(f"mul i64 {self.col}, {place.col_stride}", self.depth)
            return emit(f"getelementptr i8, ptr {place.row}, i64 {offset}", place.depth)
        index = emit(f"sub i64 {-lead}, {self.col}", self.depth) if place.step == Step.REVERSED else self.col
        return emit(f"getelementptr {element_type(place.dtype)}, ptr {place.row}, i64 {index}", place.depth)

    def _addresses(self, place: Place) -> list[str]:
        """Return each lane's address. Lanes past the end repeat the last element's."""
        emit, first = self.emitter.instruction, self.first(place)
        addresses = [first]
        for lane in range(1, self.width):
            if self.count is None:
                addresses.append(emit(f"getelementptr i8, ptr {addresses[-1]}, i64 {place.col_stride}", place.depth))
            else:
                last = emit(f"sub i64 {self.count}, 1", self.depth)
                index = emit(
                    self.emitter.module.call("llvm.umin.i64", "i64", ("i64", last), ("i64", str(lane))), self.depth
                )
                offset = emit(f"mul i64 {index}, {place.col_stride}", self.depth)
                addresses.append(emit(f"getelementptr i8, ptr {first}, i64 {offset}", place.depth))
        return addresses

    def _reverse(self, name: str, place: Place) -> str:
        kind = vector_type(place.dtype, self.width)
        order = ", ".join(f"i32 {lane}" for lane in reversed(range(self.width)))
        text = f"shufflevector {kind} {name}, {kind} poison, <{self.width} x i32> <{order}>"
        return self.emitter.instruction(text, place.depth)

    def _masked(self, verb: str, result: str, place: Place, *arguments: tuple[str, str]) -> str:
        return self.emitter.module.call(
            f"llvm.masked.{verb}.{type_suffix(place.dtype, self.width)}.p0", result, *arguments
        )

    def _spill_area(self, place: Place) -> str:
        name = "%" + self.emitter.module.name("spill")
        kind = vector_type(place.dtype, self.width)
        self.emitter.sections[0].insert(0, f"{name} = alloca {kind}, align {self.target.vector_bytes}")
        return name

    def _copy_in_steps(self, target: str, source: str, place: Place) -> None:
        """Copy `count` elements, a power of two at a time. Every row takes the same branches."""
        lines, element = self.emitter.sections[place.depth], element_type(place.dtype)
        size = self.width
        while size:
            tag, kind = self.emitter.module.name("part"), f"<{size} x {element}>"
            lines += [
                f"%{tag}.bit = and i64 {self.count}, {size}",
                f"%{tag}.set = icmp ne i64 %{tag}.bit, 0",
                f"br i1 %{tag}.set, label %{tag}, label %{tag}.end",
                f"{tag}:",
                f"%{tag}.at = and i64 {self.count}, {-2 * size}",
                f"%{tag}.from = getelementptr {element}, ptr {source}, i64 %{tag}.at",
                f"%{tag}.to = getelementptr {element}, ptr {target}, i64 %{tag}.at",
                f"%{tag}.v = load {kind}, ptr %{tag}.from, align 1",
                f"store {kind} %{tag}.v, ptr %{tag}.to, align 1",
                f"br label %{tag}.end",
                f"{tag}.end:",
            ]
            size //= 2

    def _by_lane(self, place: Place) -> bool:
        return place.step > Step.REVERSED or (place.step == Step.REVERSED and self.count is not None)

    def _is_whole(self, place: Place) -> bool:
        return self.count is None or (place.padded and self.width <= ROW_PADDING)

    def _load_every(self, place: Place) -> Register:
        """Load all the memory from the first lane to the last, and no further, and pick the lanes out."""
        emit, step, width, element = self.emitter.instruction, int(place.step), self.width, element_type(place.dtype)
        first = emit(f"getelementptr [{step} x {element}], ptr {place.row}, i64 {self.col}", place.depth)
        starts = [min(part * width, (step - 1) * (width - 1)) for part in range(step)]
        addresses = [emit(f"getelementptr {element}, ptr {first}, i64 {start}", place.depth) for start in starts]
        parts = [emit(f"load {vector_type(place.dtype, width)}, ptr {at}, align 1", place.depth) for at in addresses]
        sources = [(lane * step // width, lane * step - starts[lane * step // width]) for lane in range(width)]
        return pick_lanes(self.emitter, parts, sources, place.dtype, place.depth)

    def _store_every(self, name: str, place: Place) -> None:
        """Spread the lanes over consecutive vectors, and mask the gaps out."""
        emit, step, width = self.emitter.instruction, int(place.step), self.width
        element, kind = element_type(place.dtype), vector_type(place.dtype, width)
        first = emit(f"getelementptr [{step} x {element}], ptr {place.row}, i64 {self.col}", place.depth)
        for start in range(0, step * width, width):
            spots = range(start, start + width)
            sources = [(at % step, at // step) for at in spots]
            spread = pick_lanes(self.emitter, [name], sources, place.dtype, place.depth)
            mask = vector_type(BOOL, width), f"<{', '.join(f'i1 {int(at % step == 0)}' for at in spots)}>"
            address = "ptr", emit(f"getelementptr {element}, ptr {first}, i64 {start}", place.depth)
            store = self._masked("store", "void", place, (kind, spread.name), address, ("i32", "1"), mask)
            self.emitter.sections[place.depth].append(store)

    def _load_widely(self, place: Place) -> Register:
        """Load each small element as the low end of a wider one, so that widening it afterwards is a mask."""
        emit, width, size = self.emitter.instruction, self.width, place.dtype.itemsize
        pitch = int(place.step) * size
        wide = np.dtype(f"u{1 << (pitch - 1).bit_length()}")
        kind = vector_type(wide, width)
        first = emit(f"getelementptr [{pitch} x i8], ptr {place.row}, i64 {self.col}", place.depth)
        if pitch == wide.itemsize:
            loaded = self.emitter.register(f"load {kind}, ptr {first}, align 1", wide, place.depth)
        else:
            # Byte shuffles stay within 16 bytes, so each 16 of the result get a load of their own.
            per_load = 16 // wide.itemsize
            offsets = range(0, width * pitch, per_load * pitch)
            starts = [emit(f"getelementptr i8, ptr {first}, i64 {offset}", place.depth) for offset in offsets]
            joined = self._join([emit(f"load <16 x i8>, ptr {at}, align 1", place.depth) for at in starts], place.depth)
            sources = [lane // per_load * 16 + lane % per_load * pitch for lane in range(width)]
            picks = ", ".join(f"i32 {source + byte}" for source in sources for byte in range(wide.itemsize))
            count = width * wide.itemsize
            text = f"shufflevector <{count} x i8> {joined}, <{count} x i8> poison, <{count} x i32> <{picks}>"
            text = f"bitcast <{count} x i8> {emit(text, place.depth)} to {kind}"
            loaded = self.emitter.register(text, wide, place.depth)
        return self._as_register(loaded.astype(f"u{size}").view(place.dtype))

    def _line_of(self, place: Place) -> str:
        """Return the address of the cache line in which a row starts."""
        mask = self.emitter.module.call("llvm.ptrmask.p0.i64", "ptr", ("ptr", place.row), ("i64", str(-LINE_BYTES)))
        return self.emitter.instruction(mask, 1)

    def first_line(self, place: Place) -> str:
        """Load the cache line in which a row starts."""
        return self.emitter.instruction(f"load {LINE_TYPE}, ptr {self._line_of(place)}, align {LINE_BYTES}", 1)

    def load_by_lines(self, place: Place, first: str) -> tuple[Register, str]:
        """Load the cache lines that a vector lies in, after its `first`, and shift them into place. It needs AVX-512.

        The vector is a whole number of lines from the start of its row, and an element follows it. The line that
        holds that one is returned too, as the next vector's first.
        """
        emitter, words, size = self.emitter, LINE_BYTES // 4, self.width * place.dtype.itemsize
        emit = partial(emitter.instruction, depth=self.depth)
        shifter = Emitter(emitter.module, words, emitter.sections)
        address = shifter.register(f"ptrtoint ptr {place.row} to i32", np.dtype(np.int32), 1, uniform=True)
        picks = Lanes(shifter, self.target, self.col, 1, None).positions(address.dtype) + (address >> 2 & words - 1)
        start, lines = self.first(place._replace(row=self._line_of(place))), [first]
        for offset in range(LINE_BYTES, size + 1, LINE_BYTES):
            at = emit(f"getelementptr i8, ptr {start}, i64 {offset}")
            lines.append(emit(f"load {LINE_TYPE}, ptr {at}, align {LINE_BYTES}"))
        parts = []
        for low, high in pairwise(lines):
            operands = (LINE_TYPE, low), (LINE_TYPE, shifter.spread(picks)), (LINE_TYPE, high)
            shifted = emit(emitter.module.call("llvm.x86.avx512.vpermi2var.d.512", LINE_TYPE, *operands))
            parts.append(emit(f"bitcast {LINE_TYPE} {shifted} to <{LINE_BYTES} x i8>"))
        joined = f"bitcast <{size} x i8> {self._join(parts, self.depth, LINE_BYTES)}"
        vector = emitter.register(f"{joined} to {vector_type(place.dtype, self.width)}", place.dtype, self.depth)
        return vector, lines[-1]

    def _join(self, parts: list[str], depth: int, count: int = 16) -> str:
        """Return one vector of all these, which hold `count` bytes each."""
        while len(parts) > 1:
            picks = ", ".join(f"i32 {lane}" for lane in range(2 * count))
            parts = [
                self.emitter.instruction(
                    f"shufflevector <{count} x i8> {low}, <{count} x i8> {high}, <{2 * count} x i32> <{picks}>", depth
                )
                for low, high in zip(parts[::2], parts[1::2], strict=True)
            ]
            count *= 2
        return parts[0]

    def load(self, place: Place) -> Register:
        """Return the vector at `place`."""
        emitter, kind = self.emitter, vector_type(place.dtype, self.width)
        if self.followed and reads_ahead(place.step, place.dtype):
            return self._load_widely(place)
        if Step.EVERY_2 <= place.step <= Step.EVERY_4 and self.count is None:
            return self._load_every(place)
        if self._by_lane(place):
            load = f"load {element_type(place.dtype)}, ptr"
            lanes = [emitter.instruction(f"{load} {at}, align 1", place.depth) for at in self._addresses(place)]
            return emitter.assemble(lanes, place.dtype, place.depth)
        address = self.first(place, self.width - 1)
        if self._is_whole(place):
            text = f"load {kind}, ptr {address}, align 1"
        elif self.target.has("avx512bw") or (self.target.is_x86 and place.dtype.itemsize >= 4):
            mask = (vector_type(BOOL, self.width), self.mask.name)
            text = self._masked("load", kind, place, ("ptr", address), ("i32", "1"), mask, (kind, "zeroinitializer"))
        else:
            area = self._spill_area(place)
            emitter.sections[place.depth].append(f"store {kind} zeroinitializer, ptr {area}, align 16")
            self._copy_in_steps(area, address, place)
            text = f"load {kind}, ptr {area}, align 16"
        name = emitter.instruction(text, place.depth)
        name = self._reverse(name, place) if place.step == Step.REVERSED else name
        return Register(emitter, place.dtype, name, place.depth, False)

    def prefetches(self, place: Place, distance: str) -> list[str]:
        """Return the instructions that ask for the lines `distance` bytes after the vector's. Any address will do."""
        emit = partial(self.emitter.instruction, depth=place.depth)
        first = emit(f"getelementptr i8, ptr {self.first(place)}, i64 {distance}")
        offsets = range(0, self.width * place.dtype.itemsize, LINE_BYTES)
        return [prefetch(self.emitter.module, emit(f"getelementptr i8, ptr {first}, i64 {at}")) for at in offsets]

    def gather(self, start: Value, offset: Value, dtype: DType, depth: int) -> Register:
        """Return the elements at `start + offset`. Lanes past the end read what the first one does."""
        emitter = self.emitter
        # A common start stays a scalar, and becomes the base of each load.
        base, moving = (emitter.lanes(start)[0], offset) if start.uniform else ("0", start + offset)
        if self.count is not None and not moving.uniform:
            moving = select(self.mask, moving, Register(emitter, moving.dtype, emitter.lanes(moving)[0], depth, True))
        emit = partial(emitter.instruction, depth=depth)
        origin = emit(f"inttoptr i64 {base} to ptr")

        def load(kind: str, at: str) -> str:
            return emit(f"load {kind}, ptr {emit(f'getelementptr i8, ptr {origin}, i64 {at}')}, align 1")

        def by_lane() -> Register:
            return emitter.assemble([load(element_type(dtype), at) for at in emitter.lanes(moving)], dtype, depth)

        if moving.uniform:
            return Register(emitter, dtype, load(element_type(dtype), self._as_register(moving).name), depth, True)
        if self.count is not None or self.width == 1:
            return by_lane()
        # Rolls and the indices of neighbours mostly take runs. Their test is nothing beside a load for each lane.
        vector = vector_type(moving.dtype, self.width)
        first = emitter.register(f"extractelement {vector} {emitter.spread(moving)}, i32 0", moving.dtype, depth, True)
        return emitter.either(
            moving.ne(self.positions(moving.dtype) * dtype.itemsize + first),
            by_lane,
            lambda: Register(emitter, dtype, load(vector_type(dtype, self.width), first.name), depth, False),
        )

    def store(self, value: Value, place: Place, streams: bool = False) -> None:
        """Write a vector. If it `streams`, the address is aligned and the write bypasses the cache."""
        emitter, kind = self.emitter, vector_type(place.dtype, self.width)
        lines = emitter.sections[place.depth]
        if Step.EVERY_2 <= place.step <= Step.EVERY_4 and self.count is None and self.target.has("avx512bw"):
            self._store_every(emitter.spread(value), place)
            return
        if self._by_lane(place):
            # Backwards, so that the last element overwrites the lanes past the end.
            for lane, address in reversed(list(zip(emitter.lanes(value), self._addresses(place), strict=True))):
                lines.append(f"store {element_type(place.dtype)} {lane}, ptr {address}, align 1")
            return
        name, address = emitter.spread(value), self.first(place, self.width - 1)
        name = self._reverse(name, place) if place.step == Step.REVERSED else name
        if self._is_whole(place):
            alignment = f"{min(64, self.width * place.dtype.itemsize)}, !nontemporal !{{i32 1}}" if streams else "1"
            lines.append(f"store {kind} {name}, ptr {address}, align {alignment}")
        elif self.target.has("avx512bw"):
            mask = (vector_type(BOOL, self.width), self.mask.name)
            lines.append(self._masked("store", "void", place, (kind, name), ("ptr", address), ("i32", "1"), mask))
        else:
            # AVX2 has masked stores too, but on AMD's cores one takes as long as 20 plain ones.
            area = self._spill_area(place)
            lines.append(f"store {kind} {name}, ptr {area}, align 16")
            self._copy_in_steps(address, area, place)

    def if_streaming(self, lines: list[str], otherwise: list[str], depth: int) -> None:
        """Add a branch on the routine's argument `stream`."""
        streams = self.emitter.instruction("icmp ne i32 %stream, 0", depth)
        self.emitter.sections[depth].extend(branch(self.emitter.module, streams, lines, otherwise))

    def both_stores(self, value: Value, place: Place) -> tuple[str, str]:
        """Return the instruction that writes a whole vector past the cache, and the one that writes it as usual."""
        lines = self.emitter.sections[place.depth]
        self.store(value, place, streams=True)
        streamed = lines.pop()
        self.store(value, place)
        return streamed, lines.pop()


class InMemory(Register):
    """A scalar, or a vector of consecutive elements, that the innermost loop loads only as it is used."""

    __slots__ = ("_address",)

    def __init__(self, emitter: Emitter, dtype: DType, address: str, uniform: bool) -> None:
        Value.__init__(self, emitter, dtype, uniform)
        self.depth, self.logic, self.compared_bytes, self._address = len(emitter.sections) - 1, None, 0, address

    @property
    def name(self) -> str:  # type: ignore[override]
        """The name of a load. That of a vector is new each time, and volatile so that LLVM does not share it."""
        emitter = self.builder
        assert isinstance(emitter, Emitter)
        if self.uniform:
            return emitter.instruction(f"load {element_type(self.dtype)}, ptr {self._address}, align 1", self.depth)
        name, kind = "%" + emitter.module.name(), vector_type(self.dtype, emitter.width)
        emitter.sections[self.depth].append(f"{name} = load volatile {kind}, ptr {self._address}, align 1")
        return name
