"""Bins and sets: which of them the elements fall in, and how many in each."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mshadowpy._delegation import (
    DECLINED,
    PLAIN_TYPES,
    Declined,
    GivesTensor,
    GivesTensors,
    as_operand,
    call_for_tensor,
    is_real_float,
    through_numpy,
)
from mshadowpy._storage.device import is_host
from mshadowpy._tensor.convert import adopt
from mshadowpy._tensor.evaluate import evaluate
from mshadowpy._tensor.tallies import bincount_of
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.gathering import take
from mshadowpy.sorting import flatnonzero, searchsorted

__all__ = ["bincount", "histogram", "isin", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]

# Chosen with `python -m bench.sweep histogram isin unique`.
MIN_BINNED = 1 << 14  # elements
MAX_BINS = 1 << 12  # with more, NumPy's arithmetic finds a bin sooner than a search does
PIECE = 1 << 18  # elements whose bins are held at once
MIN_TALLIED = 1 << 11  # elements; fewer are sorted
MAX_COMPARED = 24  # members; more are searched

_EXACT_INTEGERS = 2**53  # in float64

bincount: GivesTensor = through_numpy(np.bincount, bincount_of)


def _extremes(x: Tensor) -> list[Any]:
    return [end.item() for end in evaluate(x.min(keepdims=True), x.max(keepdims=True), x)[:2]]


def _binned(
    x: Tensor, /, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Tensor, Tensor] | Declined:
    """Take a histogram with no weights. NumPy draws the edges, from the extremes alone, and has the errors."""
    if weights is not None or isinstance(bins, str) or x.size < MIN_BINNED or not is_host(x.device):
        return DECLINED
    if x.dtype.char not in PLAIN_TYPES or not (range is None or type(range) in (tuple, list)):
        return DECLINED
    needs_extremes = range is None and np.ndim(bins) == 0
    edges = call_for_tensor(
        np.histogram_bin_edges, np.array(_extremes(x) if needs_extremes else (), x.dtype), bins, range
    )
    if not 1 < len(edges) <= MAX_BINS or edges.dtype.char not in PLAIN_TYPES:
        return DECLINED
    limits = np.array(edges, np.float64)
    if not abs(limits).max() < _EXACT_INTEGERS:
        return DECLINED
    limits[-1] = np.nextafter(limits[-1], np.inf)  # the last bin has both its edges
    flat, totals = x.reshape(-1), np.zeros(len(edges) + 1, np.intp)
    for start in np.arange(0, x.size, PIECE):
        totals += bincount(searchsorted(limits, flat[start : start + PIECE], "right"), None, len(totals)).numpy()
    counts = adopt(totals[1:-1].copy())
    return counts / np.diff(edges).astype(np.float64) / counts.sum() if density else counts, edges


def _among(
    x: Tensor, /, test_elements: Any, assume_unique: Any = False, invert: Any = False, *, kind: Any = None
) -> Tensor | Declined:
    """Compare with a few members lazily, and search more. NumPy has a table for integers."""
    given = as_operand(test_elements)
    if given is None or kind is not None or not (x.ndim and x.size and given.size):
        return DECLINED
    if not is_host(given.device) or x.dtype.kind not in "biufc" or given.dtype.kind not in "biufc":
        return DECLINED
    members = given.numpy().ravel()
    if members.size <= MAX_COMPARED:
        found = functools.reduce(operator.or_, [x == member for member in members])
    elif is_real_float(x) and members.dtype.char in PLAIN_TYPES and members.size <= x.size and is_host(x.device):
        table = np.sort(members)
        table = table[: max(np.searchsorted(table, np.nan), 1)]
        found = take(table, searchsorted(table, x), mode="clip") == x
    else:
        return DECLINED
    result: Tensor = (~found if invert else found).astype(bool, "C", copy=False)
    return result


def _distinct(
    x: Tensor,
    /,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
    sorted: Any = True,
) -> Any:
    """Integers in a range that is no longer than they are many, such as labels, are tallied."""
    if x.size < MIN_TALLIED or return_index or axis is not None or not sorted:
        return DECLINED
    if x.dtype.kind not in "iu" or not is_host(x.device):
        return DECLINED
    low, high = _extremes(x)
    if high - low >= x.size or high >= _EXACT_INTEGERS:
        return DECLINED
    low = 0 if low >= 0 and high < x.size else low
    steps = (x.astype(np.intp) - low if low else x).reshape(-1)
    counts = bincount(steps)
    present = flatnonzero(counts)
    results = [(present + low).astype(x.dtype)]
    if return_inverse:
        results.append(take((counts != 0).cumsum() - 1, steps, mode="clip").reshape(x.shape))
    if return_counts:
        results.append(counts[present])
    return tuple(results) if len(results) > 1 else results[0]


unique: Callable[..., Any] = through_numpy(np.unique, _distinct)
unique_all: Callable[..., Any] = through_numpy(np.unique_all)
unique_counts: Callable[..., Any] = through_numpy(np.unique_counts)
unique_inverse: Callable[..., Any] = through_numpy(np.unique_inverse)
histogram: GivesTensors = through_numpy(np.histogram, _binned)
isin: GivesTensor = through_numpy(np.isin, _among)


def unique_values(x: Any, /) -> Tensor:
    """Return the distinct elements, in order. The standard leaves the order open, but scikit-learn relies on it."""
    values: Tensor = unique(x, equal_nan=False)
    return values
