"""Smaller and larger images."""

from __future__ import annotations

from typing import Any

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.joining import repeat
from mshadowpy.nn.windows import Index, Pair, Shape, check_rank, pair, remembered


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


def upsample_nearest(x: Any, scale: Pair) -> Tensor:
    """Return each pixel as a block of `scale` by `scale`, or of (y, x)."""
    x = asarray(x)
    check_rank("upsample_nearest", x.shape, "H, W")
    down, across = pair("upsample_nearest", "scale", scale, 1)
    return repeat(repeat(x, across, -1), down, -2)
