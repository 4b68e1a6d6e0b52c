"""Smaller and larger images."""

from typing import Any

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.joining import copies
from mshadowpy.nn.windows import Pair, check_rank, pair


@templated(1)
def _cropped(x: Tensor, shape: Any, offset: Any) -> Tensor:
    check_rank("crop", x.shape, "H, W")
    (rows, cols), (height, width) = x.shape[-2:], pair("crop", "shape", shape, 0)
    top, left = ((rows - height) // 2, (cols - width) // 2) if offset is None else pair("crop", "offset", offset, 0)
    if not (0 <= top <= rows - height and 0 <= left <= cols - width):
        place = "" if offset is None else f" at offset {(top, left)}"
        raise ValueError(f"crop: shape {(height, width)}{place} does not fit in an image of {(rows, cols)}")
    return x[..., top : top + height, left : left + width]


def crop(x: Any, shape: Pair, offset: Pair | None = None) -> Tensor:
    """Return a view of (h, w) pixels of each image, from `offset` or else from the centre."""
    return _cropped(asarray(x), shape, offset)


@templated(1)
def _upsampled(x: Tensor, scale: Any) -> Tensor:
    check_rank("upsample_nearest", x.shape, "H, W")
    return copies(x, (1,) * (x.ndim - 2) + pair("upsample_nearest", "scale", scale, 1), whole=False)


def upsample_nearest(x: Any, scale: Pair) -> Tensor:
    """Return each pixel as a block of `scale` by `scale`, or of (y, x)."""
    return _upsampled(asarray(x), scale)
