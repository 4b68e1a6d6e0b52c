"""cbrt and hypot. Arguments near the ends of the range are first scaled by a power of two."""

import math

from mshadowpy._ops.builder import Value, Values, copysign, fma, select, sqrt
from mshadowpy._ops.math.coefficients import CBRT
from mshadowpy._ops.math.floats import exact_product, is_single, layout, outside, polynomial

# A float's bits, read as an integer, follow its logarithm to within 0.09 of a binade. Lowering the estimate of
# x**(-1/3) by this part of a binade centres its error, so that x times its cube is within 0.105 of 1.
ESTIMATE_OFFSET = 0.0662


def _safe_minimum(x: Value) -> float:
    """Return the size from which the rounding error of a number is itself a normal number."""
    return layout(x).smallest_normal * 2.0 ** (layout(x).fraction_bits + 2)


def _estimate_inverse_cbrt(x: Value) -> Value:
    form = layout(x)
    start = form.bias * 4 / 3 - ESTIMATE_OFFSET
    if is_single(x):
        bits = fma(x.view(form.signed).astype(x.dtype), -1 / 3, start * 2**form.fraction_bits)
        return bits.astype(form.signed).view(x.dtype)
    upper = ((x.view(form.unsigned) >> 32) | form.bits(form.rounder)).view(x.dtype) - form.rounder
    rounded = fma(upper, -1 / 3, form.rounder + start * 2 ** (form.fraction_bits - 32))
    return (rounded.view(form.unsigned) << 32).view(x.dtype)


def _tame_cube(x: Value) -> Values:
    """Return a number of ordinary size, and the factor that turns its cube root into that of `x`."""
    steps = layout(x).fraction_bits
    is_tiny = (abs(x) < 1) & x.ne(0)
    return select(is_tiny, abs(x) * 2.0 ** (3 * steps), 1), select(is_tiny, copysign(2.0**-steps, x), x)


def cbrt(x: Value) -> Value:
    """Return the cube root. The last Newton step has an exact residual, so a perfect cube gives its root."""
    unusual = outside(abs(x), _safe_minimum(x), math.inf)
    size, factor = x.builder.patch(unusual, (abs(x), copysign(1, x)), _tame_cube, x)
    inverse = _estimate_inverse_cbrt(size)
    error = fma(-(size * inverse), inverse * inverse, 1)
    inverse = fma(inverse * error, polynomial(error, CBRT), inverse)
    inverse_square = inverse * inverse
    root = size * inverse_square
    square, square_error = exact_product(root, root)
    residual = fma(-square_error, root, fma(-square, root, size))
    return fma(residual, inverse_square * (1 / 3), root) * factor


def _scaled_hypot(x: Value, y: Value, square: Value) -> Values:
    step = 2.0 ** (layout(x).bias * 3 // 4)
    is_small = square < 1
    factor = select(is_small, x.like(step), 1 / step)
    a, b = x * factor, y * factor
    result = sqrt(fma(a, a, b * b)) * select(is_small, x.like(1 / step), step)
    return (select(abs(x).eq(math.inf) | abs(y).eq(math.inf), math.inf, result),)


def hypot(x: Value, y: Value) -> Value:
    """Return sqrt(x**2 + y**2). The root halves the error of the two roundings under it."""
    square = fma(x, x, y * y)
    return x.builder.patch(outside(square, _safe_minimum(x), math.inf), (sqrt(square),), _scaled_hypot, x, y, square)[0]
