"""The operators that convnet.py takes from `ms.nn`, on NumPy's arrays, for the cases that it uses."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def im2col(x: Array, kernel: int, pad: int) -> Array:
    """Return a view, so that the caller's reshape makes the only copy."""
    *leading, height, width = x.shape
    padded = np.zeros((*leading, height + 2 * pad, width + 2 * pad), x.dtype)
    padded[..., pad : pad + height, pad : pad + width] = x
    return np.ndarray(
        (*leading, kernel, kernel, height, width), x.dtype, padded, 0, padded.strides + padded.strides[-2:]
    )


def col2im(cols: Array, size: int, pad: int) -> Array:
    """Add each tap's columns to a shifted slice."""
    padded = np.zeros((*cols.shape[:-4], size + 2 * pad, size + 2 * pad), cols.dtype)
    for i, j in np.ndindex(cols.shape[-4:-2]):
        padded[..., i : i + size, j : j + size] += cols[..., i, j, :, :]
    return padded[..., pad : pad + size, pad : pad + size]


def _taps(kernel: int, stride: int) -> list[Any]:
    return [np.s_[..., i::stride, j::stride] for i in range(kernel) for j in range(kernel)]


def pool(x: Array, _: str, kernel: int, stride: int) -> Array:
    """Take maxima of slices, which is several times as fast as a reduction over short axes."""
    return reduce(np.maximum, [x[tap] for tap in _taps(kernel, stride)])


def unpool(x: Array, pooled: Array, grad: Array, _: str, kernel: int, stride: int) -> Array:
    """For maxima over windows that tile the image."""
    result = np.empty_like(x)
    for tap in _taps(kernel, stride):
        np.multiply(x[tap] == pooled, grad, out=result[tap])
    return result


def relu(x: Array) -> Array:
    """Return `x` where it is positive."""
    return np.maximum(x, 0)


def softmax(x: Array, axis: int) -> Array:
    """Return exp(x), scaled to sum to 1."""
    powers: Array = np.exp(x - x.max(axis, keepdims=True))
    powers /= powers.sum(axis, keepdims=True)
    return powers


def softmax_grad(p: Array, label: Array, axis: int) -> Array:
    """For a matrix."""
    result = p.copy()
    result.swapaxes(0, axis)[label, np.arange(len(label))] -= 1
    return result
