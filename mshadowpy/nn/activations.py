"""Activation functions. Each is one pass, and no finite operand is too large for it."""

import math
from collections.abc import Callable
from typing import Any

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.elementwise import erf, exp, log, log1p, maximum
from mshadowpy.nn.precision import converted, dtypes_for

_SQRT_HALF = math.sqrt(0.5)


def _softmax(x: Tensor, axis: Any) -> Tensor:
    powers = exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _log_softmax(x: Tensor, axis: Any) -> Tensor:
    shifted = x - x.max(axis, keepdims=True)
    return shifted - log(exp(shifted).sum(axis, keepdims=True))


def _gelu(x: Tensor) -> Tensor:
    x = maximum(x, -64)  # the second factor is 0 long before that, and -inf times 0 would be NaN
    return 0.5 * x * (1 + erf(x * _SQRT_HALF))


_FORMULAS: dict[str, Callable[..., Tensor]] = {
    "sigmoid": lambda x: 1 / (1 + exp(-x)),
    "softplus": lambda x: maximum(x, 0) + log1p(exp(-abs(x))),
    "gelu": _gelu,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
}


@templated(1)
def _activated(x: Tensor, name: str, *options: Any) -> Tensor:
    working, dtype = dtypes_for("exp", x.dtype)
    if dtype.kind == "c":
        raise TypeError(f"{name} is not defined for {dtype}")
    return converted(_FORMULAS[name](converted(x, working), *options), dtype)


def relu(x: Any) -> Tensor:
    """Return `x` where it is positive or NaN, and 0 elsewhere."""
    return maximum(x, 0)


def sigmoid(x: Any) -> Tensor:
    """Return 1 / (1 + exp(-x))."""
    return _activated(asarray(x), "sigmoid")


def softplus(x: Any) -> Tensor:
    """Return log(1 + exp(x))."""
    return _activated(asarray(x), "softplus")


def gelu(x: Any) -> Tensor:
    """Return `x` times the standard normal distribution function at `x`: the exact form, not that with tanh."""
    return _activated(asarray(x), "gelu")


def softmax(x: Any, axis: int | tuple[int, ...] = -1) -> Tensor:
    """Return exp(x), scaled so that it sums to 1 along an axis."""
    return _activated(asarray(x), "softmax", axis)


def log_softmax(x: Any, axis: int | tuple[int, ...] = -1) -> Tensor:
    """Return the logarithm of `softmax`, which stays finite where that underflows."""
    return _activated(asarray(x), "log_softmax", axis)
