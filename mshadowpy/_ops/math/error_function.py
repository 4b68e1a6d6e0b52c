"""erf: an odd polynomial near 0, and further out 1 - 2**P, where P follows the smooth logarithm of erfc."""

from mshadowpy._ops.builder import Value, fma, select
from mshadowpy._ops.math.coefficients import ERF, ERF_SWITCH, ERFC, EXP2
from mshadowpy._ops.math.floats import at_most, beyond, flip_sign, is_single, layout, polynomial, power_of_two


def erf(x: Value) -> Value:
    """Return the error function."""
    size = at_most(abs(x), 4 if is_single(x) else 6)  # the result is 1 from here up
    exponent = polynomial(size, ERFC)
    rounder = layout(x).rounder + layout(x).bias
    rounded = exponent + rounder
    r = exponent - (rounded - rounder)
    far = fma(-power_of_two(rounded), fma(polynomial(r, EXP2), r, 1), 1)
    near = fma(size, polynomial(size * size, ERF), size)
    return flip_sign(select(beyond(x, ERF_SWITCH), far, near), x)
