"""Operators on class labels and row numbers. As in mshadow, those may be floats, which are truncated."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from mshadowpy._storage.device import CPU
from mshadowpy._tensor.caching import device_for, remembered
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import positions, zeros
from mshadowpy._tensor.gather import all_within
from mshadowpy._tensor.scatter import add_rows
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.elementwise import minimum, where
from mshadowpy.nn.precision import DType, converted, dtypes_for, gradient_dtypes
from mshadowpy.nn.windows import Shape, at_least


def _as_integers(name: str, index: Any, beside: Tensor | None = None) -> Tensor:
    """What is no tensor yet goes to the device of the tensor that it is `beside`."""
    if type(index) is not Tensor or not index.ndim:
        index = asarray(index, device=None if beside is None or isinstance(index, Tensor) else device_for(beside))
    kind = index.dtype.kind
    if kind == "c":
        raise TypeError(f"{name}: an index cannot be {index.dtype}")
    return index if kind in "iu" else index.astype(np.int64)


def _outside(index: Tensor, n: int) -> Tensor:
    """Return where indices are negative, or not under `n`, by one comparison."""
    return index.astype(np.uint64) >= n


def _matches(index: Tensor, n: int, axis: int) -> Tensor:
    """Return, along a new axis of `n`, where each index is its position."""
    places = positions(n, device_for(index))[(slice(None),) + (None,) * (index.ndim - axis)]
    if index.itemsize >= places.itemsize:  # so that the comparison, which is for every element, has narrow lanes
        index = minimum(index.astype(np.uint64), n).astype(places.dtype)
    return index[(slice(None),) * axis + (None,)] == places


@templated(1)
def _one_hot(index: Tensor, n: Any, dtype: Any) -> Tensor:
    return _matches(index, at_least("one_hot", "n", n, 0), index.ndim).astype(dtype, "C")


def one_hot(index: Any, n: int, dtype: Any = np.float32) -> Tensor:
    """Return rows of `n` on a new last axis, with a 1 at each index. An index out of range gives a row of zeros."""
    return _one_hot(_as_integers("one_hot", index), n, dtype)


@remembered(2)
def _table(index: Tensor, x: Tensor, n: Any) -> tuple[Shape, DType, DType, str]:
    """Return the shape of a table's gradient, the dtype to add in, its own dtype and its device."""
    if x.shape[: index.ndim] != index.shape:
        raise ValueError(f"take_grad: x has shape {x.shape}, which must start with that of index, {index.shape}")
    return (at_least("take_grad", "n", n, 0), *x.shape[index.ndim :]), *gradient_dtypes(x.dtype), device_for(x)


def take_grad(index: Any, x: Any, n: int) -> Tensor:
    """The adjoint of `table[index]`, for a table of `n` rows: add each row of `x` to the row that its index names.

    An index out of range is skipped.
    """
    x = asarray(x)
    index = _as_integers("take_grad", index, x)
    shape, working, dtype, device = _table(index, x, n)
    if index.ndim != 1:
        index, x = index.reshape(-1), x.reshape(index.size, *shape[1:])
    x = x.astype(working, "C", copy=False)
    if device != CPU:  # which has no scatter, so each row of the table looks for its terms
        hits = _matches(index, shape[0], 1)[(...,) + (None,) * (x.ndim - 1)]
        return converted(where(hits, x[:, None], 0).sum(0, working), dtype)
    total = zeros(shape, working)
    if not add_rows(total, index, x):
        if not all_within(index, shape[0]):
            kept = ~_outside(index, shape[0])
            index, x = index[kept], x[kept]
        np.add.at(total.numpy(writable=True), index.numpy(), x.numpy())
    return converted(total, dtype)


@templated(2)
def _softmax_grad(p: Tensor, label: Tensor, axis: int, ignore: int | None, smoothing: float) -> Tensor:
    shape = p.shape
    axis = normalize_axis_index(axis, len(shape))
    classes = shape[axis]
    if label.shape != shape[:axis] + shape[axis + 1 :]:
        raise ValueError(f"softmax_grad: label has shape {label.shape}, which is not {shape} without axis {axis}")
    if not 0 <= smoothing <= 1 or (smoothing and classes < 2):
        raise ValueError(f"softmax_grad: cannot share a smoothing of {smoothing} among {classes} classes")
    working, dtype = dtypes_for("exp", p.dtype)
    hot = _matches(label, classes, axis)
    if smoothing:
        hot = where(hot, working.type(1 - smoothing), working.type(smoothing / (classes - 1)))
    grad = converted(p, working) - hot
    if ignore is not None:
        grad = where(label[(slice(None),) * axis + (None,)] == ignore, 0, grad)
    return converted(grad, dtype)


def softmax_grad(p: Any, label: Any, axis: int = -1, ignore: int | None = None, smoothing: float = 0.0) -> Tensor:
    """Return the gradient of the cross entropy at the logits, given their softmax `p`: `p` less the one-hot labels.

    `label` has the shape of `p` without `axis`. Where it equals `ignore`, the gradient is 0. With `smoothing`, the
    label's class is aimed at 1 - smoothing, and the other classes share the rest.
    """
    p = asarray(p)
    label = _as_integers("softmax_grad", label, p)
    grad, classes = _softmax_grad(p, label, axis, ignore, smoothing), p.shape[axis]
    if not all_within(label, classes):
        wrong = _outside(label, classes) if ignore is None else _outside(label, classes) & (label != ignore)
        if wrong.any():
            first = label.reshape(-1)[int(wrong.argmax())]
            raise IndexError(f"softmax_grad: label {first} is not among {classes} classes")
    return grad
