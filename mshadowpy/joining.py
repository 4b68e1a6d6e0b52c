"""Tensors made of pieces of others.

`tile` and `repeat` are copies of broadcast views, so they are lazy. The rest assign each piece to a view of one result,
which computes a pending piece straight into its place.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from operator import index
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import empty, empty_like
from mshadowpy._tensor.fallback import call_numpy
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import broadcast_to

__all__ = ["concat", "concatenate", "pad", "repeat", "roll", "stack", "tile"]

Shape: TypeAlias = tuple[int, ...]
Widths: TypeAlias = tuple[tuple[int, int], ...]

# Chosen with `python -m bench.features`.
SMALL_PIECE_BYTES = 1 << 15  # NumPy copies a piece of this size in less time than a pass takes to start
LONG_RUN_BYTES = 256  # between shorter runs, writing the borders costs more than filling everything first


def _is_numeric(x: Any) -> bool:
    return isinstance(x, Tensor) or (type(x) is np.ndarray and x.dtype.kind in "biufc")


def _memory_order(pieces: Sequence[Any]) -> list[int]:
    """Return the axes from the outermost, as NumPy lays out a join: in C order, unless no piece disagrees."""
    order: list[int] = []
    for axis in range(pieces[0].ndim):
        place = len(order)
        for earlier in reversed(range(place)):
            other = order[earlier]
            voters = (piece for piece in pieces if piece.shape[axis] != 1 and piece.shape[other] != 1)
            votes = {abs(piece.strides[axis]) > abs(piece.strides[other]) for piece in voters}
            if False in votes:
                break
            if votes:
                place = earlier
        order.insert(place, axis)
    return order


def _join(pieces: Sequence[Any], axis: int, dtype: Any, casting: Any) -> Tensor:
    first = pieces[0].shape
    axis = normalize_axis_index(axis, len(first))
    dtype = np.result_type(*{piece.dtype for piece in pieces}) if dtype is None else dtype
    head, tail = first[:axis], first[axis + 1 :]
    for piece in pieces:
        if piece.shape[:axis] != head or piece.shape[axis + 1 :] != tail or piece.ndim != len(first):
            raise ValueError(f"concatenate: shapes {first} and {piece.shape} must match on every axis but {axis}")
        if not np.can_cast(piece.dtype, dtype, casting):
            raise TypeError(f"concatenate: cannot cast from {piece.dtype} to {np.dtype(dtype)} by the rule {casting!r}")
    ends = [0, *itertools.accumulate(piece.shape[axis] for piece in pieces)]
    shape, order = (*head, ends[-1], *tail), _memory_order(pieces)
    result = empty([shape[at] for at in order], dtype).transpose([order.index(at) for at in range(len(order))])
    for piece, (start, stop) in zip(pieces, itertools.pairwise(ends), strict=True):
        result[(slice(None),) * axis + (slice(start, stop),)] = piece
    return result


def _are_large(pieces: Sequence[Any]) -> bool:
    """Say whether the pieces are arrays of numbers that are worth a pass each."""
    return all(map(_is_numeric, pieces)) and sum(piece.nbytes for piece in pieces) > SMALL_PIECE_BYTES * len(pieces)


def concatenate(
    arrays: Any, /, axis: int | None = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Tensor:
    """Join tensors along an axis that they have. With `axis=None` they are flattened first."""
    if out is not None or not isinstance(arrays, list | tuple) or not _are_large(arrays):
        return _by_numpy(np.concatenate, arrays, axis, out, dtype=dtype, casting=casting)
    if axis is None:
        return _join([piece.reshape(-1) for piece in arrays], 0, dtype, casting)
    return _join(arrays, axis, dtype, casting)


concat = concatenate


def stack(arrays: Any, /, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind") -> Tensor:
    """Join tensors of one shape along a new axis."""
    if out is not None or not isinstance(arrays, list | tuple) or not _are_large(arrays):
        return _by_numpy(np.stack, arrays, axis, out, dtype=dtype, casting=casting)
    if len(shapes := {piece.shape for piece in arrays}) > 1:
        raise ValueError(f"stack: all tensors must have the same shape, not {sorted(shapes)}")
    axis = normalize_axis_index(axis, arrays[0].ndim + 1)
    return _join([piece[(slice(None),) * axis + (None,)] for piece in arrays], axis, dtype, casting)


def _by_numpy(function: Any, *arguments: Any, **keywords: Any) -> Tensor:
    result: Tensor = call_numpy(function, *arguments, **keywords)
    return result


def tile(x: Any, /, reps: int | Sequence[int]) -> Tensor:
    """Return `x` laid side by side with itself, `reps` times along each of the last axes."""
    x = asarray(x)
    counts = (reps,) if isinstance(reps, int) else tuple(map(index, np.ravel(reps)))
    if min(counts, default=0) < 0:
        raise ValueError(f"tile: reps cannot be negative, as in {counts}")
    shape = (1,) * (len(counts) - x.ndim) + x.shape
    counts = (1,) * (len(shape) - len(counts)) + counts
    if math.prod(counts) == 1:
        return x.reshape(shape).copy("K")
    single: list[int] = []
    spread: list[int] = []
    for count, extent in zip(counts, shape, strict=True):
        single += (extent,) if count == 1 else (1, extent)
        spread += (extent,) if count == 1 else (count, extent)
    merged = [count * extent for count, extent in zip(counts, shape, strict=True)]
    return broadcast_to(x.reshape(single), spread).copy().reshape(merged)


def repeat(x: Any, /, repeats: Any, axis: int | None = None) -> Tensor:
    """Return each element `repeats` times over along an axis. With `axis=None`, `x` is flattened first."""
    x = asarray(x)
    if not isinstance(repeats, int | np.integer) or x.ndim == 0:
        return _by_numpy(np.repeat, x, repeats, axis)
    if repeats < 0:
        raise ValueError(f"repeat: repeats cannot be negative, as {repeats} is")
    shape = x.shape
    end = len(shape) if axis is None else normalize_axis_index(axis, len(shape)) + 1
    copies = broadcast_to(x[(slice(None),) * end + (None,)], (*shape[:end], repeats, *shape[end:])).copy()
    return copies.reshape(-1 if axis is None else (*shape[: end - 1], shape[end - 1] * int(repeats), *shape[end:]))


def roll(x: Any, /, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Tensor:
    """Return the elements moved along axes; those that pass the end come in at the start."""
    x = asarray(x)
    if axis is None:
        return roll(x.reshape(-1), shift, 0).reshape(x.shape)
    totals = [0] * x.ndim
    if type(shift) is int and type(axis) is int:
        totals[normalize_axis_index(axis, x.ndim)] = shift
    else:
        pairs = np.broadcast(np.asarray(shift), normalize_axis_tuple(axis, x.ndim, allow_duplicate=True))
        if pairs.ndim > 1:
            raise ValueError(f"roll: shift and axis must be scalars or sequences, not {shift} and {axis}")
        for amount, at in pairs:
            totals[at] += int(amount)
    moves = []
    for total, extent in zip(totals, x.shape, strict=True):
        by = total % (extent or 1)
        moves.append([(slice(by, None), slice(-by)), (slice(by), slice(-by, None))] if by else [(slice(None),) * 2])
    result = empty_like(x)
    for move in itertools.product(*moves):
        target, source = zip(*move, strict=True) if move else (..., ...)
        result[target] = x[source]
    return result


def _parse_widths(pad_width: Any, ndim: int) -> Widths:
    if type(pad_width) is int:
        widths = ((pad_width, pad_width),) * ndim
    else:
        given = np.asarray(pad_width)
        if given.dtype.kind not in "iu":
            raise TypeError(f"pad: pad_width must hold integers, not {pad_width!r}")
        widths = tuple(map(tuple, (given if given.shape == (ndim, 2) else np.broadcast_to(given, (ndim, 2))).tolist()))
    if ndim and min(map(min, widths)) < 0:
        raise ValueError(f"pad: pad_width cannot be negative, as in {pad_width}")
    return widths


@lru_cache(256)
def _frame(shape: Shape, widths: Widths, itemsize: int) -> tuple[Shape, tuple[slice, ...], list[Any]]:
    """Return the padded shape, the index of the interior, and indices that between them cover the rest."""
    padded = tuple(before + extent + after for extent, (before, after) in zip(shape, widths, strict=True))
    interior = tuple(slice(before, before + extent) for extent, (before, _) in zip(shape, widths, strict=True))
    axes = [axis for axis, width in enumerate(widths) if any(width)]
    if axes and math.prod(shape[axes[-1] :]) * itemsize >= LONG_RUN_BYTES < math.prod(shape) * itemsize // 512:
        sides = [(axis, side) for axis in axes for side in np.s_[: interior[axis].start, interior[axis].stop :]]
        return padded, interior, [(*interior[:axis], side) for axis, side in sides]
    return padded, interior, [...] if axes else []


def surround(x: Tensor, widths: Widths, value: Any, order: str = "C") -> Tensor:
    """Return `x` with a border of `value`, as wide as the pair for each axis says."""
    shape, interior, borders = _frame(x.shape, widths, x.itemsize)
    result = empty(shape, x.dtype, order)
    for border in borders:
        result[border] = value
    result[interior or ...] = x
    return result


def _source_positions(mode: str, positions: Any, extent: int) -> Any:
    """Return the element that each position outside an axis takes."""
    if mode == "edge" or extent == 1:
        return positions.clip(0, extent - 1)
    if mode == "wrap":
        return positions % extent
    mirror = 2 * extent - (2 if mode == "reflect" else 1)
    positions = positions % (mirror + (mode == "symmetric"))
    return np.minimum(positions, mirror - positions)


def pad(x: Any, /, pad_width: Any, mode: Any = "constant", **options: Any) -> Tensor:
    """Return `x` with a border. The modes and their options are those of `np.pad`."""
    x = asarray(x)
    value = options.get("constant_values", 0)
    constant = mode == "constant" and options.keys() <= {"constant_values"} and isinstance(value, int | float)
    copying = mode in ("edge", "wrap", "reflect", "symmetric") and not options and x.size > 0
    if not (constant or copying) or isinstance(pad_width, dict):
        return _by_numpy(np.pad, x, pad_width, mode, **options)
    widths = _parse_widths(pad_width, x.ndim)
    order = "F" if x.ndim > 1 and x.strides[0] <= x.strides[-1] and _is_fortran(x) else "C"
    if constant:
        return surround(x, widths, np.array(value).astype(x.dtype) if value else value, order)
    shape, interior, _ = _frame(x.shape, widths, x.itemsize)
    result = empty(shape, x.dtype, order)
    result[interior or ...] = x
    array = result.numpy(writable=True)
    for axis, (extent, (before, after)) in enumerate(zip(x.shape, widths, strict=True)):
        if before or after:
            outside = np.concatenate([np.arange(-before, 0), np.arange(extent, extent + after)])
            lines = array[(slice(None),) * (axis + 1) + interior[axis + 1 :]].swapaxes(0, axis)
            lines[outside + before] = lines[_source_positions(mode, outside, extent) + before]
    return result


def _is_fortran(x: Tensor) -> bool:
    return bool(x.flags.f_contiguous and not x.flags.c_contiguous)


OVERRIDES.update({getattr(np, name): globals()[name] for name in __all__})
