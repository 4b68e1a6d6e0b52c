"""Tensors made of pieces of others.

`tile` and `repeat` are copies of broadcast views, and a large `roll` is a gather, so they are lazy. The rest put each
piece in its place in one result.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import add, index, mul
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from mshadowpy._delegation import DECLINED, Declined, partly_overrides
from mshadowpy._storage.device import CPU
from mshadowpy._tensor import joins
from mshadowpy._tensor.caching import device_for, remembered
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import empty, empty_like, positions
from mshadowpy._tensor.elementwise import where
from mshadowpy._tensor.fallback import call_numpy
from mshadowpy._tensor.gather import displaced, take
from mshadowpy._tensor.joins import Mosaic
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor, add_method
from mshadowpy._tensor.views import strided_view

__all__ = [
    "column_stack", "concat", "concatenate", "dstack", "hstack", "pad", "repeat", "roll", "stack", "tile", "vstack",
]  # fmt: skip

type Shape = tuple[int, ...]
type Widths = Sequence[Sequence[int]]  # before and after, for each axis
type Run = tuple[slice, slice]  # along one axis: where it goes, and where it comes from

MAX_PIECES = 4096  # of a padded tensor; NumPy does better on borders that are many times as wide as their axes
# A smaller roll, or one of short rows or of narrow elements, is copied in less time than a pass takes to gather it.
MIN_LAZY_ROLL_BYTES, MIN_ROLLED_ROW = 1 << 17, 32

_COPYING_MODES = ("edge", "wrap", "reflect", "symmetric")
_WHOLE = slice(None)


def _joined(ours: Any, numpys: Any, arrays: Any, axis: Any, out: Any, dtype: Any, casting: Any) -> Tensor:
    """Join what the usual call does not: any other sequence, into `out`, or by NumPy."""
    is_array = type(arrays) is np.ndarray or (isinstance(arrays, Tensor) and device_for(arrays) == CPU)
    pieces = arrays if is_array else list(arrays)  # a list is where the fallback looks for tensors
    if out is None and (joined := ours(pieces, axis, dtype, casting)) is not None:
        return joined
    on_device = isinstance(out, Tensor) and device_for(out) != CPU and dtype is None
    if not on_device or (joined := ours(pieces, axis, out.dtype, casting)) is None:
        return call_numpy(numpys, pieces, axis, out, dtype=dtype, casting=casting)
    if joined.shape != out.shape:
        raise ValueError(f"{numpys.__name__}: out has shape {out.shape}, and the result {joined.shape}")
    out[...] = joined
    return out


def concatenate(
    arrays: Any, /, axis: int | None = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Tensor:
    """Join tensors along an axis that they have. With `axis=None` they are flattened first."""
    joined = joins.concatenate(arrays, axis, dtype, casting) if out is None else None
    return _joined(joins.concatenate, np.concatenate, arrays, axis, out, dtype, casting) if joined is None else joined


concat = concatenate


def stack(arrays: Any, /, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind") -> Tensor:
    """Join tensors of one shape along a new axis."""
    joined = joins.stack(arrays, axis, dtype, casting) if out is None else None
    return _joined(joins.stack, np.stack, arrays, axis, out, dtype, casting) if joined is None else joined


def _have_axes(arrays: Any) -> bool:
    """Say whether this is a list or a tuple of tensors and plain ndarrays, with no scalar among them."""
    if type(arrays) not in (list, tuple):
        return False
    for x in arrays:
        if not (isinstance(x, Tensor) or type(x) is np.ndarray) or not x.ndim:
            return False
    return len(arrays) > 0


@partly_overrides(np.hstack)
def hstack(arrays: Any, /, *, dtype: Any = None, casting: Any = "same_kind") -> Tensor | Declined:
    """Join vectors end to end, and other tensors along their second axis."""
    if not _have_axes(arrays):
        return DECLINED
    return concatenate(arrays, int(arrays[0].ndim > 1), dtype=dtype, casting=casting)


@partly_overrides(np.vstack)
def vstack(arrays: Any, /, *, dtype: Any = None, casting: Any = "same_kind") -> Tensor | Declined:
    """Join tensors along their first axis, with each vector as a row."""
    if not _have_axes(arrays):
        return DECLINED
    return concatenate([x if x.ndim > 1 else x[None] for x in arrays], dtype=dtype, casting=casting)


@partly_overrides(np.column_stack)
def column_stack(arrays: Any, /) -> Tensor | Declined:
    """Join tensors along their second axis, with each vector as a column."""
    return concatenate([x if x.ndim > 1 else x[:, None] for x in arrays], 1) if _have_axes(arrays) else DECLINED


@partly_overrides(np.dstack)
def dstack(arrays: Any, /) -> Tensor | Declined:
    """Join tensors along their third axis, with each matrix as a plane."""
    if not _have_axes(arrays):
        return DECLINED
    return concatenate([x if x.ndim > 2 else x[..., None] if x.ndim == 2 else x[None, :, None] for x in arrays], 2)


def copies(x: Tensor, counts: Shape, whole: bool) -> Tensor:
    """There is a count for each axis. With `whole` it repeats the axis, and otherwise each element."""
    axes = []
    for extent, stride, count in zip(x.shape, x.strides, counts, strict=True):
        axes += [(count, 0), (extent, stride)] if whole else [(extent, stride), (count, 0)]
    axes = [axis for axis in axes if axis[0] != 1]
    view = strided_view(x, [extent for extent, _ in axes], [stride for _, stride in axes], 0)
    return view.copy().reshape(tuple(map(mul, x.shape, counts, strict=True)))


@templated(1)
def _tiled(x: Tensor, reps: Any) -> Tensor:
    counts = tuple(map(index, reps if np.iterable(reps) else [reps]))
    if min(counts, default=0) < 0:
        raise ValueError(f"tile: reps cannot be negative, as in {counts}")
    new = len(counts) - x.ndim
    if new <= 0 and math.prod(counts) == 1:
        return x.astype(x.dtype)
    return copies(x[(None,) * new + (...,)], (1,) * -new + counts, whole=True)


def tile(x: Any, /, reps: int | Sequence[int]) -> Tensor:
    """Return `x` laid side by side with itself, `reps` times along each of the last axes."""
    return _tiled(asarray(x), reps)


@templated(1)
def _repeated(x: Tensor, repeats: Any, axis: int | None) -> Tensor:
    if repeats < 0:
        raise ValueError(f"repeat: repeats cannot be negative, as {repeats} is")
    x = x if x.ndim else x[None]
    counts = [1] * x.ndim
    counts[-1 if axis is None else normalize_axis_index(axis, x.ndim)] = int(repeats)
    result = copies(x, tuple(counts), whole=False)
    return result.reshape(-1) if axis is None else result


def repeat(x: Any, /, repeats: Any, axis: int | None = None) -> Tensor:
    """Return each element `repeats` times over along an axis. With `axis=None`, `x` is flattened first."""
    x = asarray(x)
    if type(repeats) is int or isinstance(repeats, np.integer):
        return _repeated(x, repeats, axis)
    if device_for(x) == CPU:
        return call_numpy(np.repeat, x, repeats, axis)
    length = x.size if axis is None else x.shape[normalize_axis_index(axis, x.ndim)]
    return take(x, np.repeat(np.arange(length), np.asarray(repeats)), axis, mode="clip")  # which needs no check


def _moved(result: Tensor, x: Tensor, runs: Sequence[Sequence[Run]]) -> Mosaic:
    """Return the mosaic that has a piece for each choice of one run on every axis."""
    boxes = [tuple(zip(*choice, (..., ...), strict=True)) for choice in itertools.product(*runs)]
    return Mosaic(result, [x], [(result[target], x[source]) for target, source in boxes])


def _shifts(x: Tensor, shift: Any, axis: Any) -> list[int]:
    """Return how far each axis moves, from 0 to its length less one."""
    pairs = np.broadcast(np.asarray(shift), normalize_axis_tuple(axis, x.ndim, allow_duplicate=True))
    if pairs.ndim > 1:
        raise ValueError(f"roll: shift and axis must be scalars or sequences, not {shift} and {axis}")
    totals = [0] * x.ndim
    for amount, at in pairs:
        totals[at] += int(amount)
    return [total % (extent or 1) for total, extent in zip(totals, x.shape, strict=True)]


def _suits_a_gather(x: Tensor) -> bool:
    if x.nbytes < MIN_LAZY_ROLL_BYTES or x.shape[-1] < MIN_ROLLED_ROW or x.dtype.kind == "c":
        return False
    return x.strides[-1] == x.itemsize in (4, 8) and list(x.strides) == sorted(x.strides, reverse=True)


@templated(1)
def _rolled_later(x: Tensor, shifts: Shape) -> Tensor:
    offsets = []
    for at, (by, extent, stride) in enumerate(zip(shifts, x.shape, x.strides, strict=True)):
        if by:
            places = positions(extent, device_for(x))[(..., *[None] * (x.ndim - 1 - at))]
            offsets.append(where(places < by, (extent - by) * stride, -by * stride))
    return displaced(x, reduce(add, offsets))


@remembered(1)
def _rolling(x: Tensor, shift: Any, axis: Any) -> Callable[[Tensor], Tensor]:
    shifts = _shifts(x, shift, axis)
    if any(shifts) and _suits_a_gather(x):
        return lambda each: _rolled_later(each, tuple(shifts))
    runs = [
        [(slice(by, None), slice(-by)), (slice(by), slice(-by, None))] if by else [(_WHOLE, _WHOLE)] for by in shifts
    ]
    return _moved(empty_like(x, device=device_for(x)), x, runs)


def roll(x: Any, /, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Tensor:
    """Return the elements moved along axes; those that pass the end come in at the start."""
    x = asarray(x)
    if axis is not None:
        return _rolling(x, shift, axis)(x)
    flat = x.reshape(-1)
    return _rolling(flat, shift, 0)(flat).reshape(x.shape)


def _with_room(x: Tensor, widths: Widths, order: str) -> Tensor:
    shape = [before + extent + after for extent, (before, after) in zip(x.shape, widths, strict=True)]
    return empty(shape, x.dtype, order, device=device_for(x))


def frame(x: Tensor, widths: Widths, value: Any, order: str = "C") -> Mosaic:
    """Return what puts a border of `value` around tensors like `x`."""
    result = _with_room(x, widths, order)
    interior = [slice(before, before + extent) for extent, (before, _) in zip(x.shape, widths, strict=True)]
    sides = [(axis, side) for axis, span in enumerate(interior) for side in np.s_[: span.start, span.stop :]]
    borders = [(result[(*interior[:axis], side)], None) for axis, side in sides]
    return Mosaic(result, [x], [(result[(*interior, ...)], x), *borders], value)


def _runs(mode: str, extent: int, before: int, after: int) -> Iterator[Run]:
    """Cut a padded axis into runs that go forwards through the axis, or backwards, or stay on one element."""
    if mode == "edge" or extent == 1:
        runs = (slice(before), slice(1)), (slice(before, before + extent), _WHOLE)
        yield from (*runs, (slice(before + extent, None), slice(-1, None)))
        return
    period = {"wrap": extent, "reflect": 2 * extent - 2, "symmetric": 2 * extent}[mode]
    start, end = 0, before + extent + after
    while start < end:
        at = (start - before) % period
        length = min((extent if at < extent else period) - at, end - start)
        back = period - at - (mode == "symmetric") - extent  # from the end, so that a run can reach the first element
        yield slice(start, start + length), slice(at, at + length) if at < extent else slice(back, back - length, -1)
        start += length


@remembered(1)
def _padding(x: Tensor, pad_width: Any, mode: str, value: Any) -> Mosaic | None:
    given = np.asarray(pad_width)
    if given.dtype.kind not in "iu":
        raise TypeError(f"pad: pad_width must hold integers, not {pad_width!r}")
    if given.size and given.min() < 0:
        raise ValueError(f"pad: pad_width cannot be negative, as in {pad_width}")
    widths = np.broadcast_to(given, (x.ndim, 2)).tolist()
    order = "F" if x.flags.f_contiguous and not x.flags.c_contiguous else "C"
    if mode == "constant":
        return frame(x, widths, np.array(value)[()], order)  # NumPy assigns it as its own scalar
    runs = [
        list(itertools.islice(_runs(mode, extent, *width), MAX_PIECES + 1)) if any(width) else [(_WHOLE, _WHOLE)]
        for extent, width in zip(x.shape, widths, strict=True)
    ]
    return _moved(_with_room(x, widths, order), x, runs) if math.prod(map(len, runs)) <= MAX_PIECES else None


def pad(x: Any, /, pad_width: Any, mode: Any = "constant", **options: Any) -> Tensor:
    """Return `x` with a border. The modes and their options are those of `np.pad`."""
    x, value = asarray(x), 0
    if options:
        value = options.get("constant_values", ())
        value = value.item() if isinstance(value, np.generic) else value
        ours = mode == "constant" and len(options) == 1 and isinstance(value, (int, float))
    else:
        ours = mode == "constant" or (mode in _COPYING_MODES and x.size > 0)
    mosaic = _padding(x, pad_width, mode, value) if ours and type(pad_width) is not dict else None
    return call_numpy(np.pad, x, pad_width, mode, **options) if mosaic is None else mosaic(x)


add_method("repeat", repeat)
OVERRIDES.update({getattr(np, ours.__name__): ours for ours in (concatenate, pad, repeat, roll, stack, tile)})
