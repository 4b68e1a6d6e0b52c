"""Reductions, as functions. Each takes the arguments of NumPy's, and is lazy."""

from typing import Any

import numpy as np

from mshadowpy._delegation import DECLINED, Declined, as_method, overrides, partly_overrides
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.trifles import count_nonzero
from mshadowpy.elementwise import subtract

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "max", "mean", "min", "prod", "ptp", "std", "sum", "var",
]  # fmt: skip

type Axes = int | tuple[int, ...] | None

overrides(np.count_nonzero)(count_nonzero)


@overrides(np.sum)
@as_method
def sum(
    x: Any,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Return the sum over axes. Its error grows as the logarithm of their length."""
    return asarray(x).sum(axis, dtype, out, keepdims, initial, where)


@overrides(np.prod)
@as_method
def prod(
    x: Any,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """Return the product over axes."""
    return asarray(x).prod(axis, dtype, out, keepdims, initial, where)


@overrides(np.mean)
@as_method
def mean(
    x: Any, /, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Tensor:
    """Return the mean over axes."""
    return asarray(x).mean(axis, dtype, out, keepdims, where=where)


def _lost_degrees(ddof: float, correction: float | None) -> float:
    """Return `ddof`, or `correction`, which is the Array API's name for it."""
    if ddof and correction is not None:
        raise ValueError("ddof and correction can't be provided simultaneously")
    return ddof if correction is None else correction


@overrides(np.var)
def var(
    x: Any,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
    **more: Any,
) -> Tensor:
    """Return the variance over axes."""
    return Tensor.var(asarray(x), axis, dtype, out, _lost_degrees(ddof, correction), keepdims, **more)


@overrides(np.std)
def std(
    x: Any,
    /,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
    **more: Any,
) -> Tensor:
    """Return the standard deviation over axes."""
    return Tensor.std(asarray(x), axis, dtype, out, _lost_degrees(ddof, correction), keepdims, **more)


@overrides(np.max, np.amax)
@as_method
def max(
    x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Tensor:
    """Return the greatest element over axes, or a NaN if there is one."""
    return asarray(x).max(axis, out, keepdims, initial, where)


@overrides(np.min, np.amin)
@as_method
def min(
    x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Tensor:
    """Return the least element over axes, or a NaN if there is one."""
    return asarray(x).min(axis, out, keepdims, initial, where)


@overrides(np.any)
@as_method
def any(x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Tensor:
    """Return whether any element over axes is true."""
    return asarray(x).any(axis, out, keepdims, where=where)


@overrides(np.all)
@as_method
def all(x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Tensor:
    """Return whether every element over axes is true."""
    return asarray(x).all(axis, out, keepdims, where=where)


@overrides(np.argmax)
@as_method
def argmax(x: Any, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    """Return the position of the first greatest element, or of the first NaN."""
    return asarray(x).argmax(axis, out, keepdims=keepdims)


@overrides(np.argmin)
@as_method
def argmin(x: Any, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    """Return the position of the first least element, or of the first NaN."""
    return asarray(x).argmin(axis, out, keepdims=keepdims)


@partly_overrides(np.ptp)
def ptp(x: Any, /, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Tensor | Declined:
    """Return the greatest element less the least, over axes."""
    tensor = asarray(x)
    if out is not None or tensor.dtype.kind not in "iuf":
        return DECLINED
    return subtract(tensor.max(axis, None, keepdims), tensor.min(axis, None, keepdims))  # `-` on scalars would warn
