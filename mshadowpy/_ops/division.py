"""Python's // and %, with NumPy's answers for a zero divisor and for the lowest integer over -1."""

from __future__ import annotations

import numpy as np

from mshadowpy._ops.builder import Value, copysign, select


def _high_product(a: Value, b: Value) -> Value:
    """Return the upper half of the product of two unsigned integers."""
    size = a.dtype.itemsize
    if size < 8:
        wide = f"u{2 * size}"
        return ((a.astype(wide) * b.astype(wide)) >> (8 * size)).astype(a.dtype)
    mask = 0xFFFFFFFF
    middle = (a >> 32) * (b & mask) + (((a & mask) * (b & mask)) >> 32)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (((a & mask) * (b >> 32) + (middle & mask)) >> 32)


def _unsigned_quotient(n: Value, d: Value) -> Value:
    """Divide by a divisor that is not zero. No vector unit divides integers, so the work is moved elsewhere."""
    if d.uniform:
        # With m = (2**bits - 1) // d, the upper half of n * m is the quotient or one less.
        estimate = _high_product(n, ~d.like(0) / d)
        return select(n - estimate * d >= d, estimate + 1, estimate)
    if n.dtype.itemsize == 8:
        return n / d
    # A float with more digits than the operands never rounds a quotient up to the next integer.
    real, whole = (np.float64, np.uint32) if n.dtype.itemsize == 4 else (np.float32, np.int32)
    return (n.astype(real) / d.astype(real)).astype(whole).astype(n.dtype)


def _integer_quotient(n: Value, d: Value) -> Value:
    """Return the floor of n / d, or anything where d is zero."""
    if n.dtype.kind == "u":
        return _unsigned_quotient(n, select(d.eq(0), 1, d))
    unsigned = f"u{n.dtype.itemsize}"
    # For t < 0, t // |d| is ~(~t // |d|). The sign of t = ±n is taken apart from t, since -n can wrap.
    flip = select(d < 0, d.like(-1), 0)
    below = select((n ^ flip) < flip, n.like(-1), 0)
    dividend = ((n ^ flip) - flip) ^ below
    divisor = select(d.eq(0), 1, abs(d))
    return _unsigned_quotient(dividend.view(unsigned), divisor.view(unsigned)).view(n.dtype) ^ below


def _float_remainder(n: Value, d: Value) -> tuple[Value, Value]:
    """Return C's fmod, and whether it lies on the other side of zero from the divisor."""
    from mshadowpy._ops.math import fmod

    rest = fmod(n, d)
    return rest, rest.ne(0) & ((d < 0) ^ (rest < 0))


def floor_divide(n: Value, d: Value) -> Value:
    """Return n // d."""
    if n.dtype.kind != "f":
        return _integer_quotient(n, d) & select(d.eq(0), d.like(0), -1)
    rest, wrong_side = _float_remainder(n, d)
    near = (n - rest) / d
    near = select(wrong_side, near - 1, near)
    floor = near.apply("floor")
    whole = select(near - floor > 0.5, floor + 1, floor)
    return select(d.eq(0), n / d, select(near.eq(0), copysign(0, n / d), whole))


def remainder(n: Value, d: Value) -> Value:
    """Return n % d, which has the divisor's sign."""
    if n.dtype.kind != "f":
        return (n - _integer_quotient(n, d) * d) & select(d.eq(0), d.like(0), -1)
    rest, wrong_side = _float_remainder(n, d)
    return select(rest.eq(0), copysign(0, d), select(wrong_side, rest + d, rest))
