"""Pooling over windows of pixels or of channels, and its gradient.

Every reducer is separable, so a window of k by k costs 2 k operations: one fold down the rows, and one along them.
"""

from __future__ import annotations

from functools import cached_property, reduce
from typing import Any, Literal, TypeAlias

import numpy as np

from mshadowpy._caching import remembered
from mshadowpy._ops.table import identity
from mshadowpy._tensor.convert import adopt, asarray
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import broadcast_to, strided_view
from mshadowpy.elementwise import add, maximum, minimum, where
from mshadowpy.joining import Frame
from mshadowpy.nn.precision import converted, dtypes_for, gradient_dtypes
from mshadowpy.nn.windows import Pair, Shape, Slide, Windows, at_least, check_rank, pair, slides

Reducer: TypeAlias = Literal["max", "min", "sum", "mean"]

_FOLDS = {"max": maximum, "min": minimum, "sum": add, "mean": add}
# Chosen with `python -m bench.features`.
MAX_SLICES = 8  # a longer window is a view and a reduction
CACHED_SIZE = 1 << 17  # elements; up to here, storing the first fold costs less than repeating it


class _Pooling(Windows):
    """One reducer and its windows, for tensors of one shape."""

    def __init__(self, name: str, shape: Shape, reducer: str, slides: list[Slide]) -> None:
        if reducer not in _FOLDS:
            raise ValueError(f"{name}: reducer must be 'max', 'min', 'sum' or 'mean', not {reducer!r}")
        for slide in slides:
            last = (slide.windows - 1) * slide.stride - slide.before
            if slide.windows and (slide.before >= slide.kernel or last >= slide.size or not slide.size):
                raise ValueError(
                    f"{name}: of {slide.windows} windows of {slide.kernel}, with stride {slide.stride} and pad "
                    f"{slide.before}, some lie wholly outside an axis of size {slide.size}"
                )
        super().__init__(slides)
        leading = len(shape) - len(slides)
        self.name, self.reducer, self.shape = name, reducer, shape
        self.pooled_shape = shape[:leading] + self.counts
        self.selects = reducer in ("max", "min")
        self.frame = Frame(shape, [(0, 0)] * leading + [(slide.before, slide.after) for slide in slides])
        # Windows that lie side by side and fill the tensor become axes of their own, over which a gradient broadcasts.
        self.are_blocks = all(map(_is_blocks, slides))
        self.block_shape = (*shape[:leading], *(n for slide in slides for n in (slide.windows, slide.kernel)))
        self.single_shape = (*shape[:leading], *(n for slide in slides for n in (slide.windows, 1)))
        self.is_global = self.are_blocks and max(self.counts) == 1
        moving = [(axis, slide) for axis, slide in enumerate(slides, leading) if slide != _each(slide.size)]
        self.folds = [(axis, slide, _slices(axis, slide)) for axis, slide in moving]
        self.only_picks = all(slide.kernel == 1 for slide in slides)

    @cached_property
    def _inside(self) -> list[Any]:
        """Factors of the number of elements in each window: one for each axis, which is a number if it is the same."""
        counts = []
        for slide in self.slides:
            starts = np.arange(slide.windows) * slide.stride - slide.before
            counts.append(np.minimum(starts + slide.kernel, slide.size) - np.maximum(starts, 0))
        varying = [
            np.expand_dims(n, tuple(range(1, len(counts) - at))) for at, n in enumerate(counts) if (n != n[:1]).any()
        ]
        constant = int(np.prod([n.max(initial=1) for n in counts if (n == n[:1]).all()]))
        return [constant, *(adopt(n.astype(np.int32)) for n in varying)]

    def averaged(self, totals: Tensor) -> Tensor:
        count, *varying = self._inside
        for factor in varying:
            count = count * factor.astype(totals.dtype)
        return totals / count

    def pool(self, x: Tensor) -> Tensor:
        if self.is_global:
            return getattr(x, self.reducer)(tuple(range(-len(self.slides), 0)), keepdims=True)
        fold = _FOLDS[self.reducer]
        working, dtype = (x.dtype, x.dtype) if self.selects else dtypes_for(self.reducer, x.dtype)
        if self.padded:
            x = self.frame.around(x, identity(fold.__name__, x.dtype))
        x = converted(x, working)
        for axis, slide, slices in self.folds:
            if slide.kernel > slide.stride and x.size <= CACHED_SIZE and axis != self.folds[0][0]:
                x.eval()  # or each tap would fold its rows again
            if slices:
                x = reduce(fold, map(x.__getitem__, slices))
            else:
                x = getattr(_window_view(x, axis, slide), self.reducer if self.selects else "sum")(axis + 1)
        if self.reducer == "mean":
            return converted(self.averaged(x), dtype)
        return x.astype(dtype) if self.only_picks else converted(x, dtype)  # a copy, never a view

    def unpool(self, x: Tensor, pooled: Tensor, grad: Tensor) -> Tensor:
        if pooled.shape != self.pooled_shape or grad.shape != self.pooled_shape:
            raise ValueError(
                f"{self.name}: pooling {self.shape} gives {self.pooled_shape}, "
                f"but pooled has shape {pooled.shape} and grad {grad.shape}"
            )
        working, dtype = dtypes_for("mean", grad.dtype) if self.reducer == "mean" else gradient_dtypes(grad.dtype)
        if self.reducer == "mean":
            grad = self.averaged(converted(grad, working))
        if self.are_blocks:
            grad = grad.reshape(self.single_shape)
            if self.selects:
                total = where(x.reshape(self.block_shape) == pooled.reshape(self.single_shape), grad, 0)
            else:
                total = broadcast_to(grad, self.block_shape).copy()
            total = total.reshape(self.shape)
        elif self.selects:
            total = self.spread(self.shape, working, lambda _, at, of: where(x[at] == pooled[of], grad[of], 0))
        else:
            total = self.spread(self.shape, working, lambda _, at, of: grad[of])
        return converted(total, dtype)


def _each(size: int) -> Slide:
    """Return the windows that leave an axis as it is."""
    return Slide(size, 1, 1, 1, 0, size)


def _is_blocks(slide: Slide) -> bool:
    adjacent = slide.windows == 1 or slide.kernel == slide.stride
    return adjacent and slide.kernel * slide.windows == slide.size and not slide.before


def _slices(axis: int, slide: Slide) -> list[tuple[slice, ...]]:
    """Return the index of each tap in the padded tensor, or none if there are too many."""
    length = (slide.windows - 1) * slide.stride + 1
    taps = range(slide.kernel if slide.kernel <= MAX_SLICES else 0)
    return [(slice(None),) * axis + (slice(tap, tap + length, slide.stride),) for tap in taps]


def _window_view(x: Tensor, axis: int, slide: Slide) -> Tensor:
    shape, strides = list(x.shape), list(x.strides)
    shape[axis : axis + 1] = slide.windows, slide.kernel
    strides.insert(axis, strides[axis] * slide.stride)
    return strided_view(x, shape, strides, 0)


@remembered
def _over_pixels(name: str, shape: Shape, reducer: str, kernel: Any, stride: Any, pad: Any, counts: Any) -> _Pooling:
    check_rank(name, shape, "H, W")
    kernel, stride, pad = pair(name, "kernel", kernel, 1), pair(name, "stride", stride, 1), pair(name, "pad", pad, 0)
    found = slides(name, shape[-2:], kernel, stride, pad, (1, 1))
    if counts is not None:
        found = [slide._replace(windows=n) for slide, n in zip(found, pair(name, "out_shape", counts, 1), strict=True)]
    return _Pooling(name, shape, reducer, found)


@remembered
def _over_channels(name: str, shape: Shape, reducer: str, size: Any, stride: Any, pad: Any) -> _Pooling:
    check_rank(name, shape, "C, H, W")
    size, stride = at_least(name, "size", size, 1), at_least(name, "stride", stride, 1)
    if pad is None and size % 2 == 0:
        raise ValueError(f"{name}: a window of even size {size} has no centre, so it needs pad=")
    pad = size // 2 if pad is None else at_least(name, "pad", pad, 0)
    found = slides(name, shape[-3:-2], (size,), (stride,), (pad,), (1,))
    return _Pooling(name, shape, reducer, found + [_each(extent) for extent in shape[-2:]])


def pool(x: Any, reducer: Reducer, kernel: Pair, stride: Pair, pad: Pair = 0, out_shape: Pair | None = None) -> Tensor:
    """Reduce each window of the last two axes. What lies outside the image is ignored, and not counted in a mean.

    `out_shape` gives the number of windows. It may be more than fit, if each has a pixel in the image.
    """
    x = asarray(x)
    return _over_pixels("pool", x.shape, reducer, kernel, stride, pad, out_shape).pool(x)


def unpool(x: Any, pooled: Any, grad: Any, reducer: Reducer, kernel: Pair, stride: Pair, pad: Pair = 0) -> Tensor:
    """Return the gradient at `x`, given `pooled = pool(x, ...)` and the gradient there.

    Every pixel that ties for a window's extreme gets the whole of that window's gradient.
    """
    x, pooled, grad = asarray(x), asarray(pooled), asarray(grad)
    check_rank("unpool", pooled.shape, "H, W")
    return _over_pixels("unpool", x.shape, reducer, kernel, stride, pad, pooled.shape[-2:]).unpool(x, pooled, grad)


def channel_pool(x: Any, reducer: Reducer, size: int, stride: int = 1, pad: int | None = None) -> Tensor:
    """Reduce each window of `size` channels. By default the windows are centred, one on each channel."""
    x = asarray(x)
    return _over_channels("channel_pool", x.shape, reducer, size, stride, pad).pool(x)


def channel_unpool(
    x: Any, pooled: Any, grad: Any, reducer: Reducer, size: int, stride: int = 1, pad: int | None = None
) -> Tensor:
    """As `unpool`, for `channel_pool`."""
    x = asarray(x)
    plan = _over_channels("channel_unpool", x.shape, reducer, size, stride, pad)
    return plan.unpool(x, asarray(pooled), asarray(grad))
