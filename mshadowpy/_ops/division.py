"""Division, and Python's // and % with NumPy's answers for a zero divisor and for the lowest integer over -1."""

from typing import Any

import numpy as np

from mshadowpy._ops.builder import DType, Value, copysign, fma, select
lazy from mshadowpy._ops.math import fmod

# Adding this to a whole float64 below 2**51 in size leaves that integer in the low bits. AVX2 has no conversion.
_SHIFTER = 1.5 * 2.0**52
_SHIFTER_BITS = 0x4338000000000000
_SAFE_DIVISOR = 2.0**60  # no integer's quotient by this or its inverse leaves the normal range of float32
_EXACT_BITS = 50  # floats divide integers of up to this many bits exactly


def _quotient(n: Value, d: Value) -> tuple[Value]:
    return (n / d,)


def divide(n: Value, d: Value) -> Value:
    """Return n / d, correctly rounded.

    By one number, a product and two multiply-adds give the divider's bits, as long as nothing overflows or underflows
    (Brisebarre, Muller and Raina, 2004). For integers that takes one test of the divisor; for other numerators the
    tests cost what the divider does.
    """
    if n.uniform or not n.whole or not d.uniform:
        return n / d
    inverse = 1 / d
    estimate = n * inverse
    quotient = fma(-fma(estimate, d, -n), inverse, estimate)  # a zero has the right sign if the divisor is positive
    usable = (d >= 1 / _SAFE_DIVISOR) & (d <= _SAFE_DIVISOR)
    return n.builder.patch(~usable, (quotient,), _quotient, n, d)[0]


def high_product[Words: Any](a: Words, b: Words) -> Words:
    """Return the upper half of the product of two uint64."""
    mask = 0xFFFFFFFF
    middle = (a >> 32) * (b & mask) + (((a & mask) * (b & mask)) >> 32)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (((a & mask) * (b >> 32) + (middle & mask)) >> 32)


def _unsigned_quotient(n: Value, d: Value) -> Value:
    if not d.uniform:
        return n / d
    # With m = (2**64 - 1) // d, the upper half of n * m is the quotient or one less.
    estimate = high_product(n, ~d.like(0) / d)
    return select(n - estimate * d >= d, estimate + 1, estimate)


def _long_quotient(n: Value, d: Value) -> tuple[Value]:
    """Return n // d for any 64-bit integers."""
    if n.dtype.kind == "u":
        return (_unsigned_quotient(n, d),)
    # For t < 0, t // |d| is ~(~t // |d|). The sign of t, which is n or -n, is found apart, since -n can wrap.
    flip = select(d < 0, d.like(-1), 0)
    below = select((n ^ flip) < flip, n.like(-1), 0)
    dividend = ((n ^ flip) - flip) ^ below
    return (_unsigned_quotient(dividend.view(np.uint64), abs(d).view(np.uint64)).view(n.dtype) ^ below,)


def _long_remainder(n: Value, d: Value) -> tuple[Value]:
    return (n - _long_quotient(n, d)[0] * d,)


def _to_float(n: Value) -> Value:
    if n.dtype.itemsize < 8:
        return n.astype(np.float64 if n.dtype.itemsize == 4 else np.float32)
    return (n + _SHIFTER_BITS).view(np.float64) - _SHIFTER


def _to_integer(x: Value, dtype: DType) -> Value:
    if x.dtype == np.float32:
        return x.astype(np.int32).astype(dtype)
    bits = (x + _SHIFTER).view(np.int64)
    return (bits - _SHIFTER_BITS if dtype.itemsize == 8 else bits).astype(dtype)


def _is_long(n: Value) -> Value:
    centred = n + (1 << _EXACT_BITS if n.dtype.kind == "i" else 0)
    return (centred.view(np.uint64) >> (_EXACT_BITS + (n.dtype.kind == "i"))).ne(0)


def _divide_integers(n: Value, d: Value, wants_remainder: bool) -> Value:
    """Return n // d or n % d. No vector unit divides integers, so this is done in floats wherever that is exact."""
    divisor = select(d.eq(0), 1, d)
    top, bottom = _to_float(n), _to_float(divisor)
    # Moved half a unit towards the next integer, a quotient is further from it than a reciprocal's error reaches.
    quotient = (fma(top, 1 / bottom, abs(0.5 / bottom)) if d.uniform else top / bottom).apply("floor")
    result = _to_integer(fma(-quotient, bottom, top) if wants_remainder else quotient, n.dtype)
    if n.dtype.itemsize == 8:
        exact = _long_remainder if wants_remainder else _long_quotient
        (result,) = n.builder.patch(_is_long(n) | _is_long(divisor), (result,), exact, n, divisor)
    return result if wants_remainder else result & select(d.eq(0), d.like(0), -1)


def _float_remainder(n: Value, d: Value) -> tuple[Value, Value]:
    """Return C's fmod, and whether it lies on the other side of zero from the divisor."""
    rest = fmod(n, d)
    return rest, rest.ne(0) & ((d < 0) ^ (rest < 0))


def floor_divide(n: Value, d: Value) -> Value:
    """Return n // d."""
    if n.dtype.kind != "f":
        return _divide_integers(n, d, False)
    rest, wrong_side = _float_remainder(n, d)
    near = (n - rest) / d
    near = select(wrong_side, near - 1, near)
    floor = near.apply("floor")
    whole = select(near - floor > 0.5, floor + 1, floor)
    return select(d.eq(0), n / d, select(near.eq(0), copysign(0, n / d), whole))


def remainder(n: Value, d: Value) -> Value:
    """Return n % d, which has the divisor's sign."""
    if n.dtype.kind != "f":
        return _divide_integers(n, d, True)
    rest, wrong_side = _float_remainder(n, d)
    return select(rest.eq(0), copysign(0, d), select(wrong_side, rest + d, rest))
