"""The layout of a float, and the small steps that the functions share."""

from collections.abc import Sequence

import numpy as np

from mshadowpy._ops.builder import Operand, Value, fma, select
from mshadowpy._ops.math.coefficients import Table


class Layout:
    """The fields and limits of an IEEE binary format."""

    def __init__(self, size: int, fraction_bits: int, bias: int) -> None:
        self.dtype, self.signed, self.unsigned = (np.dtype(f"{kind}{size}") for kind in "fiu")
        self.fraction_bits = fraction_bits
        self.bias = bias
        self.sign_bit = 8 * size - 1
        self.fraction_mask = (1 << fraction_bits) - 1
        self.smallest_normal = 2.0 ** (1 - bias)
        self.smallest_subnormal = 2.0 ** (1 - bias - fraction_bits)
        # Adding this to a small number rounds it to an integer, which the sum's low bits then hold. That takes
        # the place of conversions, which AVX2 lacks for 64-bit integers.
        self.rounder = 1.5 * 2.0**fraction_bits

    def bits(self, number: float) -> int:
        """Return the bits of a positive number."""
        return int(self.dtype.type(number).view(self.signed))


_LAYOUTS = {4: Layout(4, 23, 127), 8: Layout(8, 52, 1023)}


def layout(x: Value) -> Layout:
    """Return the layout of a float value."""
    return _LAYOUTS[x.dtype.itemsize]


def is_single(x: Value) -> bool:
    """Return whether a float value is a float32."""
    return x.dtype.itemsize == 4


def row(table: Table, x: Value) -> tuple[float, ...]:
    """Return a table's numbers for the dtype of `x`."""
    return table[x.dtype.itemsize]


def at_most(x: Value, limit: Operand) -> Value:
    """Return the lesser of the two, or `x` if either is NaN. On x86 this is one instruction."""
    return select(x > limit, limit, x)


def at_least(x: Value, limit: Operand) -> Value:
    """Return the greater of the two, or `x` if either is NaN."""
    return select(x < limit, limit, x)


def beyond(x: Value, limit: float) -> Value:
    """Return whether `x` is NaN or exceeds `limit` in size. An integer test leaves the multipliers free."""
    form = layout(x)
    return abs(x).view(form.signed) > form.bits(limit)


def rank(x: Value, start: float) -> Value:
    """Return the bits of `x`, moved round so that those of `start` are the lowest signed integer."""
    form = layout(x)
    return x.view(form.signed) + ((1 << form.sign_bit) - form.bits(start))


def outside(x: Value, start: float, stop: float) -> Value:
    """Return whether start <= x < stop fails, for positive bounds, by one comparison."""
    form = layout(x)
    return rank(x, start) >= form.bits(stop) - form.bits(start) - (1 << form.sign_bit)


def is_negative(x: Value) -> Value:
    """Return whether the sign bit is set."""
    return x.view(layout(x).signed) < 0


def flip_sign(x: Value, sign: Value) -> Value:
    """Return `x`, negated where `sign` has its sign bit set."""
    form = layout(x)
    return (x.view(form.unsigned) ^ (sign.view(form.unsigned) & (1 << form.sign_bit))).view(x.dtype)


def flip_if_odd(x: Value, rounded: Value) -> Value:
    """Return `x`, negated where `rounded`, the sum of `Layout.rounder` and an integer, holds an odd one."""
    form = layout(x)
    return (x.view(form.unsigned) ^ (rounded.view(form.unsigned) << form.sign_bit)).view(x.dtype)


def power_of_two(rounded: Value) -> Value:
    """Return the float whose exponent field is the integer in `rounded`, a sum with `Layout.rounder`."""
    form = layout(rounded)
    return (rounded.view(form.unsigned) << form.fraction_bits).view(form.dtype)


def ordered_sum(large: Value, small: Value) -> tuple[Value, Value]:
    """Return a rounded sum and its exact error (Dekker, 1971). `large` must be a multiple of the ulp of `small`."""
    total = large + small
    return total, (large - total) + small


def exact_product(a: Value, b: Operand) -> tuple[Value, Value]:
    """Return a rounded product and its exact error."""
    product = a * b
    return product, fma(a, b, -product)


# A polynomial with more terms is split into two chains. On AVX2 at twice the native width, that gains a tenth
# for the 12 terms of arcsin and a sixth for the 18 of erf, and nothing for the 7 of log.
HORNER_TERMS = 7
SERIAL_TERMS = 2  # the lowest terms decide the rounding error, so they always come last, one at a time


def _horner(x: Value, terms: Sequence[Operand]) -> Value:
    total = x.like(terms[-1])
    for term in reversed(terms[:-1]):
        total = fma(total, x, term)
    return total


def polynomial(x: Value, table: Table, skip: int = 0) -> Value:
    """Evaluate a polynomial, less its `skip` lowest terms and divided by x**skip.

    A long one runs its even and odd terms side by side, which halves its latency for one more product.
    """
    terms = row(table, x)
    if len(terms) <= HORNER_TERMS:
        return _horner(x, terms[skip:])
    square, high = x * x, terms[SERIAL_TERMS:]
    return _horner(x, [*terms[skip:SERIAL_TERMS], fma(_horner(square, high[1::2]), x, _horner(square, high[::2]))])
