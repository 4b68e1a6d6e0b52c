"""The code of one GPU thread: the value emitter on scalars, with control flow, memory and the kernel's parameters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from mshadowpy._codegen.emitter import Emitter, Register, element_type, vector_type
from mshadowpy._codegen.module import Module
from mshadowpy._ops.builder import DType, Value, select
from mshadowpy._plan.grid import Word

TRIPLE = "nvptx64-nvidia-cuda"
WARP = 32
INT32, INT64, UINT32 = (np.dtype(name) for name in ("i4", "i8", "u4"))
_GLOBAL, _SHARED = "ptr addrspace(1)", "ptr addrspace(3)"

# The schedules unroll what pays. Left to itself, the driver's compiler unrolls again, which makes first calls slower.
_NO_UNROLLING = '!1 = distinct !{!1, !2}\n!2 = !{!"llvm.loop.unroll.disable"}'


class KernelCode(NamedTuple):
    """A module with one kernel, and how to launch it."""

    symbol: str
    text: str
    words: list[tuple[Word, int, int]]
    threads: int  # in a block
    units_per_block: int


def least(a: Value, b: Value | int) -> Value:
    """Return the smaller of two integers."""
    return select(a < b, a, b)


class Variable:
    """A value that branches and loops can change. LLVM's back end turns it into registers."""

    def __init__(self, thread: Thread, dtype: DType) -> None:
        self._thread = thread
        self.dtype = dtype
        self._place = "%" + thread.module.name("variable")
        thread.entry.append(f"{self._place} = alloca {element_type(dtype)}")

    def get(self) -> Value:
        """Return what it holds here."""
        return self._thread.effect(f"load {element_type(self.dtype)}, ptr {self._place}", self.dtype)

    def set(self, value: Value) -> None:
        """Change what it holds."""
        self._thread.lines.append(f"store {self._thread.typed(value)}, ptr {self._place}")


class Thread(Emitter):
    """Writes a kernel. Indices and offsets have the dtype `index`, and addresses are int64."""

    def __init__(self, threads: int, wide: bool) -> None:
        self.lines: list[str] = []
        super().__init__(Module(), 1, [self.lines])
        self.threads = threads
        self.index = INT64 if wide else INT32
        self.entry: list[str] = []
        self._words: dict[tuple[Word, int, int], int] = {}
        self._parameters: dict[tuple[int, DType], Value] = {}
        self.number = self.effect(self.module.call("llvm.nvvm.read.ptx.sreg.tid.x", "i32"), INT32)
        self.block = self.effect(self.module.call("llvm.nvvm.read.ptx.sreg.ctaid.x", "i32"), INT32).astype(self.index)

    def typed(self, value: Value) -> str:
        """Return a value as an instruction's operand."""
        return f"{element_type(value.dtype)} {self.spread(value)}"

    def effect(self, text: str, dtype: DType) -> Register:
        """Add an instruction that is not to be shared with an equal one, and return its result."""
        name = "%" + self.module.name()
        self.lines.append(f"{name} = {text}")
        return Register(self, dtype, name, 0, False)

    def word(self, word: Word, first: int = 0, second: int = 0, dtype: DType | None = None) -> Value:
        """Return a parameter, as an index unless a dtype is given. One of over 8 bytes takes the next words too."""
        dtype = self.index if dtype is None else dtype
        count = -(-dtype.itemsize // 8)
        position, *_ = [self._words.setdefault((word, first, second + at), len(self._words)) for at in range(count)]
        if (position, dtype) not in self._parameters:
            name = "%" + self.module.name(word.name.lower())
            self.entry.append(f"{name}.at = getelementptr i64, ptr %words, i32 {position}")
            self.entry.append(f"{name} = load {element_type(dtype)}, ptr {name}.at, align 8")
            self._parameters[position, dtype] = Register(self, dtype, name, 0, False)
        return self._parameters[position, dtype]

    def variable(self, start: Value) -> Variable:
        """Return a new variable."""
        variable = Variable(self, start.dtype)
        variable.set(start)
        return variable

    @contextmanager
    def _region(self, condition: Value, tag: str, last_line: str) -> Iterator[None]:
        self.lines += [f"br {self.typed(condition)}, label %{tag}.body, label %{tag}.end", f"{tag}.body:"]
        shared = len(self._emitted)
        yield
        self._forget(shared)
        self.lines += [last_line, f"{tag}.end:"]

    @contextmanager
    def when(self, condition: Value | None) -> Iterator[None]:
        """Run what is written inside only where `condition` holds, or always if it is None."""
        if condition is None:
            yield
            return
        tag = self.module.name("if")
        with self._region(condition, tag, f"br label %{tag}.end"):
            yield

    @contextmanager
    def loop(self, first: Value, limit: Value, step: int) -> Iterator[Value]:
        """Run what is written inside for each number of `range(first, limit, step)`."""
        tag, counter = self.module.name("loop"), self.variable(first)
        self.lines += [f"br label %{tag}", f"{tag}:"]
        current = counter.get()
        with self._region(current < limit, tag, f"br label %{tag}, !llvm.loop !1"):
            yield current
            counter.set(current + step)

    def divide(self, number: Value, axis: int) -> tuple[Value, Value]:
        """Return the quotient and the remainder by the count along an axis. A GPU has no instruction that divides."""
        bits = 8 * self.index.itemsize
        factors = [
            self.instruction(f"zext {self.typed(factor)} to i{2 * bits}", 0)
            for factor in (number, self.word(Word.MAGIC, axis))
        ]
        product = self.instruction(f"mul i{2 * bits} {factors[0]}, {factors[1]}", 0)
        high = self.instruction(f"lshr i{2 * bits} {product}, {bits}", 0)
        total = self.register(f"trunc i{2 * bits} {high} to i{bits}", self.index, 0) + number
        unsigned = f"u{self.index.itemsize}"
        quotient = (total.view(unsigned) >> self.word(Word.SHIFT, axis).view(unsigned)).view(self.index)
        return quotient, number - quotient * self.word(Word.COUNT, axis)

    def unravel(self, number: Value, axes: range) -> dict[int, Value]:
        """Return the coordinates of a unit, which is counted over these axes in C order."""
        coordinates = {}
        for axis in reversed(axes[1:]):
            number, coordinates[axis] = self.divide(number, axis)
        return coordinates | {axis: number for axis in axes[:1]}

    def split(self, value: Value, dtype: DType) -> list[Value]:
        """Return a value's bits as several of a narrower dtype, in the order of memory."""
        count = value.dtype.itemsize // dtype.itemsize
        kind = vector_type(dtype, count)
        vector = self.instruction(f"bitcast {self.typed(value)} to {kind}", 0)
        return [self.register(f"extractelement {kind} {vector}, i32 {at}", dtype, 0) for at in range(count)]

    def join(self, parts: Sequence[Value], dtype: DType) -> Value:
        """Undo `split`."""
        kind, vector = vector_type(parts[0].dtype, len(parts)), "poison"
        for at, part in enumerate(parts):
            vector = self.instruction(f"insertelement {kind} {vector}, {self.typed(part)}, i32 {at}", 0)
        return self.register(f"bitcast {kind} {vector} to {element_type(dtype)}", dtype, 0)

    def _pointer(self, address: Value) -> str:
        return f"{_GLOBAL} {self.instruction(f'inttoptr {self.typed(address)} to {_GLOBAL}', 0)}"

    def load(self, address: Value, dtype: DType, alignment: int) -> Value:
        """Return the element at an address in the device's memory."""
        return self.effect(f"load {element_type(dtype)}, {self._pointer(address)}, align {alignment}", dtype)

    def store(self, value: Value, address: Value, alignment: int) -> None:
        """Write an element."""
        self.lines.append(f"store {self.typed(value)}, {self._pointer(address)}, align {alignment}")

    @staticmethod
    def _packing(dtype: DType, count: int) -> tuple[DType, int]:
        """Return the dtype of the registers that hold a vector, and their number. Narrow elements share one."""
        size_bytes = count * dtype.itemsize
        holder = dtype if dtype.itemsize >= 4 else np.dtype(f"u{min(size_bytes, 4)}")
        return holder, size_bytes // holder.itemsize

    def load_vector(self, address: Value, dtype: DType, count: int) -> list[Value]:
        """Return consecutive elements by one access, whose address is a multiple of its size."""
        holder, width = self._packing(dtype, count)
        kind = vector_type(holder, width)
        whole = self.effect(f"load {kind}, {self._pointer(address)}, align {count * dtype.itemsize}", holder)
        extract = f"extractelement {kind} {whole.name}, i32"
        parts = [self.register(f"{extract} {at}", holder, 0) for at in range(width)] if width > 1 else [whole]
        if holder.itemsize == dtype.itemsize:
            return list(parts)
        shifts = range(0, 8 * holder.itemsize, 8 * dtype.itemsize)
        return [(part >> shift).astype(dtype) for part in parts for shift in shifts]

    def store_vector(self, elements: Sequence[Value], address: Value) -> None:
        """Write consecutive elements by one access."""
        dtype = elements[0].dtype
        holder, width = self._packing(dtype, len(elements))
        kind, share, whole = vector_type(holder, width), len(elements) // width, "poison"
        for at in range(width):
            part = elements[at * share]
            if share > 1:
                narrow = [each.view(f"u{dtype.itemsize}").astype(holder) for each in elements[at * share :][:share]]
                part = narrow[0]
                for place, element in enumerate(narrow[1:], 1):
                    part = part | element << (8 * dtype.itemsize * place)
            insert = f"insertelement {kind} {whole}, {self.typed(part)}, i32 {at}"
            whole = self.instruction(insert, 0) if width > 1 else self.spread(part)
        self.lines.append(f"store {kind} {whole}, {self._pointer(address)}, align {len(elements) * dtype.itemsize}")

    def shared(self, size_bytes: int) -> str:
        """Return the symbol of a new piece of the memory that a block's threads share."""
        symbol = self.module.name("shared")
        self.module.define(symbol, f"@{symbol} = internal addrspace(3) global [{size_bytes} x i8] undef, align 16")
        return symbol

    def _shared_pointer(self, symbol: str, position: Value, dtype: DType) -> str:
        place = f"getelementptr {element_type(dtype)}, {_SHARED} @{symbol}, {self.typed(position)}"
        return f"{_SHARED} {self.instruction(place, 0)}, align {dtype.itemsize}"

    def load_shared(self, symbol: str, position: Value, dtype: DType) -> Value:
        """Return an element of shared memory."""
        return self.effect(f"load {element_type(dtype)}, {self._shared_pointer(symbol, position, dtype)}", dtype)

    def store_shared(self, value: Value, symbol: str, position: Value) -> None:
        """Write an element of shared memory."""
        self.lines.append(f"store {self.typed(value)}, {self._shared_pointer(symbol, position, value.dtype)}")

    def barrier(self) -> None:
        """Wait for all the threads of the block. Every one of them must come here."""
        self.lines.append(self.module.call("llvm.nvvm.barrier0", "void"))

    def shuffle(self, value: Value, source: Value) -> Value:
        """Return `value` as another thread of the warp has it. Every thread of the warp must come here."""

        def moved(bits: Value) -> Value:
            arguments = ["-1", self.spread(bits), self.spread(source), str(WARP - 1)]
            call = self.module.call("llvm.nvvm.shfl.sync.idx.i32", "i32", *(("i32", name) for name in arguments))
            return self.effect(call, UINT32)

        if value.dtype.itemsize > UINT32.itemsize:
            return self.join([moved(part) for part in self.split(value, UINT32)], value.dtype)
        bits = value.view(f"u{value.dtype.itemsize}")
        return moved(bits.astype(UINT32)).astype(bits.dtype).view(value.dtype)

    def finish(self, symbol: str, units_per_block: int) -> KernelCode:
        """Return the kernel that has been written."""
        parameter = f"ptr byval([{len(self._words)} x i64]) align 8 %words"
        head = f"define ptx_kernel void @{symbol}({parameter}) convergent nounwind {{"
        self.module.define(symbol, "\n".join([head, *self.entry, *self.lines, "ret void", "}"]))
        bounds = f'!nvvm.annotations = !{{!0}}\n!0 = !{{ptr @{symbol}, !"maxntidx", i32 {self.threads}}}'
        text = f'target triple = "{TRIPLE}"\n{self.module}\n{bounds}\n{_NO_UNROLLING}'
        return KernelCode(symbol, text, list(self._words), self.threads, units_per_block)
