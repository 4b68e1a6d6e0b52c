"""Whether a result is NumPy's. A wrong result does not score."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Room for another order of summation, fused multiply-add and other math libraries; far too little for a wrong formula.
TOLERANCE = {"float32": 1e-4, "float64": 1e-10}
# The share of boolean or integer results that such rounding may tip over a threshold.
TIPPED_SHARE = 1e-4


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def fault(result: Any, expected: list[NDArray[Any]], exact: bool, as_array: Callable[..., Any] = np.asarray) -> str:
    """What is wrong with `result`, or nothing. `as_array` gives it the type of the expected arrays."""
    results = as_tuple(result)
    if len(results) != len(expected):
        return f"{len(results)} results, NumPy gives {len(expected)}"
    for value, wanted in zip(results, expected, strict=True):
        # numba returns a scalar of any precision as a Python float.
        actual = as_array(value, wanted.dtype if type(value) is float else None)
        if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
            return f"{actual.dtype}{list(actual.shape)}, NumPy gives {wanted.dtype}{list(wanted.shape)}"
        if wrong := _wrong_elements(actual, wanted, exact):
            return f"{wrong} of {wanted.size} elements differ from NumPy's{' bits' if exact else ''}"
    return ""


def _wrong_elements(actual: NDArray[Any], wanted: NDArray[Any], exact: bool) -> int:
    bits = f"u{wanted.itemsize}"
    differing = int(np.count_nonzero(actual.view(bits) != wanted.view(bits)))
    if exact or not differing:
        return differing
    if wanted.dtype.kind != "f":
        return differing if differing > TIPPED_SHARE * wanted.size else 0
    magnitude = np.abs(wanted)
    magnitude += magnitude.mean()  # where terms cancel, the error is that of the terms
    magnitude *= TOLERANCE[wanted.dtype.name]
    return wanted.size - int(np.count_nonzero(np.abs(actual - wanted) <= magnitude))
