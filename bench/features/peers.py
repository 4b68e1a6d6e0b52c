"""What NumPy and PyTorch lack, written as a skilled user of each would."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided


def padded(x: Any, pad: int, value: float = 0) -> Any:
    """Several times as fast as np.pad on small images."""
    if not pad:
        return x
    result = np.full((*x.shape[:2], x.shape[2] + 2 * pad, x.shape[3] + 2 * pad), value, x.dtype)
    result[..., pad:-pad, pad:-pad] = x
    return result


def taps(size: int, kernel: int, stride: int) -> list[slice]:
    return [slice(tap, tap + size - kernel + 1, stride) for tap in range(kernel)]


def pool(x: Any, fold: Any, kernel: int, stride: int) -> Any:
    rows = reduce(fold, [x[..., tap, :] for tap in taps(x.shape[-2], kernel, stride)])
    return reduce(fold, [rows[..., tap] for tap in taps(x.shape[-1], kernel, stride)])


def unpool(library: Any, x: Any, pooled: Any, grad: Any) -> Any:
    """For windows of 2 by 2 that tile the image."""
    result = library.empty_like(x)
    for i, j in np.ndindex(2, 2):
        library.multiply(x[..., i::2, j::2] == pooled, grad, out=result[..., i::2, j::2])
    return result


def channel_sum(x: Any, result: Any, reach: int) -> Any:
    """`result` starts as a copy of `x`."""
    for shift in range(1, reach + 1):
        result[:, shift:] += x[:, :-shift]
        result[:, :-shift] += x[:, shift:]
    return result


def patches(x: Any, kernel: int, stride: int, pad: int) -> Any:
    x = padded(x, pad)
    counts = [(size - kernel) // stride + 1 for size in x.shape[2:]]
    return as_strided(x, (*x.shape[:2], kernel, kernel, *counts), (*x.strides, *(stride * s for s in x.strides[2:])))


def col2im(cols: Any, size: int, stride: int, pad: int) -> Any:
    result = np.zeros((*cols.shape[:2], size + 2 * pad, size + 2 * pad), cols.dtype)
    slices = list(enumerate(taps(size + 2 * pad, cols.shape[2], stride)))
    for i, rows in slices:
        for j, columns in slices:
            result[..., rows, columns] += cols[:, :, i, j]
    return result[..., pad : pad + size, pad : pad + size]


def softmax(x: Any) -> Any:
    result = x - x.max(-1, keepdims=True)
    np.exp(result, out=result)
    result /= result.sum(-1, keepdims=True)
    return result


def log_softmax(x: Any) -> Any:
    result = x - x.max(-1, keepdims=True)
    result -= np.log(np.exp(result).sum(-1, keepdims=True))
    return result


def add_at_labels(result: Any, rows: Any, label: Any, amount: int) -> Any:
    result[rows, label] += amount
    return result


def take_grad(index: Any, x: Any, n: int) -> Any:
    result = np.zeros((n, x.shape[1]), x.dtype)
    np.add.at(result.reshape(-1), (index[:, None] * x.shape[1] + np.arange(x.shape[1])).ravel(), x.ravel())
    return result


def with_spare_lane(library: Any, pixels: Any) -> Any:
    """(N, H, W, 3) to NC4HW4."""
    result = library.zeros((pixels.shape[0], 1, *pixels.shape[1:3], 4), dtype=pixels.dtype)
    result[:, 0, :, :, :3] = pixels
    return result
