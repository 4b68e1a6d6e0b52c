"""A routine that copies a tile whose source runs along its rows to a target that runs along its columns."""

from mshadowpy._codegen.control import loop
from mshadowpy._codegen.cpu import open_function
from mshadowpy._codegen.memory import prefetch
from mshadowpy._codegen.module import Module
from mshadowpy._codegen.target import Target

BLOCK = 8  # no tile that is transposed has fewer rows or columns
AHEAD = 16  # lines of the source; they are too short and too far apart for the processor to prefetch them itself
_ELEMENTS = {1: "i8", 2: "i16", 4: "float", 8: "double"}  # floats have the most shuffles
ITEMSIZES = tuple(_ELEMENTS)


class _Block:
    """Transposes squares of 16-byte vectors, as many side by side as fill a register."""

    def __init__(self, module: Module, itemsize: int, target: Target) -> None:
        self.module = module
        self.element = _ELEMENTS[itemsize]
        self.side = min(BLOCK, 16 // itemsize)
        self.width = min(BLOCK, max(self.side, min(32, target.vector_bytes) // itemsize))
        self.lines: list[str] = []

    def emit(self, text: str) -> str:
        name = "%" + self.module.name()
        self.lines.append(f"{name} = {text}")
        return name

    def shuffle(self, a: str, b: str, width: int, picks: list[int]) -> str:
        kind = f"<{width} x {self.element}>"
        mask = ", ".join(f"i32 {pick}" for pick in picks)
        return self.emit(f"shufflevector {kind} {a}, {kind} {b}, <{len(picks)} x i32> <{mask}>")

    def lines_of(self, operand: int, stride: str, line: str, offset: str) -> list[str]:
        """Return the addresses of BLOCK lines of an operand."""
        distance = self.emit(f"mul i64 {line}, {stride}")
        start = self.emit(f"getelementptr i8, ptr %data{operand}, i64 {distance}")
        addresses = [self.emit(f"getelementptr {self.element}, ptr {start}, i64 {offset}")]
        for _ in range(BLOCK - 1):
            addresses.append(self.emit(f"getelementptr i8, ptr {addresses[-1]}, i64 {stride}"))
        return addresses

    def at(self, address: str, offset: int) -> str:
        return self.emit(f"getelementptr {self.element}, ptr {address}, i64 {offset}")

    def interleave(self, vectors: list[str]) -> list[str]:
        """Zip the first half of the vectors with the second. Done log2(side) times, this transposes each square."""
        half, zipped = self.side // 2, []
        for a, b in zip(vectors[:half], vectors[half:], strict=True):
            for first in (0, half):
                lanes = [square + first + lane for square in range(0, self.width, self.side) for lane in range(half)]
                zipped.append(self.shuffle(a, b, self.width, [lane + k * self.width for lane in lanes for k in (0, 1)]))
        return zipped

    def copy(self, row: str, col: str) -> list[str]:
        sources, targets = self.lines_of(0, "%col0", col, row), self.lines_of(1, "%row1", row, col)
        # Never past the tile: a prefetch from a page that is not mapped walks the page tables each time.
        beyond = self.emit(f"sub i64 {self.emit(f'sub i64 %cols, {BLOCK}')}, {col}")
        lines = self.emit(self.module.call("llvm.smin.i64", "i64", ("i64", beyond), ("i64", str(AHEAD))))
        ahead = self.emit(f"mul i64 %col0, {lines}")
        for source in sources:
            place = self.emit(f"getelementptr i8, ptr {source}, i64 {ahead}")
            self.lines.append(prefetch(self.module, place))
        for top in range(0, BLOCK, self.side):
            for left in range(0, BLOCK, self.width):
                vectors = []
                for line in range(left, left + self.side):
                    load = f"load <{self.side} x {self.element}>, ptr"
                    places = sources[line : left + self.width : self.side]
                    parts = [self.emit(f"{load} {self.at(place, top)}, align 1") for place in places]
                    joined = list(range(self.width))
                    vectors.append(self.shuffle(parts[0], parts[1], self.side, joined) if parts[1:] else parts[0])
                for _ in range(self.side.bit_length() - 1):
                    vectors = self.interleave(vectors)
                for vector, target in zip(vectors, targets[top:], strict=False):
                    place = self.at(target, left)
                    self.lines.append(f"store <{self.width} x {self.element}> {vector}, ptr {place}, align 1")
        return self.lines


def define_transpose(module: Module, symbol: str, itemsize: int, target: Target) -> None:
    """Add the routine to a module. The last block of each axis overlaps the one before, so there are no edges."""
    head, fields = open_function(symbol, 2, target)

    def clamp(name: str, counter: str, extent: str) -> list[str]:
        call = module.call("llvm.smin.i64", "i64", ("i64", counter), ("i64", f"{name}.last"))
        return [f"{name}.last = sub i64 {extent}, {BLOCK}", f"{name} = {call}"]

    def block(row: str, _: list[str]) -> tuple[list[str], list[str]]:
        return clamp("%top", row, "%rows") + _Block(module, itemsize, target).copy("%top", "%left"), []

    def strip(col: str, _: list[str]) -> tuple[list[str], list[str]]:
        return clamp("%left", col, "%cols") + loop(module, "0", "%rows", BLOCK, [], block)[0], []

    lines = loop(module, "0", "%cols", BLOCK, [], strip)[0]
    module.define(symbol, "\n".join([head, *fields, *lines, "ret void", "}"]))
