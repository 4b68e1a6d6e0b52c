"""Makes the program of a seed, and runs its cases on NumPy and by one of our routes."""

import contextlib
import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mshadowpy as ms
from bench.fuzz import verdicts
from bench.fuzz.calls import GROUPS, Call
from bench.fuzz.holes import NUMBERS, Holes, Unfit
from bench.fuzz.operands import KINDS, MAX_SIZE, USUAL_DTYPES, VARYING, Operand, Placement, new_shape
from bench.fuzz.verdicts import OPEN, Margin

ERRORS = (np.exceptions.AxisError, OverflowError, ZeroDivisionError, IndexError, TypeError, ValueError)
HOT_RUNS = 250  # enough for a pass to change tiers
MAX_GROWTH = 50  # of an operand whose size follows from the data; the outer product of a larger one might not fit


class Mismatch(Exception):
    """A case did not do what NumPy did."""


@functools.lru_cache(64)
def _positions(seed: int, low: int, high: int, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    return np.asarray(np.random.default_rng(seed).integers(low, high, shape, dtype))


def _scope(xp: Any, native: Callable[..., Any], read: Callable[..., Any]) -> dict[str, Any]:
    return {"np": np, "xp": xp, "native": native, "read": read, "positions": lambda *key: _positions(*key).copy()}


# Some of NumPy's assignments go wrong where the value overlaps the target, so its side reads the value first.
REFERENCE = _scope(np, np.asarray, lambda value: value.copy() if isinstance(value, np.ndarray) else value)
_OURS = SimpleNamespace(**vars(np) | {name: getattr(ms, name) for name in (*ms.__all__, "linalg", "fft")})
ROUTES = {
    "ms": _scope(_OURS, ms.asarray, lambda value: value),
    "numpy": _scope(np, ms.asarray, lambda value: value),
    "fuse": _scope(np, np.asarray, lambda value: value),
}


@dataclass
class Statement:
    call: Call
    text: str
    output: str  # the variable that it binds or writes to
    used: set[str]
    odd: bool
    sizes: dict[str, int]  # of its operands, as they were when it was drawn

    @functools.cached_property
    def code(self) -> CodeType:
        return compile(self.text, "<statement>", "exec")

    @functools.cached_property
    def numbers(self) -> list[NDArray[Any]]:
        return [np.asarray(eval(number, {"np": np})) for number in NUMBERS if f"({number})" in self.text]

    def run(self, variables: dict[str, Any]) -> Margin | None:
        """Run on NumPy, and return how far a result may be from this one."""
        inputs = [np.array(variables[name]) for name in self.used] + self.numbers
        exec(self.code, REFERENCE, variables)
        result = variables[self.output]
        outputs = [each.dtype for each in (result if isinstance(result, tuple) else [result]) if _is_array(each)]
        return verdicts.margin(self.call.rule, inputs, outputs)


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _is_known_to_differ(text: str, main: Any) -> bool:
    return bool(
        ("logical" in text and "(2**63)" in text)  # NumPy overflows, though it needs only the truth of the number
        or (".at(" in text and not main.flags.writeable)  # NumPy writes all the same
        or ("clip(" in text and main.dtype.kind == "V")  # NumPy has no loop for bfloat16, and widens it
        or ("descending" in text and main.dtype.kind == "V")  # nor does it sort that downwards
        or re.search(r"reshape\((\w+, )?None|tri\(\w+, -1|tri\(-1", text)  # NumPy takes these by accident
    )


def _evaluate(results: Iterable[Any]) -> None:
    ms.eval(*(result for result in results if isinstance(result, ms.Tensor)))


def _same_kind(ours: Exception, theirs: Exception) -> bool:
    """Of a bad shape and a bad dtype in one call, either may be found first: "broadcast" or "cast"."""
    kinds = [next((kind for kind in ERRORS if isinstance(error, kind)), type(error)) for error in (ours, theirs)]
    return kinds[0] is kinds[1] or ({*kinds} == {ValueError, TypeError} and "cast" in str(ours))


class Program:
    def __init__(self, seed: int) -> None:
        self.seed, self.chance = seed, Random(seed)
        self.route = self.chance.choice(list(ROUTES))
        self.operands = self._draw_operands()
        self.names = list("abc"[: len(self.operands)])
        self.statements: list[Statement] = []
        self._draw_statements()
        self.dropped = {each.output for each in self.statements if self.chance.random() < 0.6}
        self.functions: dict[int, tuple[Callable[..., Any], list[str]]] = {}

    def _draw_operands(self) -> list[Operand]:
        chance, shape, dtype = self.chance, new_shape(self.chance), self.chance.choice(USUAL_DTYPES)
        operands = [Operand.draw(chance, shape, dtype, KINDS[:-1])]
        for _ in range(chance.randint(0, 2)):
            part = tuple(chance.choice([1, extent]) for extent in shape)[chance.randint(0, len(shape)) :]
            own_dtype = chance.choice([dtype, dtype, chance.choice(USUAL_DTYPES)])
            other = Operand.draw(chance, chance.choice([shape, shape, part]), own_dtype, KINDS)
            operands.append(operands[0] if chance.random() < 0.25 else other)
        return operands

    def _variables(self, placement: Placement) -> tuple[dict[str, Any], list[Any]]:
        """NumPy's side of a case: its names, and the memory behind them."""
        arguments, memories = placement.arguments(False)
        return dict(zip(self.names, arguments, strict=True)) | placement.numbers, memories

    def _draw_statements(self) -> None:
        chance = self.chance
        variables, _ = self._variables(Placement(chance, self.operands))
        bare = {name for name, operand in zip(self.names, self.operands, strict=True) if operand.kind == "ndarray"}
        limit = max(MAX_SIZE, variables["a"].size)
        wanted = chance.choice([1, 2, 2, 3, 3, 4, 6])
        while len(self.statements) < wanted:
            arrays = {name: value for name, value in variables.items() if _is_array(value) and value.size <= limit}
            mains = [name for name in arrays if name not in bare]
            holes = Holes(chance, arrays, mains[-1] if chance.random() < 0.6 else chance.choice(mains))
            call = chance.choice(chance.choices(*zip(*GROUPS, strict=True))[0])
            try:
                text = call.template.format_map(holes)
            except Unfit:
                continue
            output = holes.main if call.writes else f"v{len(self.statements)}"
            line, sizes = text if call.writes else f"{output} = {text}", {n: np.size(variables[n]) for n in holes.used}
            statement = Statement(call, line, output, holes.used, holes.odd, sizes)
            if call.writes and not isinstance(variables[output], np.ndarray):
                continue
            if _is_known_to_differ(text, arrays[holes.main]):
                continue
            try:
                exec(statement.code, REFERENCE, variables)
            except Exception as error:
                # Our scalars have every attribute and operator of an array.
                lacking = isinstance(arrays[holes.main], np.generic) and isinstance(error, AttributeError | TypeError)
                if lacking or chance.random() < 0.7:
                    continue
                wanted = 0
            if getattr(variables.get(output), "dtype", np.dtype(bool)).kind not in "biufcV":
                del variables[output]
                continue
            self.statements.append(statement)
            if not re.search(rf"\b{holes.main}\b", text):
                bare.add(output)

    def source(self, count: int) -> tuple[str, list[str]]:
        """The first statements as a function, and the names that it returns. The others go after their last use."""
        statements = self.statements[:count]
        lines, alive = [f"def program({', '.join([*self.names, *VARYING])}):"], list(self.names)
        for position, statement in enumerate(statements):
            alive += [statement.output] * (statement.output not in alive)
            needed = {statements[-1].output}.union(*(later.used for later in statements[position + 1 :]))
            gone = [name for name in alive if name in self.dropped - needed - set(self.names)]
            alive = [name for name in alive if name not in gone]
            lines.append(f"    {statement.text}" + "".join(f"; del {name}" for name in gone))
        return "\n".join([*lines, f"    return {', '.join(alive)},"]), alive

    def _function(self, count: int) -> tuple[Callable[..., Any], list[str]]:
        if count not in self.functions:
            (text, returned), scope = self.source(count), dict(ROUTES[self.route])
            exec(compile(text, "<program>", "exec"), scope)
            self.functions[count] = ms.fuse(scope["program"]) if self.route == "fuse" else scope["program"], returned
        return self.functions[count]

    def _run_numpy(self, placement: Placement, limit: int) -> tuple[int, Any, dict[str, Any], list[Any]]:
        """Run up to the first error or margin. Return the count of statements, that ending, and what they left."""
        variables, memories = self._variables(placement)
        for position, statement in enumerate(self.statements[:limit]):
            if any(np.size(variables[name]) > MAX_GROWTH * (size + 8) for name, size in statement.sizes.items()):
                return position, None, variables, memories
            try:
                allowed = statement.run(variables)
            except Exception as error:
                return position + 1, error, variables, memories
            if allowed is OPEN and position:
                return self._run_numpy(placement, position)
            if allowed is not None:
                return position + 1, allowed, variables, memories
        return limit, None, variables, memories

    def _check(self, placement: Placement, count: int, ending: Any, expected: dict[str, Any], kept: list[Any]) -> str:
        function, returned = self._function(count)
        arguments, memories = placement.arguments(self.route != "fuse")
        last = self.statements[count - 1]
        if last.odd and isinstance(ending, Exception):
            with contextlib.suppress(Exception):
                _evaluate(function(*arguments, **placement.numbers))
            return ""
        try:
            results = dict(zip(returned, function(*arguments, **placement.numbers), strict=True))
        except Exception as error:
            if "pad=False" in str(error):
                return ""
            line = _line_of(error) - 1
            if not isinstance(ending, Exception) or line != count or not _same_kind(error, ending):
                return f"statement {line} raises {error!r}; NumPy ends with {ending!r}"
            results, ending = dict(zip(self.names, arguments, strict=True)), None
        if isinstance(ending, Exception):
            return f"no error, but NumPy raises {ending!r}"
        if self.route == "fuse" and any(isinstance(result, ms.Tensor) for result in results.values()):
            return "a tensor left a fused function"
        if self.seed % 3 == 0:
            _evaluate(results.values())
        pairs = [(name, results[name], expected[name]) for name in list(results)[:: 1 if self.seed % 2 else -1]]
        for name, ours, theirs in (*pairs, *(("memory", *pair) for pair in zip(memories, kept, strict=True))):
            allowed = ending if last.call.writes or name == last.output else None
            if fault := verdicts.difference(ours, theirs, allowed, strides=True):
                return f"{name}: {fault}"
        return ""

    def run(self, cases: int, counts: Counter[str]) -> None:
        """Check so many cases, and add to the counts. Raise Mismatch at the first that differs."""
        for case in range(cases if math.prod(self.operands[0].shape) <= MAX_SIZE else 3):
            placement = Placement(Random(f"{self.seed} {case}"), self.operands)
            count, ending, expected, kept = self._run_numpy(placement, len(self.statements))
            if case == 1 and self.seed % 100 == 1 and not isinstance(ending, Exception):
                self._heat(placement, count)
            if fault := self._check(placement, count, ending, expected, kept):
                places = zip(self.names, self.operands, placement.places, strict=True)
                raise Mismatch("\n".join([
                    f"seed {self.seed}, case {case}, route {self.route}, {placement.flavour} values: {fault}",
                    *(f"# {name}: {operand}, at {place}" for name, operand, place in places),
                    f"# {placement.numbers}, twins={placement.twins}",
                    self.source(count)[0],
                ]))  # fmt: skip
            outcome = "errors" if isinstance(ending, Exception) else "open" if ending is OPEN else "values"
            counts.update({"cases": 1, "statements": count, outcome: 1})

    def _heat(self, placement: Placement, count: int) -> None:
        function, _ = self._function(count)
        for _ in range(HOT_RUNS if sum(buffer.size for buffer in placement.buffers) < 10_000 else 10):
            try:
                results = function(*placement.arguments(self.route != "fuse")[0], **placement.numbers)
            except ERRORS:
                return  # which the check will meet too
            _evaluate(results)


def _line_of(error: Exception) -> int:
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_frame.f_code.co_filename != "<program>":
        traceback = traceback.tb_next
    return 0 if traceback is None else traceback.tb_lineno
