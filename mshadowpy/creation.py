"""Functions that make tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from mshadowpy._storage.device import check_device
from mshadowpy._tensor.convert import adopt, asarray
from mshadowpy._tensor.creation import empty, empty_like, full, full_like, ones, ones_like, zeros, zeros_like
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor

__all__ = [
    "arange", "array", "asarray", "astype", "empty", "empty_like", "eye", "full", "full_like", "linspace", "ones",
    "ones_like", "zeros", "zeros_like",
]  # fmt: skip


def array(x: Any, /, dtype: Any = None, *, copy: bool | None = True, order: str = "K", device: Any = None) -> Tensor:
    """Return a copy of `x` as a tensor."""
    return asarray(x, dtype, device, copy, order=order)


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Tensor:
    """Return the elements of `x` as another dtype."""
    return asarray(x).astype(dtype, copy=copy, device=device)


def arange(start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None) -> Tensor:
    """Return evenly spaced values in a half-open interval."""
    check_device(device)
    return adopt(np.arange(start, stop, step, dtype=dtype))


def linspace(
    start: Any, stop: Any, /, num: int = 50, endpoint: bool = True, *, dtype: Any = None, device: Any = None
) -> Tensor:
    """Return `num` evenly spaced values in an interval."""
    check_device(device)
    return adopt(np.linspace(start, stop, num, endpoint, dtype=dtype))


def eye(
    n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Tensor:
    """Return a matrix with ones on its k-th diagonal."""
    check_device(device)
    return adopt(np.eye(n_rows, n_cols, k, dtype, order))


OVERRIDES.update(
    {np.empty_like: empty_like, np.zeros_like: zeros_like, np.ones_like: ones_like, np.full_like: full_like}
)
OVERRIDES[np.astype] = astype
