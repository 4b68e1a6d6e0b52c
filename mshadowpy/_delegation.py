"""How the public functions share their work with NumPy's."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.fallback import Delegate, call_numpy, undispatched
from mshadowpy._tensor.forwarding import Forwarder
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor

type GivesTensor = Callable[..., Tensor]
type GivesTensors = Callable[..., tuple[Tensor, ...]]

call_for_tensor: GivesTensor = call_numpy  # for a function that has one result

PLAIN_TYPES = np.typecodes["AllInteger"] + "fd"  # NumPy has rules of its own for sums and products in the others


class Declined:
    """The type of DECLINED, to a type checker. That takes NotImplemented for Any, which would hide mistakes."""


DECLINED: Declined = NotImplemented


def overrides[**P, R](*functions: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorator for our version of a NumPy function and its aliases, which NumPy then calls for tensors.

    All of its parameters but the first have NumPy's names.
    """

    def register(ours: Callable[P, R]) -> Callable[P, R]:
        OVERRIDES.update(dict.fromkeys(functions, ours))
        return ours

    return register


def partly_overrides[**P, R](*functions: Callable[..., Any]) -> Callable[[Callable[P, R | Declined]], Callable[P, R]]:
    """Like `overrides`, for a version that returns DECLINED to leave a call to the first of `functions`."""

    def register(ours: Callable[P, R | Declined]) -> Callable[P, R]:
        overrides(*functions)(ours)
        theirs = undispatched(functions[0])

        @functools.wraps(ours)
        def complete(*arguments: P.args, **keywords: P.kwargs) -> R:
            result: Any = ours(*arguments, **keywords)
            answer: R = call_numpy(theirs, *arguments, **keywords) if result is DECLINED else result
            return answer

        return complete

    return register


def through_numpy(function: Callable[..., Any], ours: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Return a NumPy function as one that gives tensors. `ours` takes the same call on a tensor, or declines it."""
    return overrides(function)(Delegate(function, ours))


def as_method[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorator for a function that does, for a tensor, just what Tensor's method of the same name does."""
    return Forwarder(function, getattr(Tensor, function.__name__))


def as_tensor(x: Any) -> Tensor:
    """Like `asarray`, but a tensor that stands for a scalar stays one."""
    return x if isinstance(x, Tensor) else asarray(x)


def as_operand(x: Any) -> Tensor | None:
    """Return `x` as a tensor with no copy, for arithmetic; or None if it does not hold plain numbers."""
    if isinstance(x, Tensor):
        return x
    array = np.asanyarray(x)
    plain = type(array) is np.ndarray and array.dtype.kind in "biufc" and array.dtype.isnative
    return asarray(array, copy=False) if plain else None


def is_real_float(x: Any) -> bool:
    """Say whether `x` is a tensor of float32 or float64. NumPy has its own rules for sums of products in others."""
    return isinstance(x, Tensor) and x.dtype.char in "fd"
