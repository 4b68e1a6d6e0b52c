"""Tensors made of pieces of others.

`tile` and `repeat` are copies of broadcast views, so they are lazy. The rest assign each piece to a view of one result,
which computes a pending piece straight into its place.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from operator import index, mul
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from mshadowpy._caching import remembered
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import empty, empty_like
from mshadowpy._tensor.fallback import call_numpy
from mshadowpy._tensor.joins import join_small
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor, add_method
from mshadowpy._tensor.views import strided_view

__all__ = ["concat", "concatenate", "pad", "repeat", "roll", "stack", "tile"]

Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = tuple[Any, ...]
Widths: TypeAlias = Sequence[Sequence[int]]  # before and after, for each axis

# Chosen with `python -m bench.features`.
SMALL_PIECE_BYTES = 1 << 17  # NumPy copies a piece of this size in less time than its write takes to plan
# A border is written by itself around this many elements, in runs of this length. Otherwise all is filled first.
LARGE_FRAME, LONG_RUN = 1 << 15, 48

_COPYING_MODES = ("edge", "wrap", "reflect", "symmetric")


def _detached(piece: Any) -> Any:
    """Return a piece to assign. A pending one would go on to read its target, and be stored at the next write."""
    return piece.astype(piece.dtype) if getattr(piece, "pending", False) else piece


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
        result[(slice(None),) * axis + (slice(start, stop),)] = _detached(piece)
    return result


def _as_pieces(arrays: Any) -> Any:
    """Return any sequence as a list, which is where the fallback looks for tensors. An array stays as it is."""
    return arrays if isinstance(arrays, (list, tuple)) or _is_numeric(arrays) else list(arrays)


def _are_arrays(pieces: Any) -> bool:
    return isinstance(pieces, (list, tuple)) and all(map(_is_numeric, pieces))


def _are_large(pieces: Sequence[Any]) -> bool:
    """Say whether the pieces are worth a pass each."""
    return sum(piece.nbytes for piece in pieces) > SMALL_PIECE_BYTES * len(pieces)


def concatenate(
    arrays: Any, /, axis: int | None = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Tensor:
    """Join tensors along an axis that they have. With `axis=None` they are flattened first."""
    if out is dtype is None and type(axis) is int and (small := join_small(arrays, axis)) is not None:
        return small
    pieces = _as_pieces(arrays)
    if out is not None or not _are_arrays(pieces) or not _are_large(pieces):
        return call_numpy(np.concatenate, pieces, axis, out, dtype=dtype, casting=casting)
    if axis is None:
        return _join([piece.reshape(-1) for piece in pieces], 0, dtype, casting)
    return _join(pieces, axis, dtype, casting)


concat = concatenate


def stack(arrays: Any, /, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind") -> Tensor:
    """Join tensors of one shape along a new axis."""
    if out is dtype is None and type(axis) is int and axis >= 0 and (small := join_small(arrays, axis)) is not None:
        shape = arrays[0].shape
        if all([piece.shape == shape for piece in arrays]):
            return small.reshape((*shape[:axis], len(arrays), *shape[axis:]))
    pieces = _as_pieces(arrays)
    plain = _are_arrays(pieces)
    if plain and len(shapes := {piece.shape for piece in pieces}) > 1:
        raise ValueError(f"stack: all tensors must have the same shape, not {sorted(shapes)}")
    if out is not None or not plain or not _are_large(pieces):
        return call_numpy(np.stack, pieces, axis, out, dtype=dtype, casting=casting)
    axis = normalize_axis_index(axis, pieces[0].ndim + 1)
    return _join([piece[(slice(None),) * axis + (None,)] for piece in pieces], axis, dtype, casting)


class Copies(NamedTuple):
    """A tensor in which axes, or the elements along them, come several times over: a copy of a broadcast view."""

    view_shape: Shape
    view_strides: Shape
    shape: Shape

    @staticmethod
    def plan(shape: Shape, strides: Shape, counts: Shape, whole: bool) -> Copies:
        """There is a count for each axis. With `whole` it repeats the axis, and otherwise each element."""
        axes = []
        for extent, stride, count in zip(shape, strides, counts, strict=True):
            axes += [(count, 0), (extent, stride)] if whole else [(extent, stride), (count, 0)]
        axes = [axis for axis in axes if axis[0] != 1]
        return Copies(tuple(n for n, _ in axes), tuple(step for _, step in axes), tuple(map(mul, shape, counts)))

    def of(self, x: Tensor) -> Tensor:
        return strided_view(x, self.view_shape, self.view_strides, 0).copy().reshape(self.shape)


@remembered
def _tiling(shape: Shape, strides: Shape, reps: Any) -> Copies:
    counts = tuple(map(index, reps if np.iterable(reps) else [reps]))
    if min(counts, default=0) < 0:
        raise ValueError(f"tile: reps cannot be negative, as in {counts}")
    new = len(counts) - len(shape)
    return Copies.plan((1,) * new + shape, (0,) * new + strides, (1,) * -new + counts, whole=True)


def tile(x: Any, /, reps: int | Sequence[int]) -> Tensor:
    """Return `x` laid side by side with itself, `reps` times along each of the last axes."""
    x = asarray(x)
    plan = _tiling(x.shape, x.strides, reps)
    return x.astype(x.dtype) if plan.shape == x.shape else plan.of(x)


@remembered
def _repetition(shape: Shape, strides: Shape, repeats: int, axis: int | None) -> Copies:
    if repeats < 0:
        raise ValueError(f"repeat: repeats cannot be negative, as {repeats} is")
    counts = [1] * len(shape)
    counts[-1 if axis is None else normalize_axis_index(axis, len(shape))] = int(repeats)
    plan = Copies.plan(shape, strides, tuple(counts), whole=False)
    return plan._replace(shape=(math.prod(plan.shape),)) if axis is None else plan


def repeat(x: Any, /, repeats: Any, axis: int | None = None) -> Tensor:
    """Return each element `repeats` times over along an axis. With `axis=None`, `x` is flattened first."""
    x = asarray(x)
    if isinstance(repeats, (int, np.integer)) and x.ndim:
        return _repetition(x.shape, x.strides, repeats, axis).of(x)
    return call_numpy(np.repeat, x, repeats, axis)


@remembered
def _moves(shape: Shape, shift: Any, axis: Any) -> list[tuple[Index, Index]]:
    """Return where each box of a rolled tensor goes, and where it comes from."""
    pairs = np.broadcast(np.asarray(shift), normalize_axis_tuple(axis, len(shape), allow_duplicate=True))
    if pairs.ndim > 1:
        raise ValueError(f"roll: shift and axis must be scalars or sequences, not {shift} and {axis}")
    totals = [0] * len(shape)
    for amount, at in pairs:
        totals[at] += int(amount)
    moves: list[tuple[Index, Index]] = [((...,), (...,))]
    for total, extent in zip(totals, shape, strict=True):
        by = total % (extent or 1)
        parts = [(slice(by, None), slice(-by)), (slice(by), slice(-by, None))] if by else [(slice(None), slice(None))]
        moves = [((*target, to), (*source, of)) for target, source in moves for to, of in parts]
    return moves


def roll(x: Any, /, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Tensor:
    """Return the elements moved along axes; those that pass the end come in at the start."""
    x = asarray(x)
    if axis is None:
        return roll(x.reshape(-1), shift, 0).reshape(x.shape)
    result = empty_like(x)
    for target, source in _moves(x.shape, shift, axis):
        result[target] = x[source]
    return result


class Frame:
    """A border around tensors of one shape."""

    def __init__(self, shape: Shape, widths: Widths) -> None:
        self.widths = widths
        self.shape = tuple(before + extent + after for extent, (before, after) in zip(shape, widths, strict=True))
        interior = [slice(before, before + extent) for extent, (before, _) in zip(shape, widths, strict=True)]
        self.interior: Index = (*interior, ...)
        axes = [axis for axis, width in enumerate(widths) if any(width)]
        self._borders: list[Index] = [(...,)] if axes else []
        if axes and math.prod(shape[axes[-1] :]) >= LONG_RUN and math.prod(shape) >= LARGE_FRAME:
            sides = [(axis, side) for axis in axes for side in np.s_[: interior[axis].start, interior[axis].stop :]]
            self._borders = [(*interior[:axis], side) for axis, side in sides]

    def around(self, x: Tensor, value: Any, order: str = "C") -> Tensor:
        """Return `x` within a border of `value`; or, if that is None, of unspecified contents."""
        result = empty(self.shape, x.dtype, order)
        for border in () if value is None else self._borders:
            result[border] = value
        result[self.interior] = _detached(x)
        return result


@remembered
def _frame(shape: Shape, pad_width: Any) -> Frame:
    given = np.asarray(pad_width)
    if given.dtype.kind not in "iu":
        raise TypeError(f"pad: pad_width must hold integers, not {pad_width!r}")
    if given.size and given.min() < 0:
        raise ValueError(f"pad: pad_width cannot be negative, as in {pad_width}")
    return Frame(shape, np.broadcast_to(given, (len(shape), 2)).tolist())


def _source_positions(mode: str, positions: Any, extent: int) -> Any:
    """Return the element that each position outside an axis takes."""
    if mode == "edge" or extent == 1:
        return positions.clip(0, extent - 1)
    if mode == "wrap":
        return positions % extent
    mirror = 2 * extent - (2 if mode == "reflect" else 1)
    positions = positions % (mirror + (mode == "symmetric"))
    return np.minimum(positions, mirror - positions)


def _copy_borders(array: Any, frame: Frame, mode: str) -> None:
    """Fill each axis's border from what is within it, the borders of the axes before it included."""
    for axis, (before, after) in enumerate(frame.widths):
        if before or after:
            extent = array.shape[axis] - before - after
            outside = np.concatenate([np.arange(-before, 0), np.arange(extent, extent + after)])
            lines = array[(slice(None),) * (axis + 1) + frame.interior[axis + 1 :]].swapaxes(0, axis)
            lines[outside + before] = lines[_source_positions(mode, outside, extent) + before]


def pad(x: Any, /, pad_width: Any, mode: Any = "constant", **options: Any) -> Tensor:
    """Return `x` with a border. The modes and their options are those of `np.pad`."""
    x = asarray(x)
    value = options.get("constant_values", 0)
    constant = mode == "constant" and len(options) == ("constant_values" in options) and isinstance(value, (int, float))
    if type(pad_width) is dict or not (constant or (mode in _COPYING_MODES and not options and x.size)):
        return call_numpy(np.pad, x, pad_width, mode, **options)
    frame, strides = _frame(x.shape, pad_width), x.strides
    order = "F" if len(strides) > 1 and strides[0] <= strides[-1] and _is_fortran(x) else "C"
    if constant:
        return frame.around(x, np.array(value)[()] if value else value, order)  # NumPy assigns it as its own scalar
    result = frame.around(x, None, order)
    _copy_borders(result.numpy(writable=True), frame, mode)
    return result


def _is_fortran(x: Tensor) -> bool:
    return bool(x.flags.f_contiguous and not x.flags.c_contiguous)


add_method("repeat", repeat)
OVERRIDES.update({getattr(np, name): globals()[name] for name in __all__})
