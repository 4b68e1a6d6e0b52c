"""sinh, cosh and tanh, by the addition formulas with |x| = n log(2) + r."""

import math

from mshadowpy._ops.builder import Value, Values, fma
from mshadowpy._ops.math.coefficients import COSH, COTH, LN2, SINH
from mshadowpy._ops.math.exponential import count_doublings, scale_widely
from mshadowpy._ops.math.floats import at_most, flip_sign, is_single, layout, polynomial, power_of_two, row

TANH_SWITCH = 0.551  # just above arctanh(1/2)


def _half_exp(head: Value, odd: Value, even: Value, n: Value) -> Values:
    return scale_widely(head + (odd + even) + 1, n - 1)


class _Reduced:
    """|x| = n log(2) + r, with sinh(r) = head + odd and cosh(r) = 1 + even. The head is exact."""

    def __init__(self, x: Value) -> None:
        form = layout(x)
        high, low = row(LN2, x)
        self.n, rounded = count_doublings(abs(x), form.bias - 1)
        self.head = fma(self.n, -high, abs(x))
        r = fma(self.n, -low, self.head)
        z = r * r
        self.odd = fma(r * z, polynomial(z, SINH), self.n * -low)
        self.even = z * polynomial(z, COSH)
        self.rising = power_of_two(rounded)  # 2**n / 2
        self.falling = (2 * form.bits(0.5) - self.rising.view(form.unsigned)).view(x.dtype)  # 2**-n / 2

    def finish(self, usual: Value) -> Value:
        """Return `usual`, or exp(|x|) / 2 where the powers of two are out of range."""
        large = self.n > layout(usual).bias - 3
        return usual.builder.patch(large, (usual,), _half_exp, self.head, self.odd, self.even, self.n)[0]


def sinh(x: Value) -> Value:
    """Return the hyperbolic sine."""
    part = _Reduced(x)
    sinh_n, cosh_n = part.rising - part.falling, part.rising + part.falling
    return flip_sign(part.finish(fma(cosh_n, part.head, sinh_n) + fma(sinh_n, part.even, cosh_n * part.odd)), x)


def cosh(x: Value) -> Value:
    """Return the hyperbolic cosine."""
    part = _Reduced(x)
    sinh_r = part.head + part.odd
    falling = fma(part.falling, part.even - sinh_r, part.falling)
    return part.finish(part.rising + fma(part.rising, part.even + sinh_r, falling))


def tanh(x: Value) -> Value:
    """Return the hyperbolic tangent.

    With c = r coth(r), which needs few terms, exp(2 r) = (c + r) / (c - r). So for a = (4**n - 1) / 2,

        tanh |x| = r / c  if n = 0,  and  1 + (r - c) / (c + a (c + r))  otherwise.

    One division serves both. n stays 0 until the result reaches 1/2, so the second form never cancels.
    """
    form = layout(x)
    high, low = row(LN2, x)
    size = at_most(abs(x), (form.fraction_bits + 5) * math.log(2) / 2)  # the result is 1 from here up
    rounder = form.rounder + (form.bias - 1) // 2
    rounded = fma(size - (TANH_SWITCH - math.log(2) / 2), 1 / math.log(2), rounder)
    n = rounded - rounder
    r = fma(n, -high, size)
    if not is_single(x):  # float32 happens to hold log(2) to a thirtieth of an ulp
        r = fma(n, -low, r)
    z = r * r
    c = fma(polynomial(z, COTH), z, 1)
    a = (rounded.view(form.unsigned) << (form.fraction_bits + 1)).view(x.dtype) - 0.5
    one_or_zero = at_most(n, 1)
    return flip_sign(one_or_zero + fma(-one_or_zero, c, r) / fma(a, c + r, c), x)
