"""Smaller and larger images."""

from __future__ import annotations

from typing import Any

from mshadowpy._caching import remembered
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.joining import Copies
from mshadowpy.nn.windows import Index, Pair, Shape, check_rank, pair


@remembered
def _crop_index(image: Shape, shape: Any, offset: Any) -> Index:
    check_rank("crop", image, "H, W")
    (rows, cols), (height, width) = image[-2:], pair("crop", "shape", shape, 0)
    top, left = ((rows - height) // 2, (cols - width) // 2) if offset is None else pair("crop", "offset", offset, 0)
    if not (0 <= top <= rows - height and 0 <= left <= cols - width):
        place = "" if offset is None else f" at offset {(top, left)}"
        raise ValueError(f"crop: shape {(height, width)}{place} does not fit in an image of {(rows, cols)}")
    return ..., slice(top, top + height), slice(left, left + width)


def crop(x: Any, shape: Pair, offset: Pair | None = None) -> Tensor:
    """Return a view of (h, w) pixels of each image, from `offset` or else from the centre."""
    x = asarray(x)
    return x[_crop_index(x.shape, shape, offset)]


@remembered
def _upsampling(shape: Shape, strides: Shape, scale: Any) -> Copies:
    check_rank("upsample_nearest", shape, "H, W")
    return Copies.plan(
        shape, strides, (1,) * (len(shape) - 2) + pair("upsample_nearest", "scale", scale, 1), whole=False
    )


def upsample_nearest(x: Any, scale: Pair) -> Tensor:
    """Return each pixel as a block of `scale` by `scale`, or of (y, x)."""
    x = asarray(x)
    return _upsampling(x.shape, x.strides, scale).of(x)
