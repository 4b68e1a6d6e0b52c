"""Patches of an image as columns, which make a convolution a matrix product; and the adjoint, which adds them back.

Padding is never stored. A view runs on past the end of a row into the next, and a mask drops what it finds there.
Where there are as many windows in a row as pixels, the rows then join into one long run, however short each is.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mshadowpy._caching import remembered
from mshadowpy._tensor.convert import adopt, asarray
from mshadowpy._tensor.creation import empty, zeros
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import strided_view
from mshadowpy.elementwise import where
from mshadowpy.nn.precision import DType, converted, gradient_dtypes
from mshadowpy.nn.windows import Pair, Shape, Slide, Windows, check_rank, pair, slides

# Chosen with `python -m bench.features`.
MAX_STORED_MASK = 1 << 16  # elements; a larger mask has long rows, so its two factors serve as well
MAX_FUSED_TAPS = 49  # summed in one expression, each with its own stream of memory


def _mask(rows: NDArray[np.bool], cols: NDArray[np.bool]) -> list[Tensor]:
    """Return factors of the mask by (tap y, tap x, y, x), given one by (tap y, y) and one by (tap x, x)."""
    factors = [rows[:, None, :, None], cols[None, :, None, :]]
    if rows.size * cols.size <= MAX_STORED_MASK:
        factors = [factors[0] & factors[1]]
    return [adopt(factor) for factor in factors]


def _masked(x: Tensor, factors: list[Tensor]) -> Tensor:
    for factor in factors:
        x = factor & x if x.dtype.kind == "b" else where(factor, x, 0)
    return x


def _reached(slide: Slide) -> NDArray[np.bool]:
    """Return, by tap and element, whether some window reads that element with that tap. The stride is 1."""
    window = np.add.outer(-np.arange(slide.kernel) * slide.dilation, np.arange(slide.size)) + slide.before
    return (window >= 0) & (window < slide.windows)  # type: ignore[no-any-return]


class _Patches(Windows):
    """The patches of images of one size."""

    def __init__(self, slides: list[Slide]) -> None:
        super().__init__(slides)
        self.y, self.x = y, x = slides
        self.shape = (y.kernel, x.kernel, y.windows, x.windows)
        self.shifts = y.stride == x.stride == 1 and 1 < y.kernel * x.kernel <= MAX_FUSED_TAPS

    @cached_property
    def _inside(self) -> list[Tensor]:
        return _mask(self.y.inside(), self.x.inside())

    @cached_property
    def _shifted_taps(self) -> list[tuple[int, int, int, int, list[Tensor]]]:
        """For each tap: its position, the window that reads the first pixel with it, and the pixels that it reaches."""
        y, x = self.y, self.x
        factors = _mask(_reached(y), _reached(x))
        taps = []
        for i, j in np.ndindex(y.kernel, x.kernel):
            reached = [factor[i % factor.shape[0], j % factor.shape[1]] for factor in factors]
            taps.append((i, j, y.before - i * y.dilation, x.before - j * x.dilation, reached))
        return taps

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

    def _sum_of_shifts(self, cols: Tensor, shape: Shape, dtype: DType) -> Tensor | None:
        """With unit strides, each tap's columns are the image, shifted. Return None if a shift leaves their block."""
        strides = cols.strides
        (tap_row, tap_col, row, col), steps = strides[-4:], strides[:-4] + strides[-2:]
        total: Any = 0
        for i, j, y, x, reached in self._shifted_taps:
            try:
                shifted = strided_view(cols, shape, steps, i * tap_row + j * tap_col + y * row + x * col)
            except ValueError:
                return None
            total = total + _masked(converted(shifted, dtype), reached)
        return total  # type: ignore[no-any-return]

    def add_back(self, cols: Tensor) -> Tensor:
        """The adjoint of `read`. Either way of working adds the taps in the same order."""
        shape = cols.shape[:-4] + self.sizes
        working, dtype = gradient_dtypes(cols.dtype)
        total = self._sum_of_shifts(cols, shape, working) if self.shifts else None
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
            return same  # type: ignore[no-any-return]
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
