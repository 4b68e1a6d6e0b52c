"""Weighted sums: averages, integrals and short filters. On float32 and float64 they are lazy sums of products."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from mshadowpy._delegation import (
    DECLINED,
    Declined,
    GivesTensor,
    as_operand,
    is_real_float,
    partly_overrides,
    through_numpy,
)
from mshadowpy._storage.device import is_host
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.differences import diff, span
from mshadowpy.elementwise import divide
from mshadowpy.gathering import sliding_window_view
from mshadowpy.joining import pad

__all__ = ["average", "convolve", "correlate", "trapezoid"]

# Chosen with `python -m bench.sweep convolve`.
MIN_FILTERED = 512  # elements
MAX_TAPS = MIN_FILTERED  # so that the signal is the longer of the two


def _on_axis(vector: Tensor, axis: int, ndim: int) -> Tensor:
    return vector[(slice(None),) + (None,) * (ndim - 1 - normalize_axis_index(axis, ndim))]


@partly_overrides(np.average)
def average(
    x: Any, /, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Tensor | Declined:
    """Return the mean over axes, by weights of the same shape or along one axis. Their sum is checked at once."""
    if returned or not isinstance(x, Tensor) or not (x.ndim and x.size) or not (axis is None or type(axis) is int):
        return DECLINED
    if weights is None:
        return x.mean(axis, keepdims=keepdims)
    given = as_operand(weights)
    x = x.astype(np.float64) if x.dtype.kind in "biu" else x
    if given is None or not is_real_float(x) or given.dtype.kind not in "biuf":
        return DECLINED
    if given.shape != x.shape:
        if axis is None or given.shape != (x.shape[normalize_axis_index(axis, x.ndim)],):
            return DECLINED
        given = _on_axis(given, axis, x.ndim)[(None,) * (axis % x.ndim)]
    terms = x * given
    total = given.sum(axis, terms.dtype, keepdims=keepdims)
    if not total.all():
        raise ZeroDivisionError("average: the weights sum to zero")
    return divide(terms.sum(axis, keepdims=keepdims), total)


@partly_overrides(np.trapezoid)
def trapezoid(y: Any, /, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor | Declined:
    """Return the integral along an axis by the trapezoidal rule, at the points `x` or in steps of `dx`."""
    if not isinstance(y, Tensor) or not (y.dtype.kind in "iu" or is_real_float(y)):
        return DECLINED
    if type(axis) is not int or not -y.ndim <= axis < y.ndim:
        return DECLINED
    if x is None and isinstance(dx, int | float):
        steps: float | Tensor = dx
    elif is_real_float(x) and x.shape in (y.shape, (y.shape[axis],)):
        steps = _on_axis(diff(x), axis, y.ndim) if x.ndim == 1 else diff(x, axis=axis)
    else:
        return DECLINED
    axis %= y.ndim
    area: Tensor = (steps * (y[span(axis, 1, None)] + y[span(axis, None, -1)]) / 2.0).sum(axis)
    return area


def _filtered(signal: Tensor, taps: Any, mode: Any, step: int) -> Tensor | Declined:
    if signal.size < MIN_FILTERED or signal.ndim != 1 or not is_real_float(signal) or not is_host(signal.device):
        return DECLINED
    weights = as_operand(taps)
    if weights is None or weights.ndim != 1 or not 0 < weights.size <= MAX_TAPS or weights.dtype.kind not in "biuf":
        return DECLINED
    count = weights.size
    if mode in ("full", "same") and np.isfinite(weights.numpy()).all():  # or the border's zeros would give NaN
        signal = pad(signal, count - 1 if mode == "full" else (count // 2, (count - 1) // 2))
    elif mode != "valid":
        return DECLINED
    filtered: Tensor = (sliding_window_view(signal, count) * weights[::step].copy()).sum(1)
    return filtered


def _correlated(a: Tensor, /, v: Any, mode: str = "valid") -> Tensor | Declined:
    return _filtered(a, v, mode, 1)


def _convolved(a: Tensor, /, v: Any, mode: str = "full") -> Tensor | Declined:
    return _filtered(a, v, mode, -1)


correlate: GivesTensor = through_numpy(np.correlate, _correlated)
convolve: GivesTensor = through_numpy(np.convolve, _convolved)
