"""Which of some bins or members the elements fall in, and how many in each."""

import functools
import operator
from typing import Any

import numpy as np

from mshadowpy._delegation import (
    DECLINED,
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
from mshadowpy.sorting import searchsorted

__all__ = ["bincount", "histogram", "isin"]

# Chosen with `python -m bench.sweep histogram isin`.
MIN_BINNED = 1 << 14  # elements
MAX_BINS = 1 << 12  # with more, NumPy's arithmetic finds a bin sooner than a search does
PIECE = 1 << 18  # elements whose bins are held at once
MAX_COMPARED = 24  # members; more are searched

_EXACT_INTEGERS = 2**53  # in float64
_REAL_TYPES = np.typecodes["AllInteger"] + "fd"

bincount: GivesTensor = through_numpy(np.bincount, bincount_of)


def _binned(
    x: Tensor, /, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Tensor, Tensor] | Declined:
    """Take a histogram with no weights. NumPy draws the edges, from the extremes alone, and has the errors."""
    if weights is not None or isinstance(bins, str) or x.size < MIN_BINNED or not is_host(x.device):
        return DECLINED
    if x.dtype.char not in _REAL_TYPES or not (range is None or type(range) in (tuple, list)):
        return DECLINED
    needs_extremes = range is None and np.ndim(bins) == 0
    ends = evaluate(x.min(keepdims=True), x.max(keepdims=True), x)[:2] if needs_extremes else ()
    edges = call_for_tensor(np.histogram_bin_edges, np.array([end.item() for end in ends], x.dtype), bins, range)
    if not 1 < len(edges) <= MAX_BINS or edges.dtype.char not in _REAL_TYPES:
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
    elif is_real_float(x) and members.dtype.char in _REAL_TYPES and members.size <= x.size and is_host(x.device):
        table = np.sort(members)
        table = table[: max(np.searchsorted(table, np.nan), 1)]
        found = take(table, searchsorted(table, x), mode="clip") == x
    else:
        return DECLINED
    result: Tensor = (~found if invert else found).astype(bool, "C", copy=False)
    return result


histogram: GivesTensors = through_numpy(np.histogram, _binned)
isin: GivesTensor = through_numpy(np.isin, _among)
