"""The primitives that every operator is written over, and the values that they act on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
lazy from numpy.typing import DTypeLike

type DType = "np.dtype[Any]"
type Operand = "Value | int | float"
type Values = "tuple[Value, ...]"

# Each takes operands of one dtype, apart from select's condition. Integers wrap. A shift count must be below
# the width; "div" on integers needs unsigned operands and a divisor that is not zero. "ne" holds for a NaN.
type Primitive = Literal[
    "add", "sub", "mul", "div", "neg", "abs", "sqrt", "fma", "floor", "ceil", "trunc", "rint", "copysign",
    "and", "or", "xor", "shl", "shr", "lt", "le", "eq", "ne", "select",
]  # fmt: skip


class Builder(ABC):
    """Turns primitives into a back end's code. Each is one IEEE or two's complement operation, never merged."""

    @abstractmethod
    def constant(self, number: float, dtype: DType) -> Value:
        """Return `number`, rounded to `dtype`."""

    @abstractmethod
    def apply(self, primitive: Primitive, *operands: Value) -> Value:
        """Return one primitive's result."""

    @abstractmethod
    def convert(self, value: Value, dtype: DType) -> Value:
        """Convert as C does. A float that is out of an integer's range gives a value that must not be used."""

    @abstractmethod
    def reinterpret(self, value: Value, dtype: DType) -> Value:
        """Return the same bits as another dtype of the same size."""

    @abstractmethod
    def lookup(self, table: tuple[float, ...], dtype: DType, index: Value) -> Value:
        """Return `table[index]`. The index must be in range in every lane, whatever the input."""

    @abstractmethod
    def rarely(self, condition: Value, usual: Value, function: Callable[..., Value], *operands: Value) -> Value:
        """Return `function(*operands)` where `condition` holds, and `usual` elsewhere.

        `function` is compiled once, out of line, and is called for one element at a time, only where it is
        needed. It must be a module-level function that uses no value but its arguments.
        """

    @abstractmethod
    def patch(self, condition: Value, usual: Values, function: Callable[..., Values], *operands: Value) -> Values:
        """Return `function(*operands)` where `condition` holds, and `usual` elsewhere.

        `function` is compiled in line and runs on whole vectors, but only on those where some lane needs it. This
        suits short repairs for inputs that may come in bulk. It must use no value but its arguments.
        """

    @abstractmethod
    def repeat(self, test: Callable[..., Value], step: Callable[..., Value], start: Value, *operands: Value) -> Value:
        """Replace `start` by `step(start, *operands)` for as long as `test(start, *operands)` holds, and return it.

        The loop must end for any input. The two functions must use no value but their arguments.
        """


class Value:
    """One element of a bool, integer or float dtype. A Python number beside it takes its dtype."""

    __slots__ = ("builder", "dtype", "uniform", "whole")

    def __init__(self, builder: Builder, dtype: DType, uniform: bool) -> None:
        self.builder = builder
        self.dtype = dtype
        self.uniform = uniform  # the same along the vector axis, so work on it alone is next to free
        self.whole = False  # a float that is known to have come from an integer

    def like(self, other: Operand) -> Value:
        """Return a number as a constant of this dtype, and a value as it is."""
        return other if isinstance(other, Value) else self.builder.constant(other, self.dtype)

    def apply(self, primitive: Primitive, *others: Operand) -> Value:
        """Return a primitive's result, with this value as its first operand."""
        return self.builder.apply(primitive, self, *map(self.like, others))

    def astype(self, dtype: DTypeLike) -> Value:
        """See `Builder.convert`."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        converted = self.builder.convert(self, dtype)
        converted.whole = self.dtype.kind != "f" and dtype.kind == "f" and dtype.itemsize > 2
        return converted

    def view(self, dtype: DTypeLike) -> Value:
        """See `Builder.reinterpret`."""
        dtype = np.dtype(dtype)
        return self if dtype == self.dtype else self.builder.reinterpret(self, dtype)

    def __bool__(self) -> bool:
        raise TypeError("a value is not known while its code is written; use select")

    def __neg__(self) -> Value:
        return self.apply("neg")

    def __abs__(self) -> Value:
        return self.apply("abs")

    def __invert__(self) -> Value:
        return self.apply("xor", -1)

    def __add__(self, other: Operand) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.apply("sub", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("div", other)

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __and__(self, other: Operand) -> Value:
        return self.apply("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.apply("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.apply("xor", other)

    def __lshift__(self, other: Operand) -> Value:
        return self.apply("shl", other)

    def __rshift__(self, other: Operand) -> Value:
        return self.apply("shr", other)

    def __lt__(self, other: Operand) -> Value:
        return self.apply("lt", other)

    def __le__(self, other: Operand) -> Value:
        return self.apply("le", other)

    def __gt__(self, other: Operand) -> Value:
        return self.like(other).apply("lt", self)

    def __ge__(self, other: Operand) -> Value:
        return self.like(other).apply("le", self)

    def eq(self, other: Operand) -> Value:
        """Return whether the two are equal."""
        return self.apply("eq", other)

    def ne(self, other: Operand) -> Value:
        """Return whether the two differ, as a NaN does from everything."""
        return self.apply("ne", other)

    __radd__ = __add__
    __rmul__ = __mul__


def _typed(*operands: Operand) -> list[Value]:
    model = next(operand for operand in operands if isinstance(operand, Value))
    return [model.like(operand) for operand in operands]


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """Choose between two operands, of which one at least is a value."""
    return condition.builder.apply("select", condition, *_typed(if_true, if_false))


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """Return a * b + c, rounded once."""
    first, *rest = _typed(a, b, c)
    return first.apply("fma", *rest)


def sqrt(x: Value) -> Value:
    """Return the square root, correctly rounded."""
    return x.apply("sqrt")


def copysign(magnitude: Operand, sign: Value) -> Value:
    """Return `magnitude` with the sign bit of `sign`."""
    return sign.like(magnitude).apply("copysign", sign)
