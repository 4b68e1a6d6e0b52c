"""Reductions, as functions. Each takes the arguments of NumPy's, and is lazy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor

__all__ = ["all", "any", "argmax", "argmin", "count_nonzero", "max", "mean", "min", "prod", "std", "sum", "var"]

Axes: TypeAlias = int | tuple[int, ...] | None


def sum(x: Any, /, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **more: Any) -> Tensor:
    """Return the sum over axes. Its error grows as the logarithm of their length."""
    return Tensor.sum(asarray(x), axis, dtype, out, keepdims, **more)


def prod(x: Any, /, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **more: Any) -> Tensor:
    """Return the product over axes."""
    return Tensor.prod(asarray(x), axis, dtype, out, keepdims, **more)


def mean(x: Any, /, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **more: Any) -> Tensor:
    """Return the mean over axes."""
    return Tensor.mean(asarray(x), axis, dtype, out, keepdims, **more)


def _lost_degrees(ddof: float, more: dict[str, Any]) -> float:
    """Return `ddof`, or the Array API's `correction`, which is taken out of `more`."""
    if ddof and "correction" in more:
        raise ValueError("ddof and correction can't be provided simultaneously")
    return more.pop("correction", ddof)  # type: ignore[no-any-return]


def var(
    x: Any, /, axis: Axes = None, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False, **more: Any
) -> Tensor:
    """Return the variance over axes."""
    return Tensor.var(asarray(x), axis, dtype, out, _lost_degrees(ddof, more), keepdims, **more)


def std(
    x: Any, /, axis: Axes = None, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False, **more: Any
) -> Tensor:
    """Return the standard deviation over axes."""
    return Tensor.std(asarray(x), axis, dtype, out, _lost_degrees(ddof, more), keepdims, **more)


def max(x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False, **more: Any) -> Tensor:
    """Return the greatest element over axes, or a NaN if there is one."""
    return Tensor.max(asarray(x), axis, out, keepdims, **more)


def min(x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False, **more: Any) -> Tensor:
    """Return the least element over axes, or a NaN if there is one."""
    return Tensor.min(asarray(x), axis, out, keepdims, **more)


def any(x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False, **more: Any) -> Tensor:
    """Return whether any element over axes is true."""
    return Tensor.any(asarray(x), axis, out, keepdims, **more)


def all(x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False, **more: Any) -> Tensor:
    """Return whether every element over axes is true."""
    return Tensor.all(asarray(x), axis, out, keepdims, **more)


def argmax(x: Any, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    """Return the position of the first greatest element, or of the first NaN."""
    return asarray(x).argmax(axis, out, keepdims=keepdims)


def argmin(x: Any, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    """Return the position of the first least element, or of the first NaN."""
    return asarray(x).argmin(axis, out, keepdims=keepdims)


def count_nonzero(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return how many elements over axes are not zero."""
    return asarray(x).astype(bool, copy=False).sum(axis, keepdims=keepdims)


_NUMPY: dict[Callable[..., Any], str] = {getattr(np, name): name for name in __all__} | {np.amax: "max", np.amin: "min"}
OVERRIDES.update({function: globals()[name] for function, name in _NUMPY.items()})
