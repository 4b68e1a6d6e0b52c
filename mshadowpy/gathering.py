"""Tensors whose elements are picked, or computed, by position. All are lazy, and fuse with what reads them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import index
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from mshadowpy._caching import remembered
from mshadowpy._storage.device import check_device
from mshadowpy._tensor.convert import adopt, asarray
from mshadowpy._tensor.creation import positions
from mshadowpy._tensor.elementwise import clip, where
from mshadowpy._tensor.fallback import call_numpy
from mshadowpy._tensor.gather import gather
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor, add_method
from mshadowpy._tensor.views import broadcast_to, strided_view

__all__ = ["arange", "flip", "linspace", "sliding_window_view", "take", "take_along_axis"]

Shape: TypeAlias = tuple[int, ...]

# Chosen with `python -m bench.features`.
MIN_GATHERED = 1 << 14  # elements; NumPy takes fewer in less time than a pass takes to check their indices
MIN_RANGE = 1 << 12  # NumPy writes a shorter range in less time than it takes to work out its rounding

_ARRAYS = (Tensor, np.ndarray)
_BACKWARDS, _WHOLE = slice(None, None, -1), slice(None)
_EXACT_INTEGERS = 2**53  # a float holds every whole number up to here


def positions_along(extent: int, trailing: int) -> Tensor:
    """Return 0, 1, 2 and so on along an axis that has `trailing` more after it."""
    return positions(extent)[(_WHOLE,) + (None,) * trailing] if trailing else positions(extent)


def outside(indices: Tensor, extent: int) -> Tensor:
    """Return where indices are negative, or not under `extent`, by one comparison."""
    return indices.astype(np.uint64) >= extent


def _as_indices(name: str, indices: Any, error: type[Exception]) -> Tensor:
    if isinstance(indices, _ARRAYS):
        result = asarray(indices)
    else:
        result = asarray(indices, np.intp if np.size(indices) == 0 else None)
    if result.dtype.kind not in "iu":
        raise error(f"{name}: indices must be integers, not {result.dtype}")
    return result


def take(x: Any, /, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise") -> Tensor:
    """Return the elements at `indices` along an axis. With `axis=None`, `x` is flattened first.

    `mode` says what becomes of an index out of range: "raise", "wrap" or "clip".
    """
    x = asarray(x)
    if (
        out is not None
        or not x.size
        or not (isinstance(indices, _ARRAYS) and indices.ndim and indices.dtype.kind in "iu")
    ):
        return call_numpy(np.take, x, indices, axis, out, mode)
    if x.ndim != 1 and (axis is None or x.ndim == 0):
        x = x.reshape(-1)
    if not axis and mode == "raise":
        return gather(x, (indices,))
    axis = normalize_axis_index(axis or 0, x.ndim)
    if x.size // x.shape[axis] * indices.size < MIN_GATHERED and not x.pending:
        return adopt(x.numpy().take(np.asarray(indices), axis, None, mode))
    indices = asarray(indices)
    if mode == "wrap":
        indices = indices.astype(np.intp, copy=False) % x.shape[axis]
    elif mode == "clip":
        indices = clip(indices, 0, x.shape[axis] - 1)
    elif mode != "raise":
        raise ValueError(f"take: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    leading = [positions_along(x.shape[at], axis - at - 1 + indices.ndim) for at in range(axis)]
    return gather(x, (*leading, indices), check=mode == "raise")


def take_along_axis(x: Any, indices: Any, /, axis: int | None = -1) -> Tensor:
    """Return, from each line of `x` along an axis, the elements that the matching line of `indices` names."""
    x, indices = asarray(x), _as_indices("take_along_axis", indices, IndexError)
    if axis is None:
        x, axis = x.reshape(-1), 0
    ndim = x.ndim
    axis = normalize_axis_index(axis, ndim)
    if indices.ndim != ndim:
        raise ValueError(f"take_along_axis: indices of shape {indices.shape} must have as many axes as {x.shape}")
    lines = [indices if at == axis else positions_along(n, ndim - at - 1) for at, n in enumerate(x.shape)]
    # The positions need no check, so it is quicker to look for a reason to make one.
    return gather(x, lines, check=bool(outside(indices, x.shape[axis]).any()))


def flip(x: Any, /, axis: int | Sequence[int] | None = None) -> Tensor:
    """Return a view with the elements in reverse order along some axes; by default, all."""
    x = asarray(x)
    if type(axis) is int:
        return x[(_WHOLE,) * normalize_axis_index(axis, x.ndim) + (_BACKWARDS,)]
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple(_BACKWARDS if at in axes else _WHOLE for at in range(x.ndim))]


@remembered
def _windows(shape: Shape, strides: Shape, window_shape: Any, axis: Any) -> tuple[Shape, Shape]:
    window = tuple(map(index, window_shape if np.iterable(window_shape) else [window_shape]))
    axes = range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape), allow_duplicate=True)
    if len(window) != len(axes):
        raise ValueError(f"sliding_window_view: window {window} needs one extent for each of the axes {tuple(axes)}")
    counts = list(shape)
    for extent, at in zip(window, axes, strict=True):
        if not 0 <= extent <= counts[at]:
            raise ValueError(f"sliding_window_view: window {window} does not fit axes {tuple(axes)} of shape {shape}")
        counts[at] -= extent - 1
    return (*counts, *window), strides + tuple(strides[at] for at in axes)


def sliding_window_view(
    x: Any, /, window_shape: int | Sequence[int], axis: int | Sequence[int] | None = None
) -> Tensor:
    """Return a read-only view of every window of this shape. The windows' own axes come last."""
    x = asarray(x)
    shape, strides = _windows(x.shape, x.strides, window_shape, axis)
    return broadcast_to(strided_view(x, shape, strides, 0), shape)  # read-only even where no windows overlap


def _numpy_windows(x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False) -> Any:
    return NotImplemented if writeable else sliding_window_view(x, window_shape, axis)


def _is_plain(number: Any) -> bool:
    return type(number) in (int, float) and abs(number) < _EXACT_INTEGERS


def arange(start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None) -> Tensor:
    """Return evenly spaced values in a half-open interval."""
    if device is not None:
        check_device(device)
    if stop is None:
        start, stop = 0, start
    if type(stop) is type(start) is type(step) is int and dtype is None and (start, step) == (0, 1) and stop > 0:
        return positions(stop).astype(np.intp)
    length = (stop - start) / step if _is_plain(start) and _is_plain(stop) and _is_plain(step) else 0
    if MIN_RANGE < length < _EXACT_INTEGERS:
        # NumPy rounds the first two values to the dtype, and goes on by their difference.
        first, second = ends = np.array([start, start + step], type(start + stop + step) if dtype is None else dtype)
        if ends.dtype.char in "ilqfd":
            difference = np.diff(ends)
            if (np.array([0, 1], ends.dtype) * difference + first).tobytes() == ends.tobytes():
                return positions(math.ceil(length)).astype(second.dtype) * difference[0] + first
    return adopt(np.arange(start, stop, step, dtype=dtype))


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
    if device is not None:
        check_device(device)
    plain = _is_plain(start) and _is_plain(stop) and index(num) > 1 and axis == 0 and not retstep
    step = (float(stop) - float(start)) / (index(num) - bool(endpoint)) if plain else 0
    if step == 0 or (dtype is not None and np.dtype(dtype).kind != "f"):
        return call_numpy(np.linspace, start, stop, num, endpoint, retstep, dtype, axis)
    counts = positions(num)
    values = counts * step + start
    if endpoint:
        values = where(counts == index(num) - 1, float(stop), values)
    return values if dtype is None else values.astype(dtype, copy=False)


add_method("take", take)
OVERRIDES.update({np.flip: flip, np.take: take, np.take_along_axis: take_along_axis})
OVERRIDES[np.lib.stride_tricks.sliding_window_view] = _numpy_windows
