"""Products of vectors and matrices. Matrix products go to BLAS; the others are lazy sums of element-wise products."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from mshadowpy._delegation import (
    DECLINED,
    Declined,
    GivesTensor,
    as_operand,
    call_for_tensor,
    is_real_float,
    partly_overrides,
    through_numpy,
)
from mshadowpy._tensor.matmul import dot
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.manipulation import moveaxis

__all__ = ["cross", "dot", "einsum", "inner", "kron", "matmul", "outer", "tensordot", "trace", "vdot", "vecdot"]

# With fewer elements than this in each operand, NumPy's einsum is done before ours has lined up the axes.
MIN_LAZY_EINSUM = 1 << 13

cross: GivesTensor = through_numpy(np.cross)
inner: GivesTensor = through_numpy(np.inner)
kron: GivesTensor = through_numpy(np.kron)
tensordot: GivesTensor = through_numpy(np.tensordot)
trace: GivesTensor = through_numpy(np.trace)
vdot: GivesTensor = through_numpy(np.vdot)


def matmul(x1: Any, x2: Any, /, out: Any = None, **others: Any) -> Tensor:
    """Return the matrix product, `x1 @ x2`."""
    if out is None and not others and isinstance(x1, Tensor):
        product: Tensor = x1 @ x2
        return product
    return call_for_tensor(np.matmul, x1, x2, out=out, **others)


@partly_overrides(np.outer)
def outer(a: Any, /, b: Any, out: Any = None) -> Tensor | Declined:
    """Return the product of each element of `a` with each of `b`, as a matrix."""
    x, y = as_operand(a), as_operand(b)
    if out is not None or x is None or y is None:
        return DECLINED
    return x.reshape(-1)[:, None] * y.reshape(-1)


@partly_overrides(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1, **others: Any) -> Tensor | Declined:
    """Return the dot products of vectors along an axis, of which the first is conjugated."""
    if others or not (is_real_float(x1) and is_real_float(x2) and x1.ndim and x2.ndim):
        return DECLINED
    if axis != -1:
        x1, x2 = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    if x1.shape[-1] != x2.shape[-1]:
        raise ValueError(f"vecdot: the vectors have {x1.shape[-1]} and {x2.shape[-1]} elements")
    products: Tensor = x1 * x2
    return products.sum(-1)


@functools.lru_cache(256)
def _parse(subscripts: str) -> tuple[list[tuple[list[int], tuple[Any, ...]]], tuple[int, ...]] | None:
    """Return for each operand the permutation and the index that line its axes up, and then the axes to sum.

    Return None for what is no product and sum: diagonals, ellipses and mistakes.
    """
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    letters = "".join(terms)
    if not arrow:
        output = "".join(sorted(letter for letter in letters if letters.count(letter) == 1))
    if not (letters.isascii() and letters.isalpha() and set(output) <= set(letters)):
        return None
    if any(len(set(term)) != len(term) for term in (*terms, output)):
        return None
    order = "".join(dict.fromkeys(output + letters))
    alignments = [
        (
            [term.index(letter) for letter in order if letter in term],
            tuple(slice(None) if letter in term else None for letter in order),
        )
        for term in terms
    ]
    return alignments, tuple(range(len(output), len(order)))


@partly_overrides(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, **options: Any) -> Tensor | Declined:
    """Return a sum of products in Einstein's notation. On large floats, with no ellipsis or diagonal, it is lazy."""
    for x in operands:
        if getattr(x, "size", 0) >= MIN_LAZY_EINSUM:
            break
    else:
        return DECLINED
    if options or len(operands) < 2 or type(subscripts) is not str or not all(map(is_real_float, operands)):
        return DECLINED
    parsed = _parse(subscripts)
    if parsed is None or [len(axes) for axes, _ in parsed[0]] != [x.ndim for x in operands]:
        return DECLINED
    if len({x.dtype for x in operands}) > 1:  # NumPy promotes them all before the first product
        return DECLINED
    alignments, summed = parsed
    factors = [x.transpose(*axes)[index] for x, (axes, index) in zip(operands, alignments, strict=True)]
    product: Tensor = functools.reduce(operator.mul, factors)
    return product.sum(summed)
