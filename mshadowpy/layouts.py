"""Other libraries' ways to see a tensor: ND4J's strided views and tensors along axes, and MNN's feature maps."""

import math
from collections.abc import Iterator, Sequence
from operator import index
from typing import Any, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import strided_view
from mshadowpy.feature_maps import FeatureMap

__all__ = ["FeatureMap", "along", "as_strided"]


class _Along(Sequence[Tensor]):
    """The views that an index into a tensor's leading axes gives, in C order."""

    def __init__(self, tensor: Tensor, leading: int) -> None:
        self._tensor = tensor
        self._extents = tensor.shape[:leading]

    def __len__(self) -> int:
        return math.prod(self._extents)

    @overload
    def __getitem__(self, position: int) -> Tensor: ...
    @overload
    def __getitem__(self, position: slice) -> list[Tensor]: ...
    def __getitem__(self, position: int | slice) -> Tensor | list[Tensor]:
        if isinstance(position, slice):
            return [self[at] for at in range(len(self))[position]]
        rest, count = index(position), len(self)
        if not -count <= rest < count:
            raise IndexError(f"along: index {rest} is out of bounds for {count} tensors")
        place: tuple[Any, ...] = (...,)
        for extent in reversed(self._extents):
            rest, at = divmod(rest, extent)
            place = (at, *place)
        return self._tensor[place]

    def __iter__(self) -> Iterator[Tensor]:
        return (self._tensor[(*place, ...)] for place in np.ndindex(self._extents))

    def __repr__(self) -> str:
        return f"<{len(self)} views of shape {self._tensor.shape[len(self._extents) :]}>"


def along(t: Any, axes: int | Sequence[int]) -> Sequence[Tensor]:
    """Return the views of `t` that keep `axes`, in ascending order. The last of the other axes varies fastest."""
    t = asarray(t)
    kept = set(normalize_axis_tuple(axes, t.ndim, allow_duplicate=True))
    return _Along(t.transpose(sorted(range(t.ndim), key=kept.__contains__)), t.ndim - len(kept))


def as_strided(t: Any, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Tensor:
    """Return a view with any strides, and an offset from the first element of `t`, both in bytes.

    It must lie within the block that `t` is a view of. It is read-only if it overlaps itself.
    """
    # A copy of an ndarray would have other strides, and nothing beyond its own elements.
    return strided_view(asarray(t, copy=False if isinstance(t, np.ndarray) else None), shape, strides, offset)
