"""sin, cos and tan. Multiples of pi are removed in three parts (Cody and Waite), of which the first is exact.

sin and cos both become the sine of an angle within pi/2 of zero: one polynomial, and no choice between two.
"""

import math

import numpy as np

from mshadowpy._ops.builder import Value, fma, select
from mshadowpy._ops.math.coefficients import COT, PI, SIN
from mshadowpy._ops.math.floats import (
    exact_product,
    flip_if_odd,
    flip_sign,
    is_single,
    layout,
    ordered_sum,
    polynomial,
    row,
)
from mshadowpy._ops.math.huge_angles import reduce_huge


def _is_huge(x: Value) -> Value:
    """Return whether three parts of pi are too few. A NaN is not huge, so it stays on the vector path."""
    return abs(x) > (2.0**17 if is_single(x) else 2.0**34)


def _subtract_half_turns(x: Value, n: Value) -> Value:
    for part in row(PI, x):
        x = fma(n, -part, x)
    return x


def _sine(r: Value) -> Value:
    """Return sin(r), for |r| up to a little over pi/2.

    The cubic term is not rounded on its own. That holds the error at the peak, before the last rounding, under
    half the spacing of the floats above 1, so no result exceeds 1. A zero r keeps its sign, as the excess is +0.
    """
    z = r * r
    excess = fma(z, row(SIN, r)[0], z * z * polynomial(z, SIN, skip=1))
    return fma(r, excess, r)


def _huge_angle(x: Value, quarter_turns: Value) -> Value:
    is_odd, r, _ = reduce_huge(x, quarter_turns=quarter_turns)
    return flip_sign(select(is_odd, -r, r), x)


def _shifted_sine(x: Value, quarter_turns: int, r: Value) -> Value:
    """Return sin(x + quarter_turns pi/2), which is sin(r) unless x is huge. sin and cos share one rare path."""
    shift = x.builder.constant(quarter_turns, np.dtype(np.int64))
    return _sine(x.builder.rarely(_is_huge(x), r, _huge_angle, x, shift))


def sin(x: Value) -> Value:
    """Return the sine."""
    rounder = layout(x).rounder
    rounded = fma(x, 1 / math.pi, rounder)
    return _shifted_sine(x, 0, flip_if_odd(_subtract_half_turns(x, rounded - rounder), rounded))


def cos(x: Value) -> Value:
    """Return the cosine, as sin(|x| + pi/2)."""
    rounder = layout(x).rounder
    rounded = fma(abs(x), 1 / math.pi, 0.5) + rounder
    return _shifted_sine(abs(x), 1, flip_if_odd(_subtract_half_turns(abs(x), rounded - rounder - 0.5), rounded))


def _tangent(is_odd: Value, r: Value, error: Value) -> Value:
    """Return the tangent of r + error, a quarter turn on if `is_odd`.

    With c = r cot(r), that is r / c or -c / r. The errors of the division and of r are added back to first order.
    """
    z = r * r
    c = fma(z, polynomial(z, COT), 1)
    above, below = select(is_odd, -c, r), select(is_odd, r, c)
    inverse = 1 / below
    quotient = above * inverse
    slope = fma(quotient, quotient, 1)
    return quotient + fma(fma(-quotient, below, above), inverse, slope * error)


def _huge_tan(x: Value) -> Value:
    is_odd, r, error = reduce_huge(x, doublings=1)
    return _tangent(is_odd, r * 0.5, error * 0.5)


def tan(x: Value) -> Value:
    """Return the tangent. It magnifies the reduced angle's error, so that angle is kept in two parts."""
    form = layout(x)
    first, second, third = (-part / 2 for part in row(PI, x))
    rounded = fma(abs(x), 2 / math.pi, form.rounder)
    n = rounded - form.rounder
    product, product_error = exact_product(n, second)
    r, error = ordered_sum(fma(n, first, abs(x)), product)
    r, error = ordered_sum(r, error + fma(n, third, product_error))
    usual = _tangent((rounded.view(form.signed) << form.sign_bit) < 0, r, error)
    return flip_sign(x.builder.rarely(_is_huge(x), usual, _huge_tan, x), x)
