"""A kernel's floating-point constants, in memory.

LLVM gives each literal a register for the whole of a loop. Where there are few, it then spills the values that change.
"""

import struct

from mshadowpy._codegen.module import Module


class Constants:
    """A table with 8 bytes for each constant."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._start = "%" + module.name("constants")
        self._places: dict[int, int] = {}  # by bits

    def address(self, literal: str, itemsize: int) -> str:
        """Return the instruction that finds a constant, which is spelled as the bits of a double."""
        (number,) = struct.unpack(">d", bytes.fromhex(literal.removeprefix("0x")))
        bits = int.from_bytes(struct.pack("<f" if itemsize == 4 else "<d", number), "little")
        return f"getelementptr i64, ptr {self._start}, i64 {self._places.setdefault(bits, len(self._places))}"

    def definition(self) -> list[str]:
        """Return the lines that must come before any use. `freeze` hides that the table never changes."""
        if not self._places:
            return []
        entries = ", ".join(f"i64 {bits}" for bits in self._places)
        return [f"{self._start} = freeze ptr @{self._module.table(f'[{len(self._places)} x i64] [{entries}]')}"]
