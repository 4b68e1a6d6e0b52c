"""Activation functions. Each is one pass, and no finite operand is too large for it."""

from __future__ import annotations

import math
from typing import Any

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.elementwise import erf, exp, log, log1p, maximum
from mshadowpy.nn.precision import DType, converted, dtypes_for

_SQRT_HALF = math.sqrt(0.5)


def _as_real(name: str, x: Any) -> tuple[Tensor, DType]:
    """Return `x` in the float dtype to compute in, and the dtype of the result."""
    x = asarray(x)
    working, result = dtypes_for("exp", x.dtype)
    if result.kind == "c":
        raise TypeError(f"{name} is not defined for {result}")
    return converted(x, working), result


def relu(x: Any) -> Tensor:
    """Return `x` where it is positive or NaN, and 0 elsewhere."""
    return maximum(x, 0)


def sigmoid(x: Any) -> Tensor:
    """Return 1 / (1 + exp(-x))."""
    x, dtype = _as_real("sigmoid", x)
    return converted(1 / (1 + exp(-x)), dtype)


def softplus(x: Any) -> Tensor:
    """Return log(1 + exp(x))."""
    x, dtype = _as_real("softplus", x)
    return converted(maximum(x, 0) + log1p(exp(-abs(x))), dtype)


def gelu(x: Any) -> Tensor:
    """Return `x` times the standard normal distribution function at `x`: the exact form, not that with tanh."""
    x, dtype = _as_real("gelu", x)
    x = maximum(x, -64)  # the second factor is 0 long before that, and -inf times 0 would be NaN
    return converted(0.5 * x * (1 + erf(x * _SQRT_HALF)), dtype)


def softmax(x: Any, axis: int | tuple[int, ...] = -1) -> Tensor:
    """Return exp(x), scaled so that it sums to 1 along an axis."""
    x, dtype = _as_real("softmax", x)
    powers = exp(x - x.max(axis, None, True))
    return converted(powers / powers.sum(axis, None, None, True), dtype)


def log_softmax(x: Any, axis: int | tuple[int, ...] = -1) -> Tensor:
    """Return the logarithm of `softmax`, which stays finite where that underflows."""
    x, dtype = _as_real("log_softmax", x)
    shifted = x - x.max(axis, None, True)
    return converted(shifted - log(exp(shifted).sum(axis, None, None, True)), dtype)
