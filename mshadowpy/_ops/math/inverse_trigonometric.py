"""arcsin, arccos, arctan and arctan2: a multiple of pi/4, plus an odd series whose argument is at most 1/2.

pi/4 is split as 3/4 and the rest. The first part and the argument mostly add exactly, and the rest is small enough
to join the tail of the series, so the result is rounded little more than once.
"""

import math

from mshadowpy._ops.builder import Value, Values, copysign, fma, select, sqrt
from mshadowpy._ops.math.coefficients import ARCSIN, ARCTAN, QUARTER_PI_EXCESS
from mshadowpy._ops.math.floats import at_most, beyond, flip_sign, is_negative, outside, polynomial, row


def _halve_angle(x: Value) -> tuple[Value, Value, Value]:
    """Return whether |x| > 1/2, the series' squared argument z, and sqrt(z) where |x| > 1/2.

    There arccos |x| = 2 arcsin(sqrt(z)), with z = (1 - |x|) / 2, which is exact.
    """
    folded = fma(abs(x), -0.5, 0.5)
    return beyond(x, 0.5), at_most(x * x, folded), sqrt(folded)


def arcsin(x: Value) -> Value:
    """Return the inverse sine."""
    is_large, z, root = _halve_angle(x)
    (excess,) = row(QUARTER_PI_EXCESS, x)
    lead = select(is_large, root * -2, abs(x))
    tail = fma(lead * z, polynomial(z, ARCSIN), select(is_large, x.like(2 * excess), 0))
    return flip_sign(lead + select(is_large, x.like(1.5), 0) + tail, x)


def arccos(x: Value) -> Value:
    """Return the inverse cosine."""
    is_large, z, root = _halve_angle(x)
    lead = select(is_large, flip_sign(root + root, x), -x)
    base = select(is_large, select(x < 0, x.like(math.pi), 0), math.pi / 2)
    return base + fma(lead * z, polynomial(z, ARCSIN), lead)


def _nearest_eighth(y: Value, x: Value) -> tuple[Value, Value]:
    """Return k and q such that the point (x, y) of the first quadrant has the angle k pi/4 + arctan(q).

    Between the slopes 1/2 and 2, where the point is turned by pi/4, y - x is exact.
    """
    is_raised, is_steep = y + y > x, y > x + x
    above = select(is_steep, 0, y) - select(is_raised, x, 0)
    below = select(is_steep, 0, x) + select(is_raised, y, 0)
    return select(is_raised, x.like(1), 0) + select(is_steep, x.like(1), 0), above / below


def _angle(k: Value, q: Value) -> Value:
    z = q * q
    return fma(k, 0.75, q) + fma(q * z, polynomial(z, ARCTAN), k * row(QUARTER_PI_EXCESS, q)[0])


def arctan(x: Value) -> Value:
    """Return the inverse tangent."""
    return flip_sign(_angle(*_nearest_eighth(abs(x), x.like(1))), x)


def _tame_point(y: Value, x: Value) -> Values:
    """Return a point with the same angle, whose coordinates can be added and divided."""
    total = y + x
    both_infinite = y.eq(x) & total.eq(math.inf)
    factor = select(total > 1, x.like(0.25), 1)
    return select(both_infinite, 1, y * factor), select(both_infinite | total.eq(0), 1, x * factor)


def arctan2(y: Value, x: Value) -> Value:
    """Return the angle of the point (x, y)."""
    point = abs(y), abs(x)
    unusual = outside(abs(y) + abs(x), 2.0**-126, math.inf)
    k, q = _nearest_eighth(*x.builder.patch(unusual, point, _tame_point, *point))
    return copysign(_angle(select(is_negative(x), 4 - k, k), flip_sign(q, x)), y)
