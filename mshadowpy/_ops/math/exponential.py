"""exp, exp2 and expm1: with x = n log(2) + r, exp(x) is 2**n times a polynomial in r."""

import math

from mshadowpy._ops.builder import Value, Values, copysign, fma, select
from mshadowpy._ops.math.coefficients import EXP, EXP2, EXPM1, LN2
from mshadowpy._ops.math.floats import at_least, at_most, beyond, layout, polynomial, power_of_two, row


def count_doublings(x: Value, offset: int = 0) -> tuple[Value, Value]:
    """Return n = rint(x / log(2)), and n + offset as a sum with `Layout.rounder`."""
    rounder = layout(x).rounder + offset
    rounded = fma(x, 1 / math.log(2), rounder)
    return rounded - rounder, rounded


def scale_widely(p: Value, n: Value) -> Values:
    """Return p * 2**n for any n, in two steps so that a subnormal result is rounded once.

    Where n is so large that the result must be 0 or infinity, `p` may hold anything.
    """
    form = layout(p)
    limit, rounder = form.bias + form.fraction_bits + 4, form.rounder + form.bias
    p = select(abs(n) > limit, at_least(n, 0), p)  # a true 0, as an underflow is slow on some processors
    n = at_most(at_least(n, -limit), limit)
    half = fma(n, 0.5, rounder)
    return (p * power_of_two(half) * power_of_two(n - (half - rounder) + rounder),)


def scale(p: Value, n: Value, rounded: Value) -> Value:
    """Return p * 2**n, for p between 1/2 and 2. `rounded` is the sum of n and `Layout.rounder`."""
    form = layout(p)
    usual = (p.view(form.unsigned) + (rounded.view(form.unsigned) << form.fraction_bits)).view(p.dtype)
    return p.builder.patch(beyond(n, form.bias - 2), (usual,), scale_widely, p, n)[0]


def exp(x: Value) -> Value:
    """Return e**x."""
    n, rounded = count_doublings(x)
    high, low = row(LN2, x)
    r = fma(n, -low, fma(n, -high, x))
    return scale(fma(polynomial(r, EXP), r, 1), n, rounded)


def exp2(x: Value) -> Value:
    """Return 2**x."""
    rounded = x + layout(x).rounder
    n = rounded - layout(x).rounder
    r = x - n
    return scale(fma(polynomial(r, EXP2), r, 1), n, rounded)


def _large_expm1(head: Value, tail: Value, n: Value) -> Values:
    return scale_widely(head + tail + 1, n)


def expm1(x: Value) -> Value:
    """Return e**x - 1."""
    form = layout(x)
    bounded = at_least(x, -(form.fraction_bits + 4) * math.log(2))  # the result is -1 from here down
    n, rounded = count_doublings(bounded, form.bias)
    high, low = row(LN2, x)
    # expm1(r) stays in two parts, of which the head is exact: for n = 1 the sum below cancels a leading bit.
    head = fma(n, -high, bounded)
    r = fma(n, -low, head)
    tail = fma(r * r, polynomial(r, EXPM1), n * -low)
    factor = power_of_two(rounded)
    usual = copysign(fma(factor, tail, fma(factor, head, factor - 1)), x)
    return x.builder.patch(n >= form.bias, (usual,), _large_expm1, head, tail, n)[0]
