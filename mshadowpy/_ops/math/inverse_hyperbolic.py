"""arcsinh, arccosh and arctanh: logarithms whose argument carries its rounding error along."""

import math

from mshadowpy._ops.builder import Value, fma, select, sqrt
from mshadowpy._ops.math.floats import exact_product, flip_sign, layout, ordered_sum
from mshadowpy._ops.math.logarithm import corrected_log


def _root_of_precision(x: Value) -> float:
    """Return the size beyond which 1 is lost beside x**2. Below its inverse, x**2 is lost beside 1."""
    return float(1 << layout(x).fraction_bits // 2)


def _log_of_sum(x: Value, total: Value, error: Value) -> Value:
    """Return log(total + error), or log(2 x) where the square of `x` has swamped the 1 beside it."""
    large = x > _root_of_precision(x)
    return corrected_log(select(large, x, total), select(large, 0, error / total), select(large, x.like(1), 0))


def _odd(x: Value, size: Value) -> Value:
    """Give `size` the sign of `x`, or return `x` itself where the cubic term of the series is negligible."""
    return select(abs(x) < 0.25 / _root_of_precision(x), x, flip_sign(size, x))


def arcsinh(x: Value) -> Value:
    """Return log(x + sqrt(x**2 + 1))."""
    size = abs(x)
    square = fma(x, x, 1)
    root = sqrt(square)
    root_error = (fma(-root, root, square) + fma(x, x, 1 - square)) / (root + root)
    total, error = ordered_sum(root, size)
    return _odd(x, _log_of_sum(size, total, error + root_error))


def arccosh(x: Value) -> Value:
    """Return log(x + sqrt(x**2 - 1))."""
    square, square_error = exact_product(x, x)
    root = sqrt(fma(x, x, -1))
    root_error = (fma(-root, root, square - 1) + square_error) / (root + root)
    total, error = ordered_sum(x, root)
    return select(x < 1, math.nan, _log_of_sum(x, total, error + root_error))


def arctanh(x: Value) -> Value:
    """Return log((1 + x) / (1 - x)) / 2."""
    above, above_error = ordered_sum(x.like(1), abs(x))
    below, below_error = ordered_sum(x.like(1), -abs(x))
    ratio = above / below
    error = fma(-ratio, below_error, fma(-ratio, below, above) + above_error) / above
    return _odd(x, corrected_log(ratio, error) * 0.5)
