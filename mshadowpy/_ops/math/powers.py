"""power, as exp(y log(x)) with extra precision, and powers by a small constant integer or half of one.

Before its last rounding, `power` is within half an ulp wherever the true result is a float, so it finds that float.
"""

import math

import numpy as np

from mshadowpy._ops.builder import Value, Values, fma, select, sqrt
from mshadowpy._ops.math.coefficients import EXPM1, POWER_LOG, SHORT_LN2, TWO_THIRDS, WIDE_EXP2, WIDE_LOG2
from mshadowpy._ops.math.exponential import count_doublings, scale
from mshadowpy._ops.math.floats import (
    at_least,
    at_most,
    exact_product,
    flip_sign,
    is_negative,
    is_single,
    layout,
    ordered_sum,
    outside,
    polynomial,
    power_of_two,
    row,
)
from mshadowpy._ops.math.logarithm import split


def _single_power(size: Value, y: Value) -> Value:
    k, f = (part.astype(np.float64) for part in split(size))
    s = f / (f + 2)
    exponent = y.astype(np.float64) * fma(s, polynomial(s * s, WIDE_LOG2), k)
    exponent = at_most(at_least(exponent, -200), 200)  # narrowing then overflows or underflows as it should
    rounder = layout(s).rounder + layout(s).bias
    rounded = exponent + rounder
    r = exponent - (rounded - rounder)
    return (fma(polynomial(r, WIDE_EXP2), r, 1) * power_of_two(rounded)).astype(np.float32)


def _precise_log(x: Value) -> tuple[Value, Value]:
    """Return log(x) in two parts, to about 64 bits: k log(2) + 2 s + s**3 w, with s = f / (2 + f) and w near 2/3."""
    k, f = split(x)
    inverse = 1 / (f + 2)
    s = f * inverse
    twice = s + s
    s_error = fma(-s, f, f - twice) * inverse
    z, z_error = exact_product(s, s)
    cube, cube_error = exact_product(z, s)
    series, (thirds_high, thirds_low) = polynomial(z, POWER_LOG), row(TWO_THIRDS, x)
    w = fma(z, series, thirds_high)
    w_error = fma(z, series, thirds_high - w) + fma(z_error, 0.4, thirds_low)
    tail, tail_error = exact_product(cube, w)
    tail_error = fma(cube, w_error, fma(fma(z_error, s, cube_error), w, tail_error))
    ln2_high, ln2_low = row(SHORT_LN2, x)
    head, head_error = ordered_sum(k * ln2_high, twice)
    total, total_error = ordered_sum(head, tail)
    slope = fma(z, z, z) + 1  # of arctanh at s
    return total, fma(k, ln2_low, fma(s_error + s_error, slope, head_error) + tail_error + total_error)


def _double_power(size: Value, y: Value) -> Value:
    logarithm, logarithm_error = _precise_log(size)
    exponent, error = exact_product(y, logarithm)
    n, rounded = count_doublings(exponent)
    ln2_high, ln2_low = row(SHORT_LN2, y)
    r, error = ordered_sum(fma(n, -ln2_high, exponent), fma(n, -ln2_low, fma(y, logarithm_error, error)))
    head, head_error = ordered_sum(r.like(1), r)
    return scale(head + fma(r * r, polynomial(r, EXPM1), fma(error, head, head_error)), n, rounded)


def _special_power(x: Value, y: Value, size: Value) -> Values:
    """Return x**y from size = |x|**y, by C99's rules for a negative base, and where y log |x| is NaN."""
    size = select(select(abs(x).eq(1), 0, y).eq(0), 1, size)
    half = y * 0.5
    signed = flip_sign(size, select(abs(half - half.apply("trunc")).eq(0.5), x, 0))
    fractional_base = select(y.apply("trunc").eq(y), 0, x)
    return (select(outside(-fractional_base, layout(x).smallest_subnormal, math.inf), signed, math.nan),)


def power(x: Value, y: Value) -> Value:
    """Return x**y."""
    size = (_single_power if is_single(x) else _double_power)(abs(x), y)
    return x.builder.patch(is_negative(x) | size.ne(size), (size,), _special_power, x, y, size)[0]


def _plain_power(x: Value, n: int) -> Value:
    result = x
    for bit in bin(n)[3:]:
        result *= result
        if bit == "1":
            result *= x
    return result


def _compensated_power(x: Value, n: int) -> Value:
    """Square and multiply, with a first-order account of every rounding error (Graillat, 2009)."""
    base = x if n > 0 else 1 / x
    base_error = None if n > 0 else fma(-base, x, 1) * base
    result, error = base, base_error
    for bit in bin(abs(n))[3:]:
        square, rounding = exact_product(result, result)
        result, error = square, rounding if error is None else fma(result + result, error, rounding)
        if bit == "1":
            product, rounding = exact_product(result, base)
            rounding = rounding if base_error is None else fma(result, base_error, rounding)
            result, error = product, fma(error, base, rounding)
    assert error is not None
    return select(abs(error) < abs(result), result + error, result)  # a zero or an infinity stays as it is


def _three_halves_below(x: Value) -> Value:
    return power(x, x.like(-1.5))


def _half_power(x: Value, n: float) -> Value:
    """Two roundings leave a result within 1.5 ulp. A third would not, so there the first two are made up for."""
    x = select(x.eq(-math.inf), math.inf, x + 0)  # a root keeps the sign of these two, and a power does not
    root = sqrt(x)
    if n != -1.5:
        return x * root if n > 0 else 1 / root
    product, rounding = exact_product(x, root)
    inverse = 1 / product
    error = fma(fma(-root, root, x), 0.5 * root, rounding) * inverse
    result = select(error.eq(error), fma(-inverse, error, inverse), inverse)
    limit = 2.0 ** (layout(x).bias // 2)
    finite = select(outside(x, layout(x).smallest_subnormal, math.inf), 1, x)
    return x.builder.rarely(outside(finite, 1 / limit, limit), result, _three_halves_below, x)


def constant_power(x: Value, n: float) -> Value:
    """Return x**n, for a whole n with 2 <= |n| <= 16, or for 1.5, -0.5 or -1.5."""
    if not isinstance(n, int):
        return _half_power(x, n)
    if 0 < n <= 4:  # plain products are within 1.5 ulp for a cube, and 1/2 + sqrt(2) for a fourth power
        return _plain_power(x, n)
    if not is_single(x):
        return _compensated_power(x, n)
    wide = _plain_power(x.astype(np.float64), abs(n))
    return (wide if n > 0 else 1 / wide).astype(x.dtype)
