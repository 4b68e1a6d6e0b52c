"""log, log2, log10 and log1p: with x = 2**k (1 + f), log(x) is k log(2) + f + a small tail."""

import math

from mshadowpy._ops.builder import Value, Values, copysign, fma, select
from mshadowpy._ops.math.coefficients import LN2, LOG, LOG2_E, LOG10_2, LOG10_E, LOG_RATIO, Table
from mshadowpy._ops.math.floats import is_single, layout, outside, polynomial, rank, row


def _least_usual(x: Value) -> float:
    return math.sqrt(2) * layout(x).smallest_normal


def _split_normal(x: Value) -> Values:
    form = layout(x)
    start = form.bits(math.sqrt(0.5))
    if is_single(x):
        shifted = x.view(form.signed) - start
        k = (shifted >> form.fraction_bits).astype(x.dtype)
    else:
        # The range test needs the same sum. Its top bits count the binades from the least usual number.
        shifted = rank(x, _least_usual(x))
        top = (shifted.view(form.unsigned) >> form.fraction_bits) | form.bits(form.rounder)
        k = top.view(x.dtype) - (form.rounder + 2 ** (form.sign_bit - form.fraction_bits) + form.bias - 2)
    return k, ((shifted & form.fraction_mask) + start).view(x.dtype)


def _split_unusual(x: Value) -> Values:
    form = layout(x)
    k, m = _split_normal(x * 2.0**form.fraction_bits)
    k = select(x < 1, k - form.fraction_bits, x)
    return select(x <= 0, select(x.eq(0), x.like(-math.inf), math.nan), k), m


def split(x: Value) -> tuple[Value, Value]:
    """Return k and f such that x = 2**k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).

    Where log(x) is infinite or NaN, k is that value and f is still in range, so the caller needs no second test.
    """
    k, m = x.builder.patch(outside(x, _least_usual(x), math.inf), _split_normal(x), _split_unusual, x)
    return k, m - 1


def _tail_factors(f: Value) -> tuple[Value, Value]:
    """Return two values whose product is log(1 + f) - f."""
    if is_single(f):
        return f * f, polynomial(f, LOG)
    # The series of 2 arctanh(s) needs a third of the terms. As 2 s = f - s f, the error of s reaches only the tail.
    s = f / (f + 2)
    z = s * s
    return s, fma(polynomial(z, LOG_RATIO), z, -f)


def log(x: Value) -> Value:
    """Return the natural logarithm."""
    k, f = split(x)
    return fma(k, row(LN2, x)[0], fma(*_tail_factors(f), f))


def _scaled_log1p(f: Value, factor: Table) -> Value:
    high, low = row(factor, f)
    first, second = _tail_factors(f)
    return fma(f, high, fma(first * second, high, f * low))


def log2(x: Value) -> Value:
    """Return the logarithm to base 2."""
    k, f = split(x)
    return k + _scaled_log1p(f, LOG2_E)


def _add_multiple(k: Value, factor: Table, rest: Value) -> Value:
    """Return k * factor + rest. Parts of opposite sign would turn an infinite k into NaN, hence the select."""
    high, low = row(factor, k)
    return fma(k, high, fma(k if low > 0 else select(abs(k) < math.inf, k, 0), low, rest))


def log10(x: Value) -> Value:
    """Return the logarithm to base 10."""
    k, f = split(x)
    return _add_multiple(k, LOG10_2, _scaled_log1p(f, LOG10_E))


def corrected_log(x: Value, error: Value, doublings: Value | None = None) -> Value:
    """Return log(x (1 + error) 2**doublings), for an error of a few ulp. An error that is not finite is ignored."""
    k, f = split(x)
    tail = fma(*_tail_factors(f), select(abs(error) < 1, error, 0))
    return _add_multiple(k if doublings is None else k + doublings, LN2, f + tail)


def log1p(x: Value) -> Value:
    """Return log(1 + x)."""
    total = x + 1
    return copysign(corrected_log(total, (x - (total - 1)) / total), x)
