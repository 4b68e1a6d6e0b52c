"""Views of a tensor under another shape or order of axes. None of them evaluates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import broadcast_to

__all__ = ["broadcast_to", "expand_dims", "ravel", "reshape", "squeeze", "swapaxes", "transpose"]


def reshape(x: Any, /, shape: int | Sequence[int], order: str = "C", *, copy: bool | None = None) -> Tensor:
    """Return a view with another shape, or a copy where no strides can give one."""
    return asarray(x).reshape(shape, order=order, copy=copy)


def ravel(x: Any, /, order: str = "C") -> Tensor:
    """Return the elements on one axis; as a view if they are contiguous."""
    return asarray(x).ravel(order)


def transpose(x: Any, /, axes: Sequence[int] | None = None) -> Tensor:
    """Return a view with the axes in another order; reversed by default."""
    return asarray(x).transpose(axes)


def swapaxes(x: Any, /, axis1: int, axis2: int) -> Tensor:
    """Return a view with two axes exchanged."""
    return asarray(x).swapaxes(axis1, axis2)


def squeeze(x: Any, /, axis: int | tuple[int, ...] | None = None) -> Tensor:
    """Return a view without some or all of the axes of length 1."""
    return asarray(x).squeeze(axis)


def expand_dims(x: Any, /, axis: int | tuple[int, ...] = 0) -> Tensor:
    """Return a view with new axes of length 1."""
    tensor = asarray(x)
    return tensor.reshape(np.expand_dims(np.broadcast_to(0, tensor.shape), axis).shape)


OVERRIDES.update({getattr(np, name): globals()[name] for name in __all__})
