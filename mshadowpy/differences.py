"""Differences between neighbours along an axis, and their inverses: running sums and products."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from mshadowpy._delegation import (
    DECLINED,
    GivesTensor,
    as_tensor,
    call_for_tensor,
    is_real_float,
    overrides,
    partly_overrides,
    through_numpy,
)
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.trifles import atleast_1d
from mshadowpy.creation import empty_like, full_like
from mshadowpy.joining import concatenate

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diff", "gradient"]

cumsum: GivesTensor = through_numpy(np.cumsum, Tensor.cumsum)
cumprod: GivesTensor = through_numpy(np.cumprod, Tensor.cumprod)


def span(axis: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    """Return the index that slices one axis."""
    return (slice(None),) * axis + (slice(start, stop),)


@overrides(np.diff)
def diff(x: Any, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    """Return each element less the one before it on an axis, `n` times over."""
    t = as_tensor(x)
    ends = {name: end for name, end in (("prepend", prepend), ("append", append)) if end is not None}
    if n == 0:
        return t
    if ends or n < 0 or not t.ndim:
        return call_for_tensor(np.diff, t, n, axis, **ends)
    axis = normalize_axis_index(axis, t.ndim)
    for _ in range(n):
        later, earlier = t[span(axis, 1, None)], t[span(axis, None, -1)]
        t = later != earlier if t.dtype.kind == "b" else later - earlier
    return t


@partly_overrides(np.gradient)
def gradient(f: Any, /, *spacing: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """Return central differences, one-sided at the ends, along each axis: a tensor for one, or else a tuple."""
    f = asarray(f)
    f = f.astype(np.float64) if f.dtype.kind in "iu" else f
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    steps = spacing * len(axes) if len(spacing) == 1 else spacing or (1.0,) * len(axes)
    even = len(steps) == len(axes) and all(isinstance(step, int | float) for step in steps)
    if not (even and edge_order == 1 and is_real_float(f) and all(f.shape[at] > 1 for at in axes)):
        return DECLINED
    slopes = []
    for at, step in zip(axes, steps, strict=True):
        slope = empty_like(f)
        slope[span(at, 1, -1)] = (f[span(at, 2, None)] - f[span(at, None, -2)]) / (2.0 * step)
        slope[span(at, None, 1)] = (f[span(at, 1, 2)] - f[span(at, None, 1)]) / step
        slope[span(at, -1, None)] = (f[span(at, -1, None)] - f[span(at, -2, -1)]) / step
        slopes.append(slope)
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _cumulative(running: GivesTensor, start: int, x: Any, axis: int | None, dtype: Any, with_start: bool) -> Tensor:
    t = atleast_1d(x)
    if axis is None and t.ndim > 1:
        raise ValueError(f"an axis is required for a running sum or product over shape {t.shape}")
    result = running(t, axis or 0, dtype)
    if not with_start:
        return result
    shape = list(result.shape)
    shape[axis or 0] = 1
    return concatenate([full_like(result, start, shape=shape), result], axis or 0)


@overrides(np.cumulative_sum)
def cumulative_sum(x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False) -> Tensor:
    """Return the running sum along an axis, after a zero if `include_initial`."""
    return _cumulative(cumsum, 0, x, axis, dtype, include_initial)


@overrides(np.cumulative_prod)
def cumulative_prod(x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False) -> Tensor:
    """Return the running product along an axis, after a one if `include_initial`."""
    return _cumulative(cumprod, 1, x, axis, dtype, include_initial)
