"""Pooling over windows of pixels or of channels, and its gradient.

Every reducer is separable, so a window of k by k costs 2 k operations: one fold down the rows, and one along them.
"""

import itertools
import math
from collections.abc import Callable
from functools import cached_property, partial, reduce
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from mshadowpy._ops.table import identity
from mshadowpy._tensor.caching import device_for, remembered
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import zeros
from mshadowpy._tensor.joins import Mosaic
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import broadcast_to, strided_view
from mshadowpy.elementwise import add, maximum, minimum, where
from mshadowpy.joining import concatenate, frame
from mshadowpy.nn.precision import DType, converted, dtypes_for, gradient_dtypes
from mshadowpy.nn.windows import Index, Pair, Slide, Windows, at_least, check_rank, pair, slides

type Reducer = Literal["max", "min", "sum", "mean"]

_FOLDS = {"max": maximum, "min": minimum, "sum": add, "mean": add}
# Chosen with `python -m bench.features`.
MAX_SLICES = 8  # a longer window is a view and a reduction
CACHED_SIZE = 1 << 17  # elements; up to here, storing the first fold costs less than repeating it
LONG_RUN = 32  # elements after an axis, from which its windows are worth writing a few at a time


class _Pooling(Windows):
    """One reducer and its windows, for tensors of one layout."""

    def __init__(self, name: str, x: Tensor, reducer: str, slides: list[Slide]) -> None:
        if reducer not in _FOLDS:
            raise ValueError(f"{name}: reducer must be 'max', 'min', 'sum' or 'mean', not {reducer!r}")
        for slide in slides:
            last = (slide.windows - 1) * slide.stride - slide.before
            if slide.windows and (slide.before >= slide.kernel or last >= slide.size or not slide.size):
                raise ValueError(
                    f"{name}: of {slide.windows} windows of {slide.kernel}, with stride {slide.stride} and pad "
                    f"{slide.before}, some lie wholly outside an axis of size {slide.size}"
                )
        super().__init__(slides, device_for(x))
        shape, leading = x.shape, x.ndim - len(slides)
        self.name, self.reducer, self.shape, self.leading = name, reducer, shape, leading
        self.pooled_shape = shape[:leading] + self.counts
        self.selects = reducer in ("max", "min")
        self.working, self.dtype = (x.dtype, x.dtype) if self.selects else dtypes_for(reducer, x.dtype)
        # Windows that lie side by side and fill the tensor become axes of their own, over which a gradient broadcasts.
        self.are_blocks = all(map(_is_blocks, slides))
        self.steps = self._plan_steps(x)
        self.unpool_blocks = templated(3)(self._unpool_blocks)
        self.shares, self.frame = templated(1)(self._shares), remembered(1)(self._frame)
        self.phase_sums = templated(3)(self._phase_sums)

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
        return [constant, *(self.constant(n.astype(np.int32)) for n in varying)]

    def averaged(self, totals: Tensor) -> Tensor:
        count, *varying = self._inside
        for factor in varying:
            count = count * factor.astype(totals.dtype)
        return totals / count

    def _plan_steps(self, x: Tensor) -> list[Callable[[Tensor], Tensor]]:
        if self.are_blocks and max(self.counts) == 1:
            axes = tuple(range(self.leading, x.ndim))
            return [templated(1)(lambda x: getattr(x, self.reducer)(axes, keepdims=True))]
        moving = [(axis, slide) for axis, slide in enumerate(self.slides, self.leading) if slide != _each(slide.size)]
        if self.padded and x.size > CACHED_SIZE and self.reducer != "mean" and len(moving) == 1:
            axis, slide = moving[0]
            if slide.kernel <= MAX_SLICES and math.prod(x.shape[axis + 1 :]) >= LONG_RUN:
                return [self._plan_by_parts(axis, slide)]
        steps: list[Callable[[Tensor], Tensor]] = []
        if self.padded:
            widths = [(0, 0)] * self.leading + [(slide.before, slide.after) for slide in self.slides]
            steps.append(frame(x, widths, identity(_FOLDS[self.reducer].__name__, x.dtype)))
        if len(moving) == 2 and moving[1][1].kernel > moving[1][1].stride:
            rows = moving[0][1]
            if x.size * rows.windows <= CACHED_SIZE * rows.size:  # or each tap would fold its rows again
                steps += [templated(1)(partial(self._fold, moving[:1])), Tensor.eval]
                moving = moving[1:]
        return [*steps, templated(1)(lambda x: self._finish(self._fold(moving, x)))]

    def _plan_by_parts(self, axis: int, slide: Slide) -> Callable[[Tensor], Tensor]:
        """Fold each window that an end cuts off by itself, and those between together, so that nothing is padded."""
        parts: list[Any] = []
        for taps, group in itertools.groupby(enumerate(slide.inside().T.tolist()), itemgetter(1)):
            first, *others = (window * slide.stride - slide.before for window, _ in group)
            part = Slide(0, sum(taps), slide.stride, 1, 0, 1 + len(others))
            parts.append(((slice(None),) * axis + (slice(max(first, 0), None),), [(axis, part)]))
        fold = templated(1)(lambda x: tuple(self._fold(moving, x[at]).astype(self.dtype) for at, moving in parts))
        return lambda x: concatenate(fold(x), axis)

    def _fold(self, moving: list[tuple[int, Slide]], x: Tensor) -> Tensor:
        x = converted(x, self.working)
        for axis, slide in moving:
            if slide.kernel <= MAX_SLICES:
                x = reduce(_FOLDS[self.reducer], map(x.__getitem__, _slices(axis, slide)))
            else:
                x = getattr(_window_view(x, axis, slide), self.reducer if self.selects else "sum")(axis + 1)
        return x

    def _finish(self, x: Tensor) -> Tensor:
        if self.reducer == "mean":
            return converted(self.averaged(x), self.dtype)
        only_picks = all(slide.kernel == 1 for slide in self.slides)
        return x.astype(self.dtype) if only_picks else converted(x, self.dtype)  # a copy, never a view

    def pool(self, x: Tensor) -> Tensor:
        for step in self.steps:
            x = step(x)
        return x

    def _gradient_dtypes(self, dtype: DType) -> tuple[DType, DType]:
        return dtypes_for("mean", dtype) if self.reducer == "mean" else gradient_dtypes(dtype)

    def _shares(self, grad: Tensor) -> Tensor:
        """Return what each window passes to an element."""
        return self.averaged(converted(grad, dtypes_for("mean", grad.dtype)[0])) if self.reducer == "mean" else grad

    def _term(self, x: Tensor, pooled: Tensor, shares: Tensor, elements: Index, windows: Index) -> Tensor:
        return where(x[elements] == pooled[windows], shares[windows], 0) if self.selects else shares[windows]

    def _unpool_blocks(self, x: Tensor, pooled: Tensor, grad: Tensor) -> Tensor:
        leading = self.shape[: self.leading]
        blocks = (*leading, *(n for slide in self.slides for n in (slide.windows, slide.kernel)))
        singles = (*leading, *(n for slide in self.slides for n in (slide.windows, 1)))
        shares = self._shares(grad).reshape(singles)
        if self.selects:
            total = self._term(x.reshape(blocks), pooled.reshape(singles), shares, (), ())
        else:
            total = broadcast_to(shares, blocks).copy()
        return converted(total.reshape(self.shape), self._gradient_dtypes(grad.dtype)[1])

    @cached_property
    def _margins(self) -> list[tuple[int, int]]:
        """How many more windows each axis would need, before and after, for every shift to stay among them."""
        margins = []
        for slide in self.slides:
            shifts = [shift for phase in range(min(slide.stride, slide.size)) for shift in slide.shifts(phase)]
            ends = [shift.first + len(shift.reached) for shift in shifts]
            margins.append((-min([0, *(shift.first for shift in shifts)]), max([slide.windows, *ends]) - slide.windows))
        return margins

    def _frame(self, by_window: Tensor) -> Mosaic:
        return frame(by_window, [(0, 0)] * self.leading + self._margins, 0)

    def _phase_sums(self, x: Tensor, pooled: Tensor, shares: Tensor, dtype: DType) -> tuple[Tensor, ...]:
        """Add up each phase in one expression. The windows have their margins, whose shares are zero."""
        working, dtype = self._gradient_dtypes(dtype)
        sums = []
        for elements, shape, taps in self.phases:
            total = zeros(self.shape[: self.leading] + shape, working, device=self.device)
            for shifts in taps:
                starts = [shift.first + before for shift, (before, _) in zip(shifts, self._margins, strict=True)]
                windows = (..., *(slice(start, start + n) for start, n in zip(starts, shape, strict=True)))
                total = total + self._term(x, pooled, shares, elements, windows)
            sums.append(total.astype(dtype, "C", copy=False))
        return tuple(sums)

    def unpool(self, x: Tensor, pooled: Tensor, grad: Tensor) -> Tensor:
        if pooled.shape != self.pooled_shape or grad.shape != self.pooled_shape:
            raise ValueError(
                f"{self.name}: pooling {self.shape} gives {self.pooled_shape}, "
                f"but pooled has shape {pooled.shape} and grad {grad.shape}"
            )
        if self.are_blocks:
            return self.unpool_blocks(x, pooled, grad)
        shares = self.shares(grad) if self.reducer == "mean" else grad
        if not self.by_phases:
            working, dtype = self._gradient_dtypes(grad.dtype)
            total = self.spread(self.shape, working, lambda _, at, of: self._term(x, pooled, shares, at, of))
            return converted(total, dtype)
        shares, pooled = self.frame(shares)(shares), self.frame(pooled)(pooled) if self.selects else pooled
        return self.woven(self.phase_sums(x, pooled, shares, grad.dtype))


def _each(size: int) -> Slide:
    """Return the windows that leave an axis as it is."""
    return Slide(size, 1, 1, 1, 0, size)


def _is_blocks(slide: Slide) -> bool:
    adjacent = slide.windows == 1 or slide.kernel == slide.stride
    return adjacent and slide.kernel * slide.windows == slide.size and not slide.before


def _slices(axis: int, slide: Slide) -> list[tuple[slice, ...]]:
    """Return the index of each tap in the padded tensor."""
    length = (slide.windows - 1) * slide.stride + 1
    return [(slice(None),) * axis + (slice(tap, tap + length, slide.stride),) for tap in range(slide.kernel)]


def _window_view(x: Tensor, axis: int, slide: Slide) -> Tensor:
    shape, strides = list(x.shape), list(x.strides)
    shape[axis : axis + 1] = slide.windows, slide.kernel
    strides.insert(axis, strides[axis] * slide.stride)
    return strided_view(x, shape, strides, 0)


@remembered(1)
def _over_pixels(x: Tensor, name: str, reducer: str, kernel: Any, stride: Any, pad: Any, counts: Any) -> _Pooling:
    shape = x.shape
    check_rank(name, shape, "H, W")
    kernel, stride, pad = pair(name, "kernel", kernel, 1), pair(name, "stride", stride, 1), pair(name, "pad", pad, 0)
    found = slides(name, shape[-2:], kernel, stride, pad, (1, 1))
    if counts is not None:
        found = [slide._replace(windows=n) for slide, n in zip(found, pair(name, "out_shape", counts, 1), strict=True)]
    return _Pooling(name, x, reducer, found)


@remembered(1)
def _over_channels(x: Tensor, name: str, reducer: str, size: Any, stride: Any, pad: Any) -> _Pooling:
    shape = x.shape
    check_rank(name, shape, "C, H, W")
    size, stride = at_least(name, "size", size, 1), at_least(name, "stride", stride, 1)
    if pad is None and size % 2 == 0:
        raise ValueError(f"{name}: a window of even size {size} has no centre, so it needs pad=")
    pad = size // 2 if pad is None else at_least(name, "pad", pad, 0)
    found = slides(name, shape[-3:-2], (size,), (stride,), (pad,), (1,))
    return _Pooling(name, x, reducer, found + [_each(extent) for extent in shape[-2:]])


def pool(x: Any, reducer: Reducer, kernel: Pair, stride: Pair, pad: Pair = 0, out_shape: Pair | None = None) -> Tensor:
    """Reduce each window of the last two axes. What lies outside the image is ignored, and not counted in a mean.

    `out_shape` gives the number of windows. It may be more than fit, if each has a pixel in the image.
    """
    x = asarray(x)
    return _over_pixels(x, "pool", reducer, kernel, stride, pad, out_shape).pool(x)


def unpool(x: Any, pooled: Any, grad: Any, reducer: Reducer, kernel: Pair, stride: Pair, pad: Pair = 0) -> Tensor:
    """Return the gradient at `x`, given `pooled = pool(x, ...)` and the gradient there.

    Every pixel that ties for a window's extreme gets the whole of that window's gradient.
    """
    x, pooled, grad = asarray(x), asarray(pooled), asarray(grad)
    if pooled.ndim < 2:
        check_rank("unpool", pooled.shape, "H, W")
    return _over_pixels(x, "unpool", reducer, kernel, stride, pad, pooled.shape[-2:]).unpool(x, pooled, grad)


def channel_pool(x: Any, reducer: Reducer, size: int, stride: int = 1, pad: int | None = None) -> Tensor:
    """Reduce each window of `size` channels. By default the windows are centred, one on each channel."""
    x = asarray(x)
    return _over_channels(x, "channel_pool", reducer, size, stride, pad).pool(x)


def channel_unpool(
    x: Any, pooled: Any, grad: Any, reducer: Reducer, size: int, stride: int = 1, pad: int | None = None
) -> Tensor:
    """As `unpool`, for `channel_pool`."""
    x = asarray(x)
    plan = _over_channels(x, "channel_unpool", reducer, size, stride, pad)
    return plan.unpool(x, asarray(pooled), asarray(grad))
