"""Functions that make tensors."""

import operator
from typing import Any

import numpy as np

from mshadowpy._delegation import (
    DECLINED,
    Declined,
    GivesTensor,
    as_method,
    as_tensor,
    overrides,
    partly_overrides,
    through_numpy,
)
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import (
    diag_of,
    empty,
    empty_like,
    full,
    full_like,
    ones,
    ones_like,
    positions,
    zeros,
    zeros_like,
)
from mshadowpy._tensor.elementwise import where
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.trifles import ascontiguousarray
from mshadowpy._tensor.views import broadcast_to

__all__ = [
    "array", "asarray", "ascontiguousarray", "astype", "copy", "copyto", "diag", "empty", "empty_like", "eye", "full",
    "full_like", "identity", "meshgrid", "ones", "ones_like", "tri", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip

OVERRIDES.update(
    {np.empty_like: empty_like, np.zeros_like: zeros_like, np.ones_like: ones_like, np.full_like: full_like}
)
diag: GivesTensor = through_numpy(np.diag, diag_of)


def array(x: Any, /, dtype: Any = None, *, copy: bool | None = True, order: str = "K", device: Any = None) -> Tensor:
    """Return a copy of `x` as a tensor."""
    return asarray(x, dtype, device, copy, order=order)


@overrides(np.astype)
@as_method
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Tensor:
    """Return the elements of `x` as another dtype."""
    return as_tensor(x).astype(dtype, copy=copy, device=device)


@overrides(np.copy)
def copy(x: Any, /, order: str = "K", subok: bool = False) -> Tensor:
    """Return a copy, which keeps the order of the axes in memory by default."""
    return asarray(x, copy=True, order=order)


_select = where  # for `copyto`, which has a parameter of that name


@partly_overrides(np.copyto)
def copyto(dst: Any, /, src: Any, casting: Any = "same_kind", where: Any = True) -> Declined | None:
    """Assign `src` to `dst`, at the places where `where` holds."""
    lazy = isinstance(dst, Tensor) and isinstance(src, Tensor)
    lazy = lazy and (src.dtype is dst.dtype or np.can_cast(src.dtype, dst.dtype, casting))
    if lazy and where is True:
        dst[...] = src
    elif lazy and isinstance(where, Tensor) and where.dtype == bool and where.ndim <= dst.ndim:
        dst[...] = _select(where, src.astype(dst.dtype, copy=False), dst)
    else:
        return DECLINED
    return None


def _diagonals(rows: int, columns: int | None, k: int, device: Any) -> tuple[Tensor, int]:
    """Return the number of the diagonal that each element lies on, and `k` brought within their dtype's range."""
    rows, columns = operator.index(rows), operator.index(rows if columns is None else columns)
    if rows < 0 or columns < 0:
        raise ValueError(f"negative dimensions are not allowed: ({rows}, {columns})")
    diagonals = positions(columns, device) - positions(rows, device)[:, None]
    return diagonals, min(max(operator.index(k), -rows), columns)


def eye(
    n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Tensor:
    """Return a matrix with ones on its k-th diagonal. It takes no memory until it is used as an array."""
    diagonals, k = _diagonals(n_rows, n_cols, k, device)
    return (diagonals == k).astype(float if dtype is None else dtype, order, device=device)


def identity(n: int, dtype: Any = None, *, device: Any = None) -> Tensor:
    """Return the identity matrix."""
    return eye(n, dtype=dtype, device=device)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float, *, device: Any = None) -> Tensor:
    """Return a matrix with ones on and below its k-th diagonal."""
    diagonals, k = _diagonals(N, M, k, device)
    return (diagonals <= k).astype(dtype, copy=False, device=device)


def _lower_part(x: Tensor, k: int) -> Tensor:
    return tri(x.shape[-2:][0], x.shape[-1], k, bool, device=x.device)


@partly_overrides(np.tril)
def tril(x: Any, /, k: int = 0) -> Tensor | Declined:
    """Return the matrices on the last two axes, with zeros above the k-th diagonal."""
    x = asarray(x)
    return where(_lower_part(x, k), x, x.dtype.type(0)) if x.ndim else DECLINED


@partly_overrides(np.triu)
def triu(x: Any, /, k: int = 0) -> Tensor | Declined:
    """Return the matrices on the last two axes, with zeros below the k-th diagonal."""
    x = asarray(x)
    return where(_lower_part(x, k - 1), x.dtype.type(0), x) if x.ndim else DECLINED


@partly_overrides(np.meshgrid)
def meshgrid(
    *arrays: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Tensor, ...] | Declined:
    """Return a grid of coordinates for each axis. The grids take no memory until they are used as arrays."""
    if not copy or indexing not in ("xy", "ij") or not all(isinstance(x, Tensor) for x in arrays):
        return DECLINED
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = [
        x.reshape([-1 if at == axis else 1 for at in range(len(axes))]) for x, axis in zip(arrays, axes, strict=True)
    ]
    shape = [arrays[axis].size for axis in axes]
    return tuple((line if sparse else broadcast_to(line, shape)).copy() for line in lines)
