"""Views of a tensor under another shape or order of axes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import broadcast_shapes
from numpy.lib.array_utils import normalize_axis_tuple

from mshadowpy._delegation import GivesTensor, as_tensor, overrides, through_numpy
from mshadowpy._tensor import parts
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.parts import unstack
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.trifles import (
    atleast_1d,
    atleast_2d,
    on_tensors_only,
    ravel,
    reshape,
    squeeze,
    swapaxes,
    transpose,
)
from mshadowpy._tensor.views import broadcast_to

__all__ = [
    "array_split", "atleast_1d", "atleast_2d", "broadcast_arrays", "broadcast_shapes", "broadcast_to", "diagonal",
    "expand_dims", "matrix_transpose", "moveaxis", "permute_dims", "ravel", "reshape", "split", "squeeze", "swapaxes",
    "transpose", "unstack",
]  # fmt: skip

OVERRIDES[np.broadcast_to] = lambda x, shape, subok=False: broadcast_to(x, shape)
OVERRIDES.update({getattr(np, ours.__name__): ours for ours in (ravel, reshape, squeeze, swapaxes, transpose)})
OVERRIDES[np.unstack] = unstack
diagonal: GivesTensor = through_numpy(np.diagonal, parts.diagonal)
split: Callable[..., list[Tensor]] = through_numpy(np.split, parts.split)
array_split: Callable[..., list[Tensor]] = through_numpy(np.array_split, parts.array_split)


@templated(1)
def _expanded(tensor: Tensor, axis: Any) -> Tensor:
    axes = axis if isinstance(axis, Sequence) else (axis,)
    shape = list(tensor.shape)
    for position in sorted(normalize_axis_tuple(axes, tensor.ndim + len(axes))):
        shape.insert(position, 1)
    return tensor.reshape(shape)


@overrides(np.expand_dims)
def expand_dims(x: Any, /, axis: int | Sequence[int] = 0) -> Tensor:
    """Return a view with new axes of length 1."""
    return _expanded(asarray(x), axis)


def permute_dims(x: Any, /, axes: Sequence[int]) -> Tensor:
    """Return a view with the axes in another order."""
    return as_tensor(x).transpose(axes)


@overrides(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Tensor:
    """Return a view with the last two axes exchanged."""
    return asarray(x).mT


@templated(1)
def _moved(tensor: Tensor, source: Any, destination: Any) -> Tensor:
    sources = normalize_axis_tuple(source, tensor.ndim, "source")
    destinations = normalize_axis_tuple(destination, tensor.ndim, "destination")
    if len(sources) != len(destinations):
        raise ValueError(f"moveaxis: source {source} and destination {destination} differ in length")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(tensor.ndim) if axis not in sources)
    return tensor.transpose(*[moved[at] if at in moved else next(others) for at in range(tensor.ndim)])


@overrides(np.moveaxis)
def moveaxis(x: Any, /, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Return a view with some axes at new positions, and the others in their old order."""
    return _moved(asarray(x), source, destination)


def broadcast_arrays(*arrays: Any) -> tuple[Tensor, ...]:
    """Return views of one shape. Those that repeat elements are read-only."""
    tensors = [asarray(x) for x in arrays]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(x if x.shape == shape else broadcast_to(x, shape) for x in tensors)


for _function in (broadcast_arrays, atleast_1d, atleast_2d):
    OVERRIDES[getattr(np, _function.__name__)] = on_tensors_only(_function)
