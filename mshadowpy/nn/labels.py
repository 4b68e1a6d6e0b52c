"""Operators on class labels and row numbers. As in mshadow, those may be floats, which are truncated."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import positions, zeros
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.elementwise import minimum, where
from mshadowpy.gathering import outside, positions_along
from mshadowpy.nn.precision import converted, dtypes_for, gradient_dtypes
from mshadowpy.nn.windows import at_least


def _as_integers(name: str, index: Any) -> Tensor:
    index = asarray(index)
    kind = index.dtype.kind
    if kind == "c":
        raise TypeError(f"{name}: an index cannot be {index.dtype}")
    return index if kind in "iu" else index.astype(np.int64)


def one_hot(index: Any, n: int, dtype: Any = np.float32) -> Tensor:
    """Return rows of `n` on a new last axis, with a 1 at each index. An index out of range gives a row of zeros."""
    index = _as_integers("one_hot", index)
    return (index[..., None] == positions(at_least("one_hot", "n", n, 0))).astype(dtype, "C")


def take_grad(index: Any, x: Any, n: int) -> Tensor:
    """The adjoint of `table[index]`, for a table of `n` rows: add each row of `x` to the row that its index names.

    An index out of range is skipped.
    """
    index, x, n = _as_integers("take_grad", index), asarray(x), at_least("take_grad", "n", n, 0)
    if x.shape[: index.ndim] != index.shape:
        raise ValueError(f"take_grad: x has shape {x.shape}, which must start with that of index, {index.shape}")
    row = x.shape[index.ndim :]
    if index.ndim != 1:
        index, x = index.reshape(-1), x.reshape(index.size, *row)
    working, dtype = gradient_dtypes(x.dtype)
    total = zeros((n + 1, *row), working)  # the last row takes what is skipped
    np.add.at(total, minimum(index.astype(np.uint64), n).astype(np.intp), converted(x, working))
    return converted(total[:n], dtype)


def softmax_grad(p: Any, label: Any, axis: int = -1, ignore: int | None = None, smoothing: float = 0.0) -> Tensor:
    """Return the gradient of the cross entropy at the logits, given their softmax `p`: `p` less the one-hot labels.

    `label` has the shape of `p` without `axis`. Where it equals `ignore`, the gradient is 0. With `smoothing`, the
    label's class is aimed at 1 - smoothing, and the other classes share the rest.
    """
    p, label = asarray(p), _as_integers("softmax_grad", label)
    shape = p.shape
    axis = normalize_axis_index(axis, len(shape))
    classes = shape[axis]
    if label.shape != shape[:axis] + shape[axis + 1 :]:
        raise ValueError(f"softmax_grad: label has shape {label.shape}, which is not {shape} without axis {axis}")
    if not 0 <= smoothing <= 1 or (smoothing and classes < 2):
        raise ValueError(f"softmax_grad: cannot share a smoothing of {smoothing} among {classes} classes")
    wrong = outside(label, classes) if ignore is None else outside(label, classes) & (label != ignore)
    if wrong.any():
        raise IndexError(
            f"softmax_grad: label {np.asarray(label)[np.asarray(wrong)][0]} is not among {classes} classes"
        )
    working, dtype = dtypes_for("exp", p.dtype)
    label = label[(slice(None),) * axis + (None,)]
    hot = label == positions_along(classes, len(shape) - axis - 1)
    if smoothing:
        hot = where(hot, working.type(1 - smoothing), working.type(smoothing / (classes - 1)))
    grad = converted(p, working) - hot
    return converted(grad if ignore is None else where(label == ignore, 0, grad), dtype)
