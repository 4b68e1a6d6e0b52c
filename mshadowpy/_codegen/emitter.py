"""The value emitter: primitives to LLVM IR at any vector width, for every device.

No optimisation pass runs on the output, so the emitter itself shares equal instructions and places each one
outside every loop that its operands do not vary over.
"""

import struct
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from mshadowpy._codegen.constants import Constants
from mshadowpy._codegen.module import Module
from mshadowpy._ops.builder import Builder, DType, Primitive, Value, Values

BOOL = np.dtype(bool)
UNLIKELY = '!prof !{!"branch_weights", i32 1, i32 100000}'

_FLOAT_TYPES = {2: "half", 4: "float", 8: "double"}
# By primitive: the instruction for floats, for signed integers, and for unsigned integers and bools.
_INSTRUCTIONS = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", None, "udiv"),
    "and": (None, "and", "and"),
    "or": (None, "or", "or"),
    "xor": (None, "xor", "xor"),
    "shl": (None, "shl", "shl"),
    "shr": (None, "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne"),
}
_COLUMNS = {"f": 0, "i": 1, "u": 2, "b": 2}
_INTRINSICS = {"abs": "fabs", "rint": "roundeven"}


def element_type(dtype: DType) -> str:
    """Return LLVM's name for one element in a register."""
    if dtype.kind == "f":
        return _FLOAT_TYPES[dtype.itemsize]
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def vector_type(dtype: DType, width: int) -> str:
    """Return LLVM's name for `width` elements."""
    return element_type(dtype) if width == 1 else f"<{width} x {element_type(dtype)}>"


def type_suffix(dtype: DType, width: int) -> str:
    """Return the part of an overloaded intrinsic's name that stands for a type."""
    element = f"f{8 * dtype.itemsize}" if dtype.kind == "f" else element_type(dtype)
    return element if width == 1 else f"v{width}{element}"


def _literal(number: float, dtype: DType) -> str:
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", dtype.type(number)).hex()
    if dtype.kind == "b":
        return "true" if number else "false"
    half = 1 << (8 * dtype.itemsize - 1)
    return str((int(number) + half) % (2 * half) - half)


class Register(Value):
    """A value in LLVM: a scalar if it is uniform, else a vector."""

    __slots__ = ("compared_bytes", "depth", "logic", "name")

    def __init__(self, emitter: Emitter, dtype: DType, name: str, depth: int, uniform: bool) -> None:
        super().__init__(emitter, dtype, uniform)
        self.name = name
        self.depth = depth  # how many loops it is inside
        self.logic: tuple[Primitive, Sequence[Value]] | None = None  # how a bool follows from other bools
        self.compared_bytes = 0  # the size of the numbers whose comparisons gave a bool, if they had one size


class Emitter(Builder):
    """Appends instructions to `sections`, which holds the lines of each loop depth, outermost first."""

    def __init__(self, module: Module, width: int, sections: Sequence[list[str]], vector_masks: bool = False) -> None:
        self.module = module
        self.vector_masks = vector_masks  # the target has no registers for bools
        self.width = width
        self.sections = sections
        self.constants: Constants | None = None
        self.active: Register | None = None  # which lanes hold elements, where not all do
        self._emitted: dict[str, tuple[str, int]] = {}  # by text: the name and the depth

    def inherit(self, other: Emitter, depth: int) -> None:
        """Share what another emitter has put in the sections before `depth`, which are this one's too."""
        self._emitted = {text: known for text, known in other._emitted.items() if known[1] < depth}

    def instruction(self, text: str, depth: int) -> str:
        """Add an instruction that has no side effect, unless it is there already, and return its name."""
        known = self._emitted.get(text)
        if known is None:
            known = self._emitted[text] = "%" + self.module.name(), depth
            self.sections[depth].append(f"{known[0]} = {text}")
        return known[0]

    def register(self, text: str, dtype: DType, depth: int, uniform: bool = False) -> Register:
        """Add an instruction, and return its result as a value."""
        return Register(self, dtype, self.instruction(text, depth), depth, uniform)

    def spread(self, value: Value) -> str:
        """Return the name of `value` at the emitter's full width."""
        value = cast(Register, value)
        if not value.uniform or self.width == 1:
            return value.name
        element, vector = element_type(value.dtype), vector_type(value.dtype, self.width)
        if not value.name.startswith("%"):
            return f"splat ({element} {value.name})"
        first = self.instruction(f"insertelement {vector} poison, {element} {value.name}, i32 0", value.depth)
        shuffle = f"shufflevector {vector} {first}, {vector} poison, <{self.width} x i32> zeroinitializer"
        return self.instruction(shuffle, value.depth)

    def _align(self, operands: Sequence[Value]) -> tuple[list[str], int, int, bool]:
        """Return the operands' names at a common width, that width, and the result's depth and uniformity."""
        registers = cast(Sequence[Register], operands)
        depth = max(register.depth for register in registers)
        if all(register.uniform for register in registers):
            return [register.name for register in registers], 1, depth, True
        return [self.spread(self._fetch(register, depth)) for register in registers], self.width, depth, False

    def _fetch(self, value: Register, depth: int) -> Register:
        """Load a constant where the innermost loop uses it, if they are kept in memory. Zeros cost no register."""
        if self.constants is None or depth < len(self.sections) - 1 or not value.uniform:
            return value
        if value.dtype not in (np.float32, np.float64) or value.name[0] == "%" or not int(value.name, 16) % 2**63:
            return value
        address = self.instruction(self.constants.address(value.name, value.dtype.itemsize), depth)
        return self.register(f"load {element_type(value.dtype)}, ptr {address}", value.dtype, depth, uniform=True)

    def constant(self, number: float, dtype: DType) -> Value:
        return Register(self, dtype, _literal(number, dtype), 0, True)

    def apply(self, primitive: Primitive, *operands: Value) -> Value:
        dtype = operands[-1].dtype
        if any(operand.dtype != dtype for operand in operands[primitive == "select" :]):
            raise TypeError(f"{primitive}: dtypes differ, {[operand.dtype.name for operand in operands]}")
        names, width, depth, uniform = self._align(operands)
        kind = vector_type(dtype, width)
        if primitive in _INSTRUCTIONS:
            instruction = _INSTRUCTIONS[primitive][_COLUMNS[dtype.kind]]
            if instruction is None:
                raise TypeError(f"{primitive} is not defined for {dtype}")
            text = f"{instruction} {kind} {names[0]}, {names[1]}"
            dtype = BOOL if "cmp" in instruction else dtype
        elif primitive == "select":
            text = f"select {vector_type(BOOL, width)} {names[0]}, {kind} {names[1]}, {kind} {names[2]}"
        elif primitive == "neg":
            text = f"fneg {kind} {names[0]}" if dtype.kind == "f" else f"sub {kind} zeroinitializer, {names[0]}"
        elif dtype.kind == "f":
            symbol = f"llvm.{_INTRINSICS.get(primitive, primitive)}.{type_suffix(dtype, width)}"
            text = self.module.call(symbol, kind, *((kind, name) for name in names))
        elif primitive == "abs" and dtype.kind == "i":
            text = self.module.call(f"llvm.abs.{type_suffix(dtype, width)}", kind, (kind, names[0]), ("i1", "false"))
        else:
            raise TypeError(f"{primitive} is not defined for {dtype}")
        result = self.register(text, dtype, depth, uniform)
        if dtype == BOOL and primitive in ("and", "or", "xor") and width > 1 and self.vector_masks:
            result.logic = primitive, operands
            sizes = {cast(Register, operand).compared_bytes for operand in operands if not operand.uniform}
            result.compared_bytes = sizes.pop() if len(sizes) == 1 else 0
        elif primitive in ("lt", "le", "eq", "ne"):
            result.compared_bytes = operands[0].dtype.itemsize
        return result

    def _widen(self, condition: Value, integer: DType, alone: bool = True) -> Value:
        """Return -1 where `condition` holds and 0 elsewhere, which is how a comparison leaves a vector.

        LLVM would pack the lanes to bytes for the logic between comparisons; `freeze` hides from it that it could.
        """
        logic = cast(Register, condition).logic
        if logic is not None:
            return self.apply(logic[0], *(self._widen(operand, integer, False) for operand in logic[1]))
        wide = cast(Register, self._cast("sext", condition, integer))
        if alone or wide.uniform:
            return wide
        return self.register(f"freeze {vector_type(integer, self.width)} {wide.name}", integer, wide.depth)

    def _again(self, condition: Value, dtype: DType) -> Value:
        """Return the condition for use after a branch on `_any`, without keeping it in a packed form until then."""
        if cast(Register, condition).logic is None:
            return condition
        return self._widen(condition, np.dtype(f"i{dtype.itemsize}")) < 0

    def _cast(self, instruction: str, value: Value, dtype: DType) -> Value:
        (name,), width, depth, uniform = self._align([value])
        source, target = vector_type(value.dtype, width), vector_type(dtype, width)
        if source == target:
            return Register(self, dtype, name, depth, uniform)
        return self.register(f"{instruction} {source} {name} to {target}", dtype, depth, uniform)

    def convert(self, value: Value, dtype: DType) -> Value:
        source = value.dtype
        if dtype.kind == "b":
            return value.ne(0)
        if cast(Register, value).logic is not None and dtype.itemsize > 2:
            return (self._widen(value, np.dtype(f"i{dtype.itemsize}")) & 1).astype(dtype)
        if source.kind == "f":
            resize = "fpext" if dtype.itemsize > source.itemsize else "fptrunc"
            instruction = {"f": resize, "i": "fptosi", "u": "fptoui"}[dtype.kind]
        elif dtype.kind == "f":
            instruction = "sitofp" if source.kind == "i" else "uitofp"
        elif dtype.itemsize < source.itemsize:
            instruction = "trunc"
        else:
            instruction = "sext" if source.kind == "i" else "zext"
        return self._cast(instruction, value, dtype)

    def reinterpret(self, value: Value, dtype: DType) -> Value:
        return self._cast("bitcast", value, dtype)

    def assemble(self, lanes: Sequence[str], dtype: DType, depth: int) -> Register:
        """Return the vector whose lanes are the named scalars."""
        element, vector = element_type(dtype), vector_type(dtype, self.width)
        name = lanes[0] if self.width == 1 else "poison"
        for position, lane in enumerate(lanes if self.width > 1 else ()):
            name = self.instruction(f"insertelement {vector} {name}, {element} {lane}, i32 {position}", depth)
        return Register(self, dtype, name, depth, False)

    def lanes(self, value: Value) -> list[str]:
        """Return the name of each lane of `value`, as a scalar."""
        value = cast(Register, value)
        if value.uniform or self.width == 1:
            return [value.name] * self.width
        vector = vector_type(value.dtype, self.width)
        extract = f"extractelement {vector} {value.name}, i32"
        return [self.instruction(f"{extract} {lane}", value.depth) for lane in range(self.width)]

    def lookup(self, table: tuple[float, ...], dtype: DType, index: Value) -> Value:
        element = element_type(dtype)
        entries = ", ".join(f"{element} {_literal(entry, dtype)}" for entry in table)
        symbol = self.module.table(f"[{len(table)} x {element}] [{entries}]")
        depth = cast(Register, index).depth
        loaded = []
        for lane in self.lanes(index):
            offset = f"{element_type(index.dtype)} {lane}"
            address = self.instruction(f"getelementptr {element}, ptr @{symbol}, {offset}", depth)
            loaded.append(self.instruction(f"load {element}, ptr {address}", depth))
        return Register(self, dtype, loaded[0], depth, True) if index.uniform else self.assemble(loaded, dtype, depth)

    def _outline(self, function: Callable[..., Value], dtypes: Sequence[DType]) -> str:
        """Define `function` on scalars, once in the module, and return its symbol."""
        symbol = ".".join([function.__module__, function.__name__, *map(str, dtypes)]).replace(".", "_")
        if symbol not in self.module:
            body: list[str] = []
            scalar = Emitter(self.module, 1, [body])
            parameters = [Register(scalar, dtype, f"%x{at}", 0, False) for at, dtype in enumerate(dtypes)]
            result = cast(Register, function(*parameters))
            kind = element_type(result.dtype)
            signature = ", ".join(f"{element_type(parameter.dtype)} {parameter.name}" for parameter in parameters)
            # optnone takes the back end's quick route, which matters more here than the speed of the code.
            head = f"define internal {kind} @{symbol}({signature}) cold noinline nounwind optnone {{"
            self.module.define(symbol, "\n".join([head, *body, f"ret {kind} {result.name}", "}"]))
        return symbol

    def rarely(self, condition: Value, usual: Value, function: Callable[..., Value], *operands: Value) -> Value:
        symbol = self._outline(function, [operand.dtype for operand in operands])
        if self.active is not None and not all(value.uniform for value in (condition, usual, *operands)):
            condition = condition & self.active
        (mask, before, *names), width, depth, uniform = self._align([condition, usual, *operands])
        kind, element, tag = vector_type(usual.dtype, width), element_type(usual.dtype), self.module.name("rare")
        lines = [f"br label %{tag}.test", f"{tag}.test:"]
        if width == 1:
            arguments = [f"{element_type(value.dtype)} {name}" for value, name in zip(operands, names, strict=True)]
            lines += [
                f"br i1 {mask}, label %{tag}.lane, label %{tag}.done, {UNLIKELY}",
                f"{tag}.lane:",
                f"%{tag}.new = call {element} @{symbol}({', '.join(arguments)})",
                f"br label %{tag}.done",
            ]
        else:
            bits = f"i{width}"
            lowest = self.module.call(f"llvm.cttz.{bits}", bits, (bits, f"%{tag}.left"), ("i1", "true"))
            lines += [
                f"br i1 {self._any(condition, usual.dtype)}, label %{tag}.start, label %{tag}.done, {UNLIKELY}",
                f"{tag}.start:",
                f"%{tag}.bits = bitcast <{width} x i1> {mask} to {bits}",
                f"br label %{tag}.lane",
                f"{tag}.lane:",
                f"%{tag}.left = phi {bits} [%{tag}.bits, %{tag}.start], [%{tag}.rest, %{tag}.lane]",
                f"%{tag}.old = phi {kind} [{before}, %{tag}.start], [%{tag}.new, %{tag}.lane]",
                f"%{tag}.at = {lowest}",
            ]
            arguments = []
            for at, (value, name) in enumerate(zip(operands, names, strict=True)):
                lane = cast(Register, value).name if value.uniform else f"%{tag}.x{at}"
                if not value.uniform:
                    lines.append(f"{lane} = extractelement {vector_type(value.dtype, width)} {name}, {bits} %{tag}.at")
                arguments.append(f"{element_type(value.dtype)} {lane}")
            lines += [
                f"%{tag}.y = call {element} @{symbol}({', '.join(arguments)})",
                f"%{tag}.new = insertelement {kind} %{tag}.old, {element} %{tag}.y, {bits} %{tag}.at",
                f"%{tag}.less = sub {bits} %{tag}.left, 1",
                f"%{tag}.rest = and {bits} %{tag}.left, %{tag}.less",
                f"%{tag}.more = icmp ne {bits} %{tag}.rest, 0",
                f"br i1 %{tag}.more, label %{tag}.lane, label %{tag}.done, {UNLIKELY}",
            ]
        lines += [f"{tag}.done:", f"%{tag} = phi {kind} [{before}, %{tag}.test], [%{tag}.new, %{tag}.lane]"]
        self.sections[depth].extend(lines)
        return Register(self, usual.dtype, f"%{tag}", depth, uniform)

    def _any(self, condition: Value, dtype: DType) -> str:
        """Return the name of a scalar that tells whether `condition` holds in some lane.

        The mask is combined in lanes of the size of `dtype`, as a comparison leaves it: packing it to bits is slower.
        """
        (mask,), width, depth, _ = self._align([condition])
        if width == 1:
            return mask
        integer = np.dtype(f"i{dtype.itemsize}")
        element, vector = element_type(integer), vector_type(integer, width)
        lanes = self.spread(self._widen(condition, integer))
        union = self.module.call(f"llvm.vector.reduce.or.{type_suffix(integer, width)}", element, (vector, lanes))
        return self.instruction(f"icmp ne {element} {self.instruction(union, depth)}, 0", depth)

    def _forget(self, count: int) -> None:
        """Stop sharing all instructions but the first `count`: the later ones are in a block that may not run."""
        while len(self._emitted) > count:
            self._emitted.popitem()

    def patch(self, condition: Value, usual: Values, function: Callable[..., Values], *operands: Value) -> Values:
        registers = cast(Sequence[Register], (condition, *usual, *operands))
        depth, uniform = max(value.depth for value in registers), all(value.uniform for value in registers)
        before = [cast(Register, value).name if uniform else self.spread(value) for value in usual]
        needed, tag, lines = self._any(condition, usual[0].dtype), self.module.name("patch"), self.sections[depth]
        shared = len(self._emitted)
        lines += [f"br label %{tag}.test", f"{tag}.test:"]
        lines += [f"br i1 {needed}, label %{tag}.body, label %{tag}.done, {UNLIKELY}", f"{tag}.body:"]
        condition = self._again(condition, usual[0].dtype)
        merged = [self.apply("select", condition, *pair) for pair in zip(function(*operands), usual, strict=True)]
        after = [cast(Register, value).name if uniform else self.spread(value) for value in merged]
        self._forget(shared)
        lines += [f"br label %{tag}.end", f"{tag}.end:", f"br label %{tag}.done", f"{tag}.done:"]
        for at, value in enumerate(usual):
            kind = vector_type(value.dtype, 1 if uniform else self.width)
            lines.append(f"%{tag}.y{at} = phi {kind} [{before[at]}, %{tag}.test], [{after[at]}, %{tag}.end]")
        return tuple(Register(self, value.dtype, f"%{tag}.y{at}", depth, uniform) for at, value in enumerate(usual))

    def either(self, condition: Value, if_any: Callable[[], Value], otherwise: Callable[[], Value]) -> Register:
        """Return the first vector if `condition` holds in some lane, and else the second. Only that one is computed."""
        depth, tag = cast(Register, condition).depth, self.module.name("either")
        lines, needed = self.sections[depth], self._any(condition, np.dtype(np.int64))
        lines.append(f"br i1 {needed}, label %{tag}.0, label %{tag}.1")
        shared, sources = len(self._emitted), []
        for number, compute in enumerate((if_any, otherwise)):
            lines.append(f"{tag}.{number}:")
            value = compute()
            sources.append(f"[{self.spread(value)}, %{tag}.{number}]")
            self._forget(shared)
            lines.append(f"br label %{tag}.done")
        lines += [f"{tag}.done:", f"%{tag} = phi {vector_type(value.dtype, self.width)} {', '.join(sources)}"]
        return Register(self, value.dtype, f"%{tag}", depth, False)

    def repeat(self, test: Callable[..., Value], step: Callable[..., Value], start: Value, *operands: Value) -> Value:
        (first, *_), width, depth, uniform = self._align([start, *operands])
        tag, lines = self.module.name("repeat"), self.sections[depth]
        current = Register(self, start.dtype, f"%{tag}", depth, uniform)
        lines += [f"br label %{tag}.start", f"{tag}.start:", f"br label %{tag}.test", f"{tag}.test:"]
        phi_line = len(lines)
        condition = test(current, *operands)
        needed = self._any(condition, start.dtype)
        shared = len(self._emitted)
        lines += [f"br i1 {needed}, label %{tag}.body, label %{tag}.done", f"{tag}.body:"]
        following = cast(Register, self.apply("select", condition, step(current, *operands), current))
        self._forget(shared)
        lines += [f"br label %{tag}.end", f"{tag}.end:", f"br label %{tag}.test", f"{tag}.done:"]
        sources = f"[{first}, %{tag}.start], [{following.name}, %{tag}.end]"
        lines.insert(phi_line, f"%{tag} = phi {vector_type(start.dtype, width)} {sources}")
        return current
