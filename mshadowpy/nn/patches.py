"""Patches of an image as columns, which make a convolution a matrix product; and the adjoint, which adds them back.

With strides of 1, padding is never stored. A view runs on past the end of a row into the next, and a mask drops what it
finds there. Where there are as many windows in a row as pixels, the rows then join into one long run, however short
each is. With longer strides they cannot, so each tap's pixels are copied as a piece of their own.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mshadowpy._storage.device import CPU
from mshadowpy._tensor.caching import device_for, remembered
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import empty, zeros
from mshadowpy._tensor.joins import Mosaic
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import strided_view
from mshadowpy.elementwise import where
from mshadowpy.nn.precision import converted, gradient_dtypes
from mshadowpy.nn.windows import Pair, Shape, Slide, Windows, check_rank, pair, slides

# Chosen with `python -m bench.features`.
MAX_STORED_MASK = 1 << 16  # elements; a larger mask has long rows, so its two factors serve as well
MAX_COPIED_TAPS = 256


def _masked(x: Tensor, factors: list[Tensor]) -> Tensor:
    for factor in factors:
        x = factor & x if x.dtype.kind == "b" else where(factor, x, 0)
    return x


class _Patches(Windows):
    """The patches of images of one size."""

    def __init__(self, slides: list[Slide], device: str) -> None:
        super().__init__(slides, device)
        self.y, self.x = y, x = slides
        self.shape = (y.kernel, x.kernel, y.windows, x.windows)
        self.phase_sums = templated(1)(self._phase_sums)

    def _mask(self, rows: NDArray[np.bool], cols: NDArray[np.bool], masks: int = 1) -> list[Tensor]:
        """Return factors of `rows & cols`, which is one of so many masks."""
        factors = [factor for factor in (rows, cols) if not factor.all()]
        if factors and rows.size * cols.size * masks <= MAX_STORED_MASK:
            factors = [rows & cols]
        return [self.constant(factor) for factor in factors]

    @cached_property
    def _inside(self) -> list[Tensor]:
        return self._mask(self.y.inside()[:, None, :, None], self.x.inside()[None, :, None, :])

    @cached_property
    def _reached(self) -> list[list[list[Tensor]]]:
        """For each tap of each phase, the mask of the pixels that have a window."""
        count = self.y.kernel * self.x.kernel
        return [[self._mask(y.reached[:, None], x.reached, count) for y, x in phase.taps] for phase in self.phases]

    def view(self, start: Tensor, leading: Shape, strides: Shape) -> Tensor:
        """Return the patches, (..., kernel y, kernel x, windows y, windows x), of an image that has its padding."""
        y, x, row, col = self.y, self.x, strides[-2], strides[-1]
        steps = (row * y.dilation, col * x.dilation, row * y.stride, col * x.stride)
        return strided_view(start, leading + self.shape, strides[:-2] + steps, 0)

    def _masking_reader(self, image: Tensor) -> Callable[[Tensor], Tensor]:
        y, x, leading = self.y, self.x, image.shape[:-2]
        before = y.before * x.size + x.before
        buffer = empty(before + image.size + y.after * x.size + x.after, image.dtype, device=self.device)
        inner = buffer[before : before + image.size].reshape(image.shape)
        with_margins, strides = Mosaic(buffer, [image], [(inner, image)]), inner.strides
        masked = templated(1)(lambda buffer: _masked(self.view(buffer, leading, strides), self._inside).copy())
        return lambda image: masked(with_margins(image))

    def _copying_reader(self, image: Tensor) -> Mosaic:
        cols = empty(image.shape[:-2] + self.shape, image.dtype, device=self.device)
        rows_of, cols_of = ({tap: parts for tap, *parts in slide.taps()} for slide in self.slides)
        nowhere = slice(0, 0), slice(0, 0)
        pieces: list[tuple[Tensor, Tensor | None]] = []
        for i in range(self.y.kernel):
            rows, down = rows_of.get(i, nowhere)
            pieces += [(cols[..., i, :, side, :], None) for side in np.s_[: down.start, down.stop :]]
            for j in range(self.x.kernel):
                columns, across = cols_of.get(j, nowhere)
                pieces.append((cols[..., i, j, down, across], image[..., rows, columns]))
                pieces += [(cols[..., i, j, down, side], None) for side in np.s_[: across.start, across.stop :]]
        return Mosaic(cols, [image], pieces)

    def reader(self, image: Tensor) -> Callable[[Tensor], Tensor]:
        """Return what gives the patches of such an image, as a new tensor."""
        shape = image.shape[:-2] + self.shape
        if not image.size:
            return lambda image: zeros(shape, image.dtype, device=self.device)
        if not self.padded:
            return templated(1)(lambda image: self.view(image, shape[:-4], image.strides).copy())
        # On a GPU each piece would be a launch, and short rows cost nothing.
        copies = max(self.y.stride, self.x.stride) > 1 and self.device == CPU
        if copies and self.y.kernel * self.x.kernel <= MAX_COPIED_TAPS:
            return self._copying_reader(image)
        return self._masking_reader(image)

    def _phase_sums(self, cols: Tensor) -> tuple[Tensor, ...] | None:
        """Add up each phase in one expression. Return None if a shift would leave the block of the columns."""
        leading, strides, (working, dtype) = cols.shape[:-4], cols.strides, gradient_dtypes(cols.dtype)
        (tap_row, tap_col, row, col), steps = strides[-4:], strides[:-4] + strides[-2:]
        sums = []
        for (_, shape, taps), masks in zip(self.phases, self._reached, strict=True):
            total: Any = 0 if taps else zeros(leading + shape, working, device=self.device)
            for (y, x), reached in zip(taps, masks, strict=True):
                offset = y.tap * tap_row + x.tap * tap_col + y.first * row + x.first * col
                try:
                    shifted = strided_view(cols, leading + shape, steps, offset)
                except ValueError:
                    return None
                total = total + _masked(converted(shifted, working), reached)
            sums.append(total.astype(dtype, "C", copy=False))
        return tuple(sums)

    def add_back(self, cols: Tensor) -> Tensor:
        """The adjoint of reading patches. Either way of working adds the taps in the same order."""
        sums = self.phase_sums(cols) if self.by_phases else None
        if sums is not None:
            return self.woven(sums)
        shape, (working, dtype) = cols.shape[:-4] + self.sizes, gradient_dtypes(cols.dtype)
        return converted(self.spread(shape, working, lambda tap, _, of: cols[(..., *tap, *of[1:])]), dtype)


@remembered(0)
def _patches(name: str, device: str, sizes: Any, kernel: Any, stride: Any, pad: Any, dilation: Any) -> _Patches:
    if isinstance(pad, str) and pad != "same":
        raise ValueError(f"{name}: pad must be an integer, (y, x) or 'same', not {pad!r}")
    pad = None if isinstance(pad, str) else pair(name, "pad", pad, 0)
    kernel, stride = pair(name, "kernel", kernel, 1), pair(name, "stride", stride, 1)
    sizes, dilation = pair(name, "image_shape", sizes, 0), pair(name, "dilation", dilation, 1)
    return _Patches(slides(name, sizes, kernel, stride, pad, dilation), device)


@remembered(1)
def _reader(x: Tensor, kernel: Any, stride: Any, pad: Any, dilation: Any) -> Callable[[Tensor], Tensor]:
    check_rank("im2col", x.shape, "H, W")
    return _patches("im2col", device_for(x), x.shape[-2:], kernel, stride, pad, dilation).reader(x)


@remembered(1)
def _patches_of_columns(cols: Tensor, sizes: Any, stride: Any, pad: Any, dilation: Any) -> _Patches:
    shape, device = cols.shape, device_for(cols)
    check_rank("col2im", shape, "kH, kW, outH, outW")
    same = _patches("col2im", device, sizes, shape[-4:-2], stride, "same", dilation) if np.all(sizes) else None
    # ND4J's callers give same mode as its padding at the top and the left.
    if same and same.counts == shape[-2:] and not isinstance(pad, str):  # noqa: SIM102
        if pair("col2im", "pad", pad, 0) == (same.y.before, same.x.before):
            return same
    plan = _patches("col2im", device, sizes, shape[-4:-2], stride, pad, dilation)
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
    return _reader(x, kernel, stride, pad, dilation)(x)


def col2im(cols: Any, image_shape: Pair, stride: Pair = 1, pad: Pair | str = 0, dilation: Pair = 1) -> Tensor:
    """The adjoint of `im2col`: add each entry to the pixel that it stands for, in images of (h, w)."""
    cols = asarray(cols)
    return _patches_of_columns(cols, image_shape, stride, pad, dilation).add_back(cols)


@templated(1)
def _unpacked(x: Tensor, kernel: Any, stride: Any, dilation: Any) -> Tensor:
    shape = x.shape
    check_rank("unpack_patch2col", shape, "C, H, W")
    plan = _patches("unpack_patch2col", device_for(x), shape[-2:], kernel, stride, 0, dilation)
    images = math.prod(shape[:-3])
    x = x.reshape(images, *shape[-3:])
    patches = plan.view(x, x.shape[:2], x.strides)
    return patches.transpose(1, 2, 3, 0, 4, 5).copy().reshape(_matrix_shape(plan, images, shape[-3]))


def unpack_patch2col(x: Any, kernel: Pair, stride: Pair = 1, dilation: Pair = 1) -> Tensor:
    """Return the patches as mshadow's matrix: its rows run over (C, kH, kW), and its columns over (..., outH, outW)."""
    return _unpacked(asarray(x), kernel, stride, dilation)


def pack_col2patch(cols: Any, shape: Sequence[int], kernel: Pair, stride: Pair = 1, dilation: Pair = 1) -> Tensor:
    """The adjoint of `unpack_patch2col`, for images of this whole `shape`."""
    cols, shape = asarray(cols), tuple(shape)
    check_rank("pack_col2patch", shape, "C, H, W")
    plan = _patches("pack_col2patch", device_for(cols), shape[-2:], kernel, stride, 0, dilation)
    images = math.prod(shape[:-3])
    if cols.shape != (expected := _matrix_shape(plan, images, shape[-3])):
        raise ValueError(f"pack_col2patch: images of shape {shape} have columns of {expected}, not {cols.shape}")
    patches = cols.reshape(shape[-3], *plan.shape[:2], images, *plan.counts).transpose(3, 0, 1, 2, 4, 5)
    return plan.add_back(patches).reshape(shape)


def _matrix_shape(plan: _Patches, images: int, channels: int) -> Shape:
    return channels * plan.y.kernel * plan.x.kernel, images * plan.y.windows * plan.x.windows
