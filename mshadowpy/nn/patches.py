"""Patches of an image as columns, which make a convolution a matrix product; and the adjoint, which adds them back.

Padding is never stored. A view runs on past the end of a row into the next, and a mask drops what it finds there.
Where there are as many windows in a row as pixels, the rows then join into one long run, however short each is.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mshadowpy._caching import remembered
from mshadowpy._tensor.convert import adopt, asarray
from mshadowpy._tensor.creation import empty, zeros
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import strided_view
from mshadowpy.elementwise import where
from mshadowpy.nn.precision import DType, converted, gradient_dtypes
from mshadowpy.nn.windows import Index, Pair, Shape, Slide, Windows, check_rank, pair, slides

# Chosen with `python -m bench.features`.
MAX_STORED_MASK = 1 << 16  # elements; a larger mask has long rows, so its two factors serve as well
MAX_FUSED_TAPS = 49  # summed in one expression, each with its own stream of memory


def _mask(rows: NDArray[np.bool], cols: NDArray[np.bool], masks: int = 1) -> list[Tensor]:
    """Return factors of `rows & cols`, which is one of so many masks."""
    factors = [factor for factor in (rows, cols) if not factor.all()]
    if factors and rows.size * cols.size * masks <= MAX_STORED_MASK:
        factors = [rows & cols]
    return [adopt(factor) for factor in factors]


def _masked(x: Tensor, factors: list[Tensor]) -> Tensor:
    for factor in factors:
        x = factor & x if x.dtype.kind == "b" else where(factor, x, 0)
    return x


def _shifts(slide: Slide, phase: int) -> list[tuple[int, int, NDArray[np.bool]]]:
    """Return the taps that read `axis[phase::stride]`, each with the window that would read the first of those
    elements, and with whether there is a window for each."""
    found = []
    for tap in range(slide.kernel):
        first, missed = divmod(phase + slide.before - tap * slide.dilation, slide.stride)
        windows = first + np.arange(len(range(phase, slide.size, slide.stride)))
        reached = (windows >= 0) & (windows < slide.windows)
        if not missed and reached.any():
            found.append((tap, first, reached))
    return found


class _Phase(NamedTuple):
    """The pixels that are whole strides from one pixel. To them, a tap's columns are an image, shifted."""

    pixels: Index
    shape: Shape
    taps: list[tuple[int, int, int, int, list[Tensor]]]  # where in the columns its first pixel is, and its mask


class _Patches(Windows):
    """The patches of images of one size."""

    def __init__(self, slides: list[Slide]) -> None:
        super().__init__(slides)
        self.y, self.x = y, x = slides
        self.shape = (y.kernel, x.kernel, y.windows, x.windows)

    @cached_property
    def _inside(self) -> list[Tensor]:
        return _mask(self.y.inside()[:, None, :, None], self.x.inside()[None, :, None, :])

    @cached_property
    def _phases(self) -> list[_Phase]:
        y, x, phases = self.y, self.x, []
        for top, left in np.ndindex(min(y.stride, y.size), min(x.stride, x.size)):
            taps = [
                (i, j, row, col, _mask(rows[:, None], cols, y.kernel * x.kernel))
                for (i, row, rows), (j, col, cols) in itertools.product(_shifts(y, top), _shifts(x, left))
            ]
            shape = len(range(top, y.size, y.stride)), len(range(left, x.size, x.stride))
            phases.append(_Phase(np.s_[..., top :: y.stride, left :: x.stride], shape, taps))
        return phases

    def _view(self, start: Tensor, leading: Shape, strides: Shape) -> Tensor:
        y, x, row, col = self.y, self.x, strides[-2], strides[-1]
        steps = (row * y.dilation, col * x.dilation, row * y.stride, col * x.stride)
        return strided_view(start, leading + self.shape, strides[:-2] + steps, 0)

    def read(self, image: Tensor) -> Tensor:
        """Return the patches, (..., kernel y, kernel x, windows y, windows x), perhaps as a view."""
        shape, size, y, x = image.shape, image.size, self.y, self.x
        if not size:
            return zeros(shape[:-2] + self.shape, image.dtype)
        if not self.padded:
            return self._view(image, shape[:-2], image.strides)
        before = y.before * x.size + x.before
        buffer = empty(before + size + y.after * x.size + x.after, image.dtype)
        inner = buffer[before : before + size].reshape(shape)
        inner[...] = image
        return _masked(self._view(buffer, shape[:-2], inner.strides), self._inside)

    def _sum_of_shifts(self, cols: Tensor, dtype: DType) -> Tensor | None:
        """Add up each phase in one expression. Return None if a shift would leave the block of the columns."""
        leading, strides = cols.shape[:-4], cols.strides
        (tap_row, tap_col, row, col), steps = strides[-4:], strides[:-4] + strides[-2:]
        result = None if len(self._phases) == 1 else empty(leading + self.sizes, dtype)
        for pixels, shape, taps in self._phases:
            total: Any = 0 if taps else zeros(leading + shape, dtype)
            for i, j, y, x, reached in taps:
                try:
                    shifted = strided_view(cols, leading + shape, steps, i * tap_row + j * tap_col + y * row + x * col)
                except ValueError:
                    return None
                total = total + _masked(converted(shifted, dtype), reached)
            if result is None:
                return total
            result[pixels] = total
        return result

    def add_back(self, cols: Tensor) -> Tensor:
        """The adjoint of `read`. Either way of working adds the taps in the same order."""
        shape = cols.shape[:-4] + self.sizes
        working, dtype = gradient_dtypes(cols.dtype)
        fuses = self.overlap and self.y.kernel * self.x.kernel <= MAX_FUSED_TAPS
        total = self._sum_of_shifts(cols, working) if fuses else None
        if total is None:
            total = self.spread(shape, working, lambda tap, _, windows: cols[(..., *tap, *windows[1:])])
        return total.astype(dtype, "C", copy=False)


@remembered
def _patches(name: str, sizes: Any, kernel: Any, stride: Any, pad: Any, dilation: Any) -> _Patches:
    if isinstance(pad, str) and pad != "same":
        raise ValueError(f"{name}: pad must be an integer, (y, x) or 'same', not {pad!r}")
    pad = None if isinstance(pad, str) else pair(name, "pad", pad, 0)
    kernel, stride = pair(name, "kernel", kernel, 1), pair(name, "stride", stride, 1)
    sizes, dilation = pair(name, "image_shape", sizes, 0), pair(name, "dilation", dilation, 1)
    return _Patches(slides(name, sizes, kernel, stride, pad, dilation))


@remembered
def _patches_of_columns(shape: Shape, sizes: Any, stride: Any, pad: Any, dilation: Any) -> _Patches:
    check_rank("col2im", shape, "kH, kW, outH, outW")
    same = _patches("col2im", sizes, shape[-4:-2], stride, "same", dilation) if np.all(sizes) else None
    # ND4J's callers give same mode as its padding at the top and the left.
    if same and same.counts == shape[-2:] and not isinstance(pad, str):  # noqa: SIM102
        if pair("col2im", "pad", pad, 0) == (same.y.before, same.x.before):
            return same
    plan = _patches("col2im", sizes, shape[-4:-2], stride, pad, dilation)
    if plan.counts != shape[-2:]:
        raise ValueError(
            f"col2im: an image of {plan.sizes} has {plan.counts} windows of {shape[-4:-2]}, with stride {stride}, "
            f"pad {pad!r} and dilation {dilation}, but cols has shape {shape}"
        )
    return plan


def im2col(x: Any, kernel: Pair, stride: Pair = 1, pad: Pair | str = 0, dilation: Pair = 1) -> Tensor:
    """Return the patches of (..., C, H, W) as (..., C, kH, kW, outH, outW), with zeros for what is outside the image.

    With `pad="same"` there is one window for each stride; an odd pixel of padding goes to the bottom or the right.
    """
    x = asarray(x)
    check_rank("im2col", x.shape, "H, W")
    return _patches("im2col", x.shape[-2:], kernel, stride, pad, dilation).read(x).copy()


def col2im(cols: Any, image_shape: Pair, stride: Pair = 1, pad: Pair | str = 0, dilation: Pair = 1) -> Tensor:
    """The adjoint of `im2col`: add each entry to the pixel that it stands for, in images of (h, w)."""
    cols = asarray(cols)
    return _patches_of_columns(cols.shape, image_shape, stride, pad, dilation).add_back(cols)


def unpack_patch2col(x: Any, kernel: Pair, stride: Pair = 1, dilation: Pair = 1) -> Tensor:
    """Return the patches as mshadow's matrix: its rows run over (C, kH, kW), and its columns over (..., outH, outW)."""
    x = asarray(x)
    shape = x.shape
    check_rank("unpack_patch2col", shape, "C, H, W")
    plan = _patches("unpack_patch2col", shape[-2:], kernel, stride, 0, dilation)
    images = math.prod(shape[:-3])
    patches = plan.read(x if len(shape) == 4 else x.reshape(images, *shape[-3:]))
    return patches.transpose(1, 2, 3, 0, 4, 5).copy().reshape(_matrix_shape(plan, images, shape[-3]))


def pack_col2patch(cols: Any, shape: Sequence[int], kernel: Pair, stride: Pair = 1, dilation: Pair = 1) -> Tensor:
    """The adjoint of `unpack_patch2col`, for images of this whole `shape`."""
    cols, shape = asarray(cols), tuple(shape)
    check_rank("pack_col2patch", shape, "C, H, W")
    plan = _patches("pack_col2patch", shape[-2:], kernel, stride, 0, dilation)
    images = math.prod(shape[:-3])
    if cols.shape != (expected := _matrix_shape(plan, images, shape[-3])):
        raise ValueError(f"pack_col2patch: images of shape {shape} have columns of {expected}, not {cols.shape}")
    patches = cols.reshape(shape[-3], *plan.shape[:2], images, *plan.counts).transpose(3, 0, 1, 2, 4, 5)
    return plan.add_back(patches).reshape(shape)


def _matrix_shape(plan: _Patches, images: int, channels: int) -> Shape:
    return channels * plan.y.kernel * plan.x.kernel, images * plan.y.windows * plan.x.windows
