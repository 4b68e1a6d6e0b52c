"""Products of vectors and matrices. Matrix products go to BLAS; the others are lazy sums of element-wise products."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from mshadowpy._delegation import (
    DECLINED,
    PLAIN_TYPES,
    Declined,
    GivesTensor,
    as_operand,
    call_for_tensor,
    partly_overrides,
    through_numpy,
)
from mshadowpy._storage.device import is_host
from mshadowpy._tensor.matmul import dot, inner_of, vdot_of, vecdot_of
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.joining import stack
from mshadowpy.manipulation import moveaxis, unstack

__all__ = ["cross", "dot", "einsum", "inner", "kron", "matmul", "outer", "tensordot", "trace", "vdot", "vecdot"]

# With fewer elements than this in each operand, NumPy's einsum is done before ours has lined up the axes. So a pair
# takes a template, and more are left to NumPy.
MIN_LAZY_EINSUM = 1 << 13


def _crossed(a: Tensor, b: Any, *others: Any, **options: Any) -> Tensor | Declined:
    """Take the usual call of `np.cross`: on real vectors of three along the last axis."""
    if others or options or not isinstance(b, Tensor) or a.dtype != b.dtype or a.dtype.char not in PLAIN_TYPES:
        return DECLINED
    if not a.shape[-1:] == b.shape[-1:] == (3,) or a.ndim == b.ndim == 1:
        return DECLINED
    (ax, ay, az), (bx, by, bz) = unstack(a, axis=-1), unstack(b, axis=-1)
    return stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1).astype(a.dtype, "C", copy=False)


@templated(2)
def _blocks(a: Tensor, b: Tensor) -> Tensor:
    ndim = max(a.ndim, b.ndim)
    a, b = (x[(None,) * (ndim - x.ndim)] for x in (a, b))
    products: Tensor = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return products.reshape([*map(operator.mul, a.shape, b.shape, strict=True)])


def _kronecker(a: Tensor, /, b: Any) -> Tensor | Declined:
    block = as_operand(b)
    return _blocks(a, block) if block is not None and a.ndim and block.ndim else DECLINED


cross: GivesTensor = through_numpy(np.cross, _crossed)
inner: GivesTensor = through_numpy(np.inner, inner_of)
kron: GivesTensor = through_numpy(np.kron, _kronecker)
trace: GivesTensor = through_numpy(np.trace, Tensor.trace)
vdot: GivesTensor = through_numpy(np.vdot, vdot_of)


def _is_on_gpu(x: Any) -> bool:
    return isinstance(x, Tensor) and not is_host(x.device)


def matmul(x1: Any, x2: Any, /, out: Any = None, **others: Any) -> Tensor:
    """Return the matrix product, `x1 @ x2`."""
    if out is None and not others and isinstance(x1, Tensor):
        product: Tensor = x1 @ x2
        return product
    if _is_on_gpu(out) and not others:
        product = x1 @ x2
        if product.shape != out.shape:
            raise ValueError(f"matmul: the product has shape {product.shape}, and out {out.shape}")
        np.copyto(out, product)
        return out
    return call_for_tensor(np.matmul, x1, x2, out=out, **others)


@partly_overrides(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, /, b: Any, axes: Any = 2) -> Tensor | Declined:
    """Return the sum of products over `a`'s last and `b`'s first `axes` axes, or over two sequences of axes."""
    if not (_is_on_gpu(a) and isinstance(b, Tensor)):
        return DECLINED
    pairs = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = (normalize_axis_tuple(summed, x.ndim) for summed, x in zip(pairs, (a, b), strict=True))
    inner = [a.shape[axis] for axis in of_a]
    if inner != [b.shape[axis] for axis in of_b]:
        raise ValueError(f"tensordot: axes {of_a} of shape {a.shape} do not match axes {of_b} of shape {b.shape}")
    a, b = moveaxis(a, of_a, range(-len(inner), 0)), moveaxis(b, of_b, range(len(inner)))
    rows, cols = a.shape[: a.ndim - len(inner)], b.shape[len(inner) :]
    product: Tensor = a.reshape(math.prod(rows), math.prod(inner)) @ b.reshape(math.prod(inner), math.prod(cols))
    return product.reshape((*rows, *cols))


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
    if others or not (isinstance(x1, Tensor) and isinstance(x2, Tensor) and x1.ndim and x2.ndim):
        return DECLINED
    return vecdot_of(x1, x2) if axis == -1 else vecdot_of(moveaxis(x1, axis, -1), moveaxis(x2, axis, -1))


# An operand's rank; its permutation, unless its axes are in order; and the index that adds those it lacks, if any.
type Alignment = tuple[int, tuple[int, ...] | None, tuple[Any, ...] | None]


def _alignment(term: str, order: str) -> Alignment:
    axes = tuple(term.index(letter) for letter in order if letter in term)
    index = tuple(slice(None) if letter in term else None for letter in order)
    return len(term), None if list(axes) == sorted(axes) else axes, index if None in index else None


def _spelled_out(term: str, count: int) -> str:
    """Give the axes of an ellipsis letters that no user can, counted from the last as broadcasting does."""
    return term.replace("...", "".join(chr(ord("\N{GREEK SMALL LETTER ALPHA}") + at) for at in range(count))[::-1])


@functools.lru_cache(256)
def _parse(subscripts: str, ranks: tuple[int, ...]) -> tuple[list[Alignment], tuple[int, ...]] | None:
    """Return how to line up each operand's axes, and then the axes to sum.

    Return None for what is no product and sum: diagonals and mistakes.
    """
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    letters = "".join(term.replace("...", "", 1) for term in terms)
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in letters if letters.count(letter) == 1))
    if not (letters.isascii() and letters.isalpha() and set(output.replace("...", "", 1)) <= set(letters)):
        return None
    if len(terms) != len(ranks):
        return None
    counts = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks, strict=True)]
    if max(counts) and "..." not in output:
        return None
    terms = [_spelled_out(term, count) for term, count in zip(terms, counts, strict=True)]
    letters, output = "".join(terms), _spelled_out(output, max(counts))
    if any(len(set(term)) != len(term) for term in (*terms, output)):
        return None
    order = "".join(dict.fromkeys(output + letters))
    return [_alignment(term, order) for term in terms], tuple(range(len(output), len(order)))


def _summed(operands: Sequence[Tensor], subscripts: str) -> Tensor | Declined:
    parsed, dtype = _parse(subscripts, tuple([x.ndim for x in operands])), operands[0].dtype
    if parsed is None:
        return DECLINED
    alignments, summed = parsed
    if len(operands) == 1 and not summed:  # NumPy gives a view
        return DECLINED
    product: Any = None
    for x, (ndim, axes, index) in zip(operands, alignments, strict=True):
        if x.ndim != ndim or x.dtype is not dtype:  # with several dtypes, NumPy promotes them all first
            return DECLINED
        factor = x if axes is None else x.transpose(axes)
        factor = factor if index is None else factor[index]
        product = factor if product is None else product * factor
    total: Tensor = product.sum(summed, dtype)
    return total


@templated(2)
def _summed_pair(x: Tensor, y: Tensor, subscripts: str) -> Any:
    return _summed((x, y), subscripts)


@partly_overrides(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, **options: Any) -> Tensor | Declined:
    """Return a sum of products in Einstein's notation. On real numbers, with no diagonal, it is lazy."""
    if options or type(subscripts) is not str or not operands:
        return DECLINED
    is_small = True
    for x in operands:
        if not isinstance(x, Tensor) or x.dtype.char not in PLAIN_TYPES:
            return DECLINED
        is_small = is_small and x.size < MIN_LAZY_EINSUM and is_host(x.device)
    if not is_small:
        return _summed(operands, subscripts)
    total: Tensor | Declined = _summed_pair(*operands, subscripts) if len(operands) == 2 else DECLINED
    return total
