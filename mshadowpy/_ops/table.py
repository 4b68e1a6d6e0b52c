"""The operator table: one entry gives an operation its meaning on every back end, and its cost to the planner.

An operation without an entry, or on dtypes that its entry does not cover, runs NumPy's loop inside the pass.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mshadowpy._ops import casts, division
from mshadowpy._ops.builder import DType, Value, copysign, select, sqrt
lazy from mshadowpy._ops import math

# Costs are in vector additions of 4-byte elements.
DIVISION_COST = 8
GATHER_COST = 8
MATH_COST = 20
BORROWED_COST = 40  # most of the loops that have no entry are scalar

MAX_INTEGER_POWER = 16


class Operator(NamedTuple):
    """How to compute an operation."""

    define: Callable[..., Value]
    kinds: str  # the dtype families that `define` covers, by NumPy's letters
    cost: int = 1
    approximate: bool = False  # its bits are ours and not NumPy's, so both tiers run the compiled form
    signature: tuple[DType, ...] = ()  # fixed dtypes for its inputs and output, in the place of promotion


def _not_zero(x: Value) -> Value:
    return x.astype(bool)


def _sign_bit(x: Value) -> Value:
    return x.view(f"i{x.dtype.itemsize}") < 0


def _keep_nan(a: Value, choice: Value) -> Value:
    return select(a.ne(a), a, choice) if a.dtype.kind == "f" else choice


def _bounded(test: Callable[[Value, Value], Value], x: Value, bound: Value, unreachable: float) -> Value:
    """A NaN bound is dealt with once, which leaves one comparison for each element."""
    return select(test(x, select(bound.ne(bound), unreachable, bound)), bound, x)


def _maximum(a: Value, b: Value) -> Value:
    if b.uniform and a.dtype.kind == "f":
        return _bounded(operator.le, a, b, np.inf)
    return _keep_nan(a, select(a > b, a, b))


def _minimum(a: Value, b: Value) -> Value:
    if b.uniform and a.dtype.kind == "f":
        return _bounded(operator.ge, a, b, -np.inf)
    return _keep_nan(a, select(a < b, a, b))


def _sign(x: Value) -> Value:
    return _keep_nan(x, select(x > 0, x.like(1), select(x < 0, x.like(-1), 0)))


def _heaviside(x: Value, at_zero: Value) -> Value:
    return select(x.eq(0), at_zero, select(x > 0, x.like(1), select(x < 0, x.like(0), np.nan)))


def _shift(primitive: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def define(x: Value, count: Value) -> Value:
        last = 8 * x.dtype.itemsize - 1
        fits = count.view(f"u{x.dtype.itemsize}") <= last
        if primitive is operator.rshift and x.dtype.kind == "i":
            return x >> select(fits, count, last)
        return primitive(x, count & last) & select(fits, x.like(-1), 0)

    return define


def _compare(test: Callable[[Value, Value], Value]) -> Operator:
    def define(a: Value, b: Value) -> Value:
        if a.dtype == b.dtype:
            return test(a, b)
        # An int64 against a uint64: a negative one is below all, so it compares as 0 does with 1.
        negative = (a if a.dtype.kind == "i" else b) < 0
        left, right = (select(negative, int(x.dtype.kind == "u"), x.view(np.uint64)) for x in (a, b))
        return test(left, right)

    return Operator(define, "biuf")


def _rounding(primitive: Any) -> Operator:
    return Operator(lambda x: x.apply(primitive) if x.dtype.kind == "f" else x, "biuf")


def _classifier(test: Callable[[Value], Value], for_integers: bool) -> Operator:
    return Operator(lambda x: test(x) if x.dtype.kind == "f" else x.eq(x) ^ (not for_integers), "biuf")


def _function(name: str, cost: int = MATH_COST) -> Operator:
    return Operator(lambda *operands: math.FUNCTIONS[name](*operands), "f", cost, True)


def _constant_power(n: float) -> Operator:
    """The exponent is an operand too, for NumPy's loop to use where there is no compiler."""
    return Operator(lambda x, _: math.constant_power(x, n), "f", DIVISION_COST, True)


_MATH_NAMES = (
    "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos", "arctan",
    "arctan2", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "erf", "hypot", "cbrt",
)  # fmt: skip
_INTEGER_POWERS = [n for n in range(-MAX_INTEGER_POWER, MAX_INTEGER_POWER + 1) if not -1 <= n <= 3]
CONSTANT_POWERS = [*_INTEGER_POWERS, 1.5, -0.5, -1.5]

OPERATORS = {
    "add": Operator(lambda a, b: a | b if a.dtype.kind == "b" else a + b, "biuf"),
    "subtract": Operator(operator.sub, "iuf"),
    "multiply": Operator(lambda a, b: a & b if a.dtype.kind == "b" else a * b, "biuf"),
    "divide": Operator(division.divide, "f", DIVISION_COST),
    "floor_divide": Operator(division.floor_divide, "iuf", 2 * DIVISION_COST),
    "remainder": Operator(division.remainder, "iuf", 2 * DIVISION_COST),
    "fmod": Operator(lambda a, b: math.fmod(a, b), "f", 2 * DIVISION_COST),
    "negative": Operator(operator.neg, "iuf"),
    "positive": Operator(lambda x: x, "iuf"),
    "conjugate": Operator(lambda x: x, "iuf"),
    "absolute": Operator(lambda x: abs(x) if x.dtype.kind in "if" else x, "biuf"),
    "fabs": Operator(abs, "f"),
    "sign": Operator(_sign, "if", 3),
    "square": Operator(lambda x: x * x, "iuf"),
    "reciprocal": Operator(lambda x: 1 / x, "f", DIVISION_COST),
    "sqrt": Operator(sqrt, "f", DIVISION_COST),
    "copysign": Operator(copysign, "f"),
    "heaviside": Operator(_heaviside, "f", 3),
    "signbit": Operator(_sign_bit, "f"),
    "maximum": Operator(_maximum, "biuf", 2),
    "minimum": Operator(_minimum, "biuf", 2),
    "where": Operator(select, "biuf"),
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "trunc": _rounding("trunc"),
    "rint": _rounding("rint"),
    "isnan": _classifier(lambda x: x.ne(x), False),
    "isinf": _classifier(lambda x: abs(x).eq(np.inf), False),
    "isfinite": _classifier(lambda x: abs(x) < np.inf, True),
    "less": _compare(operator.lt),
    "less_equal": _compare(operator.le),
    "greater": _compare(operator.gt),
    "greater_equal": _compare(operator.ge),
    "equal": _compare(Value.eq),
    "not_equal": _compare(Value.ne),
    "bitwise_and": Operator(operator.and_, "biu"),
    "bitwise_or": Operator(operator.or_, "biu"),
    "bitwise_xor": Operator(operator.xor, "biu"),
    "invert": Operator(operator.invert, "biu"),
    "left_shift": Operator(_shift(operator.lshift), "iu"),
    "right_shift": Operator(_shift(operator.rshift), "iu"),
    "logical_and": Operator(lambda a, b: _not_zero(a) & _not_zero(b), "biuf"),
    "logical_or": Operator(lambda a, b: _not_zero(a) | _not_zero(b), "biuf"),
    "logical_xor": Operator(lambda a, b: _not_zero(a) ^ _not_zero(b), "biuf"),
    "logical_not": Operator(lambda x: ~_not_zero(x), "biuf"),
    "deg2rad": Operator(lambda x: x * (x.like(np.pi) / 180), "f"),
    "rad2deg": Operator(lambda x: x * (180 / x.like(np.pi)), "f"),
    "power": _function("power", 3 * MATH_COST),
    **{f"power{n}": _constant_power(n) for n in CONSTANT_POWERS},
    **{name: _function(name) for name in _MATH_NAMES},
}
OPERATORS["radians"] = OPERATORS["deg2rad"]
OPERATORS["degrees"] = OPERATORS["rad2deg"]

# On 16-bit floats these are left to NumPy, whose result is not always the float32 one, rounded.
_NOT_BY_WIDENING = {"sign", "floor_divide", "remainder", "deg2rad", "rad2deg", "radians", "degrees"}


def _entry(name: str, inputs: Sequence[DType]) -> Operator | None:
    entry = OPERATORS.get(name)
    if entry is None or not all(casts.has_carrier(dtype) and casts.kind(dtype) in entry.kinds for dtype in inputs):
        return None
    return None if name in _NOT_BY_WIDENING and casts.is_half(inputs[0]) else entry


def can_define(name: str, inputs: Sequence[DType], output: DType) -> bool:
    """Say whether `define` covers this loop."""
    if name == "gather":  # which each back end writes itself, since it reads memory
        return casts.has_carrier(output)
    return casts.can_cast(inputs[0], output) if name == "cast" else _entry(name, inputs) is not None


def is_approximate(name: str, inputs: Sequence[DType]) -> bool:
    """Say whether this loop is one of our math functions."""
    entry = _entry(name, inputs)
    return entry is not None and entry.approximate


def define(name: str, inputs: Sequence[DType], output: DType, operands: Sequence[Value]) -> Value:
    """Compute a loop's result from carried elements."""
    if name == "cast":
        return casts.cast(operands[0], inputs[0], output)
    if name == "where":
        return select(*operands)
    if name in ("maximum", "minimum") and output == np.float16:
        operands = operands[::-1]  # of two zeros, NumPy's float16 loop takes the first, and its others the second
    widened = [casts.widen(operand, dtype) for operand, dtype in zip(operands, inputs, strict=True)]
    return casts.narrow(OPERATORS[name].define(*widened), output)


def cost(name: str, inputs: Sequence[DType], output: DType) -> int:
    """Estimate a loop's work on one element."""
    if name == "cast":
        return int(inputs[0] != output)
    if name == "gather":
        return GATHER_COST
    entry = _entry(name, inputs)
    return BORROWED_COST if entry is None else entry.cost


def identity(name: str, dtype: DType) -> Any:
    """Return the number that a reduction by this operation starts from."""
    if name in ("add", "multiply"):
        return int(name == "multiply")
    lowest, highest = (False, True) if dtype.kind == "b" else (-np.inf, np.inf)
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    bound = lowest if name == "maximum" else highest
    return complex(bound, bound) if dtype.kind == "c" else bound


def resolve(name: str, ufunc: np.ufunc | None, operands: tuple[Any, ...]) -> tuple[DType, ...] | None:
    """Return the dtypes of a loop's inputs and output, or None if the operation must run at once in NumPy.

    An operand is a dtype, or int, float or complex for a Python number.
    """
    if name == "where":
        chosen = np.result_type(*(operand() if isinstance(operand, type) else operand for operand in operands[1:]))
        return np.dtype(bool), chosen, chosen, chosen
    if name in OPERATORS and OPERATORS[name].signature:
        return OPERATORS[name].signature
    try:
        resolved = (ufunc or np.sqrt).resolve_dtypes((*operands, None))
    except TypeError as error:
        names = " and ".join(f"Python {each.__name__}" if isinstance(each, type) else str(each) for each in operands)
        raise TypeError(f"{name} is not defined for {names}: {error}") from None
    if ufunc is None and resolved[0].kind == "c":
        raise TypeError(f"{name} is not defined for {resolved[0]}")
    return resolved if ufunc is not None or _entry(name, resolved[:-1]) else None
