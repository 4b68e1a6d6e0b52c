"""Tensors whose elements are picked, or computed, by position. All are lazy, and fuse with what reads them."""

import math
from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from mshadowpy._tensor.convert import adopt, asarray
from mshadowpy._tensor.creation import positions
from mshadowpy._tensor.elementwise import where
from mshadowpy._tensor.fallback import call_numpy
from mshadowpy._tensor.gather import take, take_along_axis
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.parts import flip
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor, add_method
from mshadowpy._tensor.views import broadcast_to, strided_view

__all__ = ["arange", "flip", "linspace", "sliding_window_view", "take", "take_along_axis"]

# Chosen with `python -m bench.features`.
MIN_RANGE = 1 << 10  # NumPy writes a shorter range in less time than a pass takes

_EXACT_INTEGERS = 2**53  # a float holds every whole number up to here
_NUMBERS = (int, float)


@templated(1)
def _windows(x: Tensor, window_shape: Any, axis: Any) -> Tensor:
    window = tuple(map(index, window_shape if np.iterable(window_shape) else [window_shape]))
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    if len(window) != len(axes):
        raise ValueError(f"sliding_window_view: window {window} needs one extent for each of the axes {tuple(axes)}")
    counts = list(x.shape)
    for extent, at in zip(window, axes, strict=True):
        if not 0 <= extent <= counts[at]:
            raise ValueError(f"sliding_window_view: window {window} does not fit axes {tuple(axes)} of shape {x.shape}")
        counts[at] -= extent - 1
    view = strided_view(x, (*counts, *window), x.strides + tuple(x.strides[at] for at in axes), 0)
    return broadcast_to(view, view.shape)  # read-only even where no windows overlap


def sliding_window_view(
    x: Any, /, window_shape: int | Sequence[int], axis: int | Sequence[int] | None = None
) -> Tensor:
    """Return a read-only view of every window of this shape. The windows' own axes come last."""
    return _windows(asarray(x), window_shape, axis)


def _numpy_windows(x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False) -> Any:
    return NotImplemented if writeable else sliding_window_view(x, window_shape, axis)


def _is_plain(number: Any) -> bool:
    return type(number) in _NUMBERS and abs(number) < _EXACT_INTEGERS


def _placed(values: Tensor, device: Any) -> Tensor:
    return values if device is None else values.to_device(device)


@templated(0)
def _range(start: Any, stop: Any, step: Any, dtype: Any, device: Any) -> Tensor | None:
    length = (stop - start) / step
    if _is_plain(start) and _is_plain(stop) and _is_plain(step) and length < _EXACT_INTEGERS:
        # NumPy rounds the first two values to the dtype, and goes on by their difference.
        ends = np.array([start, start + step], type(start + stop + step) if dtype is None else dtype)
        if ends.dtype.char in "ilqfd":
            difference = ends[1:] - ends[:1]
            if (np.array([0, 1], ends.dtype) * difference + ends[0]).tobytes() == ends.tobytes():
                return positions(math.ceil(length), device).astype(ends.dtype) * difference[0] + ends[0]
    return None


def arange(start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None) -> Tensor:
    """Return evenly spaced values in a half-open interval."""
    if stop is None:
        start, stop = 0, start
    values = None
    if type(stop) is type(start) is type(step) is int and dtype is None and start == 0 and step == 1 and stop > 0:
        values = positions(stop, device).astype(np.intp)
    elif type(start) in _NUMBERS and type(stop) in _NUMBERS and type(step) in _NUMBERS:
        values = _range(start, stop, step, dtype, device) if (stop - start) / step > MIN_RANGE else None
    return _placed(adopt(np.arange(start, stop, step, dtype=dtype)) if values is None else values, device)


@templated(0)
def _spaced(start: Any, stop: Any, num: Any, endpoint: Any, dtype: Any, device: Any) -> Tensor | None:
    plain = _is_plain(start) and _is_plain(stop) and index(num) > 1
    step = (float(stop) - float(start)) / (index(num) - bool(endpoint)) if plain else 0
    if step == 0 or (dtype is not None and np.dtype(dtype).kind != "f"):
        return None
    counts = positions(num, device)
    values = counts * step + start
    if endpoint:
        values = where(counts == index(num) - 1, float(stop), values)
    return values if dtype is None else values.astype(dtype, copy=False)


def linspace(
    start: Any,
    stop: Any,
    /,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """Return `num` evenly spaced values in an interval; with `retstep`, their spacing as well."""
    plain = type(start) in _NUMBERS and type(stop) in _NUMBERS and axis == 0 and not retstep
    values = _spaced(start, stop, num, endpoint, dtype, device) if plain else None
    if values is not None:
        return _placed(values, device)
    found = call_numpy(np.linspace, start, stop, num, endpoint, retstep, dtype, axis)
    return (_placed(found[0], device), found[1]) if retstep else _placed(found, device)


add_method("take", take)
OVERRIDES.update({np.flip: flip, np.take: take, np.take_along_axis: take_along_axis})
OVERRIDES[np.lib.stride_tricks.sliding_window_view] = _numpy_windows
