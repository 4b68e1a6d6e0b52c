"""The norms of `linalg`. They are apart from it so that NumPy's calls reach them before it is imported."""

from typing import Any

import numpy as np

from mshadowpy._delegation import DECLINED, Declined, GivesTensor, as_tensor, is_real_float, partly_overrides
from mshadowpy._tensor.tensor import Tensor

_sqrt: GivesTensor = np.sqrt  # NumPy's is quicker on the scalars under @fuse


def _of_elements(x: Tensor, ord: Any, axis: Any, keepdims: bool) -> Tensor | Declined:
    """Return the norm of the elements over axes, taken as one vector, if it is one of those that fuse."""
    if x.dtype.kind in "biu":
        x = x.astype(np.float64)
    if x.dtype.char in "FD" and ord == 2 and x.size and x.ndim:
        return _sqrt((x.real * x.real + x.imag * x.imag).sum(axis, keepdims=keepdims))
    if not is_real_float(x) or not x.size or not x.ndim:
        return DECLINED
    if ord == 2:
        return _sqrt((x * x).sum(axis, keepdims=keepdims))
    if ord == 1:
        return abs(x).sum(axis, keepdims=keepdims)
    if ord == np.inf:
        return abs(x).max(axis, keepdims=keepdims)
    return abs(x).min(axis, keepdims=keepdims) if ord == -np.inf else DECLINED


@partly_overrides(np.linalg.norm)
def norm(x: Any, /, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor | Declined:
    """Return the norms of vectors along one axis, or of matrices on two."""
    x = as_tensor(x)
    rank = x.ndim if axis is None else len(axis) if type(axis) is tuple else 1
    if (ord is None and (axis is None or rank in (1, 2))) or (rank == 2 and ord == "fro"):
        return _of_elements(x, 2, axis, keepdims)
    return _of_elements(x, ord, axis, keepdims) if rank == 1 else DECLINED


@partly_overrides(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Tensor | Declined:
    """Return the norms of the elements over axes, taken as vectors."""
    return _of_elements(as_tensor(x), ord, axis, keepdims)


@partly_overrides(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor | Declined:
    """Return the norms of the matrices on the last two axes."""
    return _of_elements(as_tensor(x), 2, (-2, -1), keepdims) if ord == "fro" else DECLINED
