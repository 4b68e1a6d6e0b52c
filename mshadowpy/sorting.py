"""Sorting, searching and order statistics. Each runs at once, and NumPy does most."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mshadowpy._delegation import GivesTensor, GivesTensors, call_for_tensor, partly_overrides, through_numpy
from mshadowpy._tensor import bisection
from mshadowpy._tensor.nonzero import argwhere_of, flatnonzero_of, nonzero_of
from mshadowpy._tensor.tensor import Tensor, add_method

__all__ = [
    "argpartition", "argsort", "argwhere", "digitize", "flatnonzero", "interp", "median", "nonzero", "partition",
    "percentile", "quantile", "searchsorted", "sort",
]  # fmt: skip

argpartition: GivesTensor = through_numpy(np.argpartition, Tensor.argpartition)
argwhere: GivesTensor = through_numpy(np.argwhere, argwhere_of)
digitize: GivesTensor = partly_overrides(np.digitize)(bisection.digitize)
flatnonzero: GivesTensor = through_numpy(np.flatnonzero, flatnonzero_of)
interp: GivesTensor = partly_overrides(np.interp)(bisection.interp)
median: GivesTensor = through_numpy(np.median)
nonzero: GivesTensors = through_numpy(np.nonzero, nonzero_of)
partition: GivesTensor = through_numpy(np.partition)
percentile: GivesTensor = through_numpy(np.percentile)
quantile: GivesTensor = through_numpy(np.quantile)
searchsorted: GivesTensor = partly_overrides(np.searchsorted)(bisection.searchsorted)
add_method("searchsorted", searchsorted)


_sort: GivesTensor = through_numpy(np.sort)
_argsort: GivesTensor = through_numpy(np.argsort, Tensor.argsort)


def _in_falling_order(function: Callable[..., Any], x: Any, axis: int | None, kind: Any) -> Any:
    """NumPy sorts bfloat16 only upwards, and takes no `kind` downwards. It knows a kind by its first letter."""
    function((), kind=kind)  # which raises for a bad one
    array = np.asarray(x)
    keys = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
    result = function(keys, axis, stable=kind is not None and kind[0] in "smSM", descending=True)
    return result.astype(array.dtype, copy=False) if function is np.sort else result


def sort(
    x: Any, /, axis: int | None = -1, kind: Any = None, *, descending: bool = False, stable: bool | None = None
) -> Tensor:
    """Return the elements in order along an axis, with NaN last in either direction.

    Only zeros of both signs can show whether a sort is stable, so by default it is the fastest instead.
    """
    kind = kind or ("stable" if stable else None)
    return call_for_tensor(_in_falling_order, np.sort, x, axis, kind) if descending else _sort(x, axis, kind)


def argsort(
    x: Any, /, axis: int | None = -1, kind: Any = None, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """Return the positions that sort along an axis. Ties keep their order, unless `stable` is false."""
    kind = kind or ("stable" if stable else None)
    return call_for_tensor(_in_falling_order, np.argsort, x, axis, kind) if descending else _argsort(x, axis, kind)
