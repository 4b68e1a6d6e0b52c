"""Statistics that pass over NaN. On integers, float32 and float64 each is one lazy pass."""

from functools import partial
from typing import Any

import numpy as np

from mshadowpy._delegation import DECLINED, Declined, GivesTensor, overrides, partly_overrides
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.elementwise import where
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.elementwise import isnan, sqrt, square
from mshadowpy.reductions import Axes

__all__ = ["nanmax", "nanmean", "nanmin", "nanprod", "nanstd", "nansum", "nanvar"]

_TYPES = np.typecodes["AllInteger"] + "?fd"


def _without_nans(x: Any, replacement: float) -> Tensor:
    tensor = asarray(x)
    if tensor.dtype.kind == "c":  # a test of the parts compiles
        return where(isnan(tensor.real) | isnan(tensor.imag), replacement, tensor)
    return where(tensor != tensor, replacement, tensor) if tensor.dtype.kind == "f" else tensor


@overrides(np.nansum)
def nansum(x: Any, /, *arguments: Any, **keywords: Any) -> Tensor:
    """Return the sum of the elements that are not NaN. The other arguments are those of `sum`."""
    return _without_nans(x, 0).sum(*arguments, **keywords)


@overrides(np.nanprod)
def nanprod(x: Any, /, *arguments: Any, **keywords: Any) -> Tensor:
    """Return the product of the elements that are not NaN. The other arguments are those of `prod`."""
    return _without_nans(x, 1).prod(*arguments, **keywords)


def _is_usual(x: Any, others: tuple[Any, ...], options: dict[str, Any]) -> bool:
    return isinstance(x, Tensor) and x.dtype.char in _TYPES and x.ndim > 0 and x.size > 0 and not (others or options)


def _finished(kept: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    """Drop the reduced axes. They stay until the end, or under @fuse each step would be a scalar, computed at once."""
    return kept if keepdims else kept.max(axis)


def _per_number(total: Tensor, count: Tensor) -> Tensor:
    return (total / count).astype(total.dtype, copy=False)


def _mean(x: Tensor, axis: Axes) -> tuple[Tensor, Tensor]:
    count = (x == x).sum(axis, keepdims=True)
    return _per_number(nansum(x, axis, keepdims=True), count), count


def _variance(x: Tensor, axis: Axes, ddof: float) -> Tensor:
    if x.dtype.kind != "f":
        return x.var(axis, ddof=ddof, keepdims=True)
    mean, count = _mean(x, axis)
    squares = square(where(x == x, x - mean, 0)).sum(axis, keepdims=True)
    return where(count > ddof, _per_number(squares, count - ddof), np.nan)


@partly_overrides(np.nanmean)
def nanmean(x: Any, /, axis: Axes = None, *others: Any, keepdims: bool = False, **options: Any) -> Tensor | Declined:
    """Return the mean of the elements that are not NaN. The other arguments are those of `mean`."""
    if not _is_usual(x, others, options):
        return DECLINED
    return _finished(_mean(x, axis)[0], axis, keepdims) if x.dtype.kind == "f" else x.mean(axis, keepdims=keepdims)


@partly_overrides(np.nanvar)
def nanvar(
    x: Any, /, axis: Axes = None, *others: Any, ddof: float = 0, keepdims: bool = False, **options: Any
) -> Tensor | Declined:
    """Return the variance of the elements that are not NaN. The other arguments are those of `var`."""
    usual = _is_usual(x, others, options) and type(ddof) in (int, float)
    return _finished(_variance(x, axis, ddof), axis, keepdims) if usual else DECLINED


@partly_overrides(np.nanstd)
def nanstd(
    x: Any, /, axis: Axes = None, *others: Any, ddof: float = 0, keepdims: bool = False, **options: Any
) -> Tensor | Declined:
    """Return the standard deviation of the elements that are not NaN. The other arguments are those of `std`."""
    usual = _is_usual(x, others, options) and type(ddof) in (int, float)
    return _finished(sqrt(_variance(x, axis, ddof)), axis, keepdims) if usual else DECLINED


def _unless_all_nan(extreme: Tensor, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    if x.dtype.kind == "f":
        extreme = where((x == x).any(axis, keepdims=True), extreme, np.nan)
    return _finished(extreme, axis, keepdims)


@partly_overrides(np.nanmax)
def nanmax(x: Any, /, axis: Axes = None, *others: Any, keepdims: bool = False, **options: Any) -> Tensor | Declined:
    """Return the greatest element that is not NaN, or NaN if there is none. The other arguments are those of `max`."""
    if not _is_usual(x, others, options):
        return DECLINED
    return _unless_all_nan(_without_nans(x, -np.inf).max(axis, keepdims=True), x, axis, keepdims)


@partly_overrides(np.nanmin)
def nanmin(x: Any, /, axis: Axes = None, *others: Any, keepdims: bool = False, **options: Any) -> Tensor | Declined:
    """Return the least element that is not NaN, or NaN if there is none. The other arguments are those of `min`."""
    if not _is_usual(x, others, options):
        return DECLINED
    return _unless_all_nan(_without_nans(x, np.inf).min(axis, keepdims=True), x, axis, keepdims)


def _place_of_extreme(
    search: GivesTensor, least: float, x: Any, /, axis: Any = None, *others: Any, keepdims: bool = False, **options: Any
) -> Tensor | Declined:
    """NumPy raises where there is nothing but NaN."""
    if not _is_usual(x, others, options) or not (x == x).any(axis, keepdims=True).all():
        return DECLINED
    return search(_without_nans(x, least), axis, keepdims=keepdims)


overrides(np.nanargmax)(partial(_place_of_extreme, Tensor.argmax, -np.inf))
overrides(np.nanargmin)(partial(_place_of_extreme, Tensor.argmin, np.inf))
