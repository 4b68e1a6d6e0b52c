"""Matrix products on a GPU, by NumPy's rules: floats on cuBLAS, and others as fused sums of products."""

import functools
import math
from typing import Any

import numpy as np

from mshadowpy._ops import casts
from mshadowpy._runtime.cuda import blas
from mshadowpy._tensor.creation import empty, zeros
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import broadcast_to


@functools.cache
def _result_dtype(left: np.dtype[Any], right: np.dtype[Any]) -> np.dtype[Any]:
    return np.matmul.resolve_dtypes((left, right, None))[-1]


def _as_stack(x: Tensor, batch: tuple[int, ...]) -> Tensor:
    """Return matrices along one axis, in memory that cuBLAS can read: with no copy if their strides allow it."""
    stack = x.eval()
    if batch:
        stack = broadcast_to(stack, (*batch, *x.shape[-2:])).reshape(math.prod(batch), *x.shape[-2:]).eval()
    return stack if blas.can_read(stack) else stack.copy("C").eval()


def _product(a: Tensor, b: Tensor, batch: tuple[int, ...], dtype: np.dtype[Any]) -> Tensor:
    shape = (*batch, a.shape[-2], b.shape[-1])
    if not a.size or not b.size:
        return zeros(shape, dtype, device=a.device)
    if casts.kind(dtype) in "biu":
        return (a[..., None, :] * b.mT[..., None, :, :]).sum(-1, dtype).copy("C")
    result = empty(shape, dtype, device=a.device)
    blas.multiply(result, _as_stack(a, batch), _as_stack(b, batch))
    return result


def multiply_matrices(left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right` for tensors on one GPU."""
    if not left.ndim or not right.ndim:
        raise ValueError(f"matmul: an operand has no axes: shapes {left.shape} and {right.shape}")
    if left.shape[-1] != right.shape[-2:][0]:
        raise ValueError(f"matmul: inner sizes differ, {left.shape} and {right.shape}")
    dtype = _result_dtype(left.dtype, right.dtype)
    a, b = left.astype(dtype, copy=False), right.astype(dtype, copy=False)
    if a.ndim == b.ndim == 2:
        return _product(a, b, (), dtype)
    if a.ndim == b.ndim == 1 and dtype.char in "fd":
        return (a * b).sum()  # as on the CPU, and with its bits
    a, b = a if left.ndim > 1 else a[None], b if right.ndim > 1 else b[:, None]
    result = _product(a, b, np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), dtype)
    result = result[..., slice(None) if left.ndim > 1 else 0, slice(None) if right.ndim > 1 else 0]
    return result if result.ndim else result[()]
