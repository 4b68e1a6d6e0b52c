"""fmod, exactly: the remainder of a division is always a float, so one fused multiply-add finds it."""

import math

from mshadowpy._ops.builder import Value, Values, copysign, fma, select
from mshadowpy._ops.math.floats import at_least, layout


def _short_remainder(x: Value, y: Value) -> Value:
    """Return x mod y, for positive numbers whose quotient's integer part fits in a float."""
    rest = fma(-(x / y).apply("trunc"), y, x)
    return rest + select(rest < 0, y, 0)  # the quotient may have been rounded up to an integer


def _is_unfinished(x: Value, y: Value, significand: Value) -> Value:
    return x >= y


def _long_division_step(x: Value, y: Value, significand: Value) -> Value:
    """Reduce `x` by y times a power of two, chosen so that the quotient just fits."""
    form = layout(x)
    binade = (x.view(form.unsigned) & form.bits(math.inf)).view(x.dtype)
    return _short_remainder(x, at_least(binade * 2.0 ** (1 - form.fraction_bits) * significand, y))


def _long_remainder(x: Value, y: Value) -> Values:
    form = layout(x)
    normal = select(y < form.smallest_normal, y * 2.0**form.fraction_bits, y)
    significand = ((normal.view(form.unsigned) & form.fraction_mask) | form.bits(1)).view(x.dtype)
    start = select((y > 0) & (x < math.inf), x, math.nan)
    return (x.builder.repeat(_is_unfinished, _long_division_step, start, y, significand),)


def fmod(x: Value, y: Value) -> Value:
    """Return the remainder of x / y with the sign of `x`, as C does."""
    sizes = abs(x), abs(y)
    is_long = (abs(x) / abs(y) >= 2.0 ** layout(x).fraction_bits) | abs(y).eq(math.inf)
    return copysign(x.builder.patch(is_long, (_short_remainder(*sizes),), _long_remainder, *sizes)[0], x)
