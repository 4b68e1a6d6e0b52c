"""How near to NumPy's a result must be, by the promises in docs/differences.md, and whether it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import mshadowpy as ms
from bench.fuzz.calls import Rule

MATH_ULPS = 8  # our 2, and NumPy's own error
MODERATE = 1e3
INEXACT = "fcV"  # kinds of dtype; bfloat16's is V

_finfo: Callable[[Any], Any] = ml_dtypes.finfo


@dataclass(frozen=True)
class Margin:
    """The error that is allowed, in units of the result's epsilon. With any margin, zeros may differ in sign."""

    relative: float = 0.0
    absolute: float = 0.0


OPEN = Margin(np.inf, np.inf)  # only the dtype and shape are fixed


def _parts(array: NDArray[Any]) -> list[NDArray[Any]]:
    if array.dtype.kind == "c":
        return [array.real, array.imag]
    return [array.astype(np.float32) if array.dtype.kind == "V" else array]


def _largest(parts: list[NDArray[Any]]) -> float:
    return max((float(np.abs(part[np.isfinite(part)]).max(initial=0)) for part in parts), default=0.0)


def _fits(floats: list[NDArray[Any]], dtype: np.dtype[Any]) -> bool:
    low, high = float(np.iinfo(dtype).min) - 1, float(np.iinfo(dtype).max)
    return all(((part > np.float64(low)) & (part < np.float64(high))).all() for part in floats)


def _order_margin(rule: Rule, inputs: list[NDArray[Any]], dtypes: list[np.dtype[Any]]) -> Margin | None:
    parts = [part.astype(np.longdouble) for each in inputs for part in _parts(each)]
    largest, size = _largest(parts), max(each.size for each in inputs)
    digits = min(_finfo(dtype).nmant for dtype in dtypes if dtype.kind in INEXACT)
    whole = all(np.array_equal(part, np.rint(part), equal_nan=True) for part in parts)
    finite = all(np.isfinite(part).all() for part in parts)
    if largest > MODERATE or (not finite and any(dtype.kind == "c" for dtype in dtypes)):
        return OPEN
    if rule is Rule.SUM and whole and size * largest**2 < 2**digits:
        return Margin()
    if digits <= 10 and size * largest**2 > 2**digits:
        return OPEN  # NumPy accumulates in 16 bits
    if not whole and any(((part != 0) & (np.abs(part) < 1 / MODERATE**2)).any() for part in parts):
        return OPEN  # a product may underflow in one order and not in another
    error = (16 + size**0.5) * 2.0**-digits / min(float(_finfo(d).eps) for d in dtypes if d.kind in INEXACT)
    return Margin(error, error * largest**2 * (size**0.5 if rule is Rule.SUM else 1))


def _complex_margin(floats: list[NDArray[Any]]) -> Margin | None:
    """NumPy's complex products are fused multiply-adds at some strides and not at others."""
    if all((np.abs(part) < MODERATE).all() and (part == np.rint(part)).all() for part in floats):
        return None
    return Margin(MATH_ULPS, MATH_ULPS * _largest(floats) ** 2) if _largest(floats) < MODERATE else OPEN


def margin(rule: Rule, inputs: list[NDArray[Any]], outputs: list[np.dtype[Any]]) -> Margin | None:
    """Return None where the bits are fixed. `inputs` are the values that a statement read."""
    dtypes = [*(each.dtype for each in inputs), *outputs]
    if not any(dtype.kind in INEXACT for dtype in dtypes):
        return None
    floats = [part for each in inputs if each.dtype.kind in INEXACT for part in _parts(each)]
    integers = [dtype for dtype in outputs if dtype.kind in "iu"]
    if rule in (Rule.CAST, Rule.SUM, Rule.STATISTIC) and not all(_fits(floats, dtype) for dtype in integers):
        return OPEN
    if rule is Rule.BITS:
        unseen = any(dtype.char in "gG" for dtype in dtypes)  # a long double has bytes that hold nothing
        return OPEN if unseen or any(np.isnan(part).any() for part in floats) else None
    if rule in (Rule.SUM, Rule.STATISTIC):
        return _order_margin(rule, inputs, dtypes)
    if rule is Rule.MATH:
        # NumPy takes a root for an exponent of 0.5 that is broadcast, and then -inf gives NaN in the place of inf.
        broadcast = any(each.shape != inputs[0].shape or each.size == 1 for each in inputs)
        root = broadcast and all(any((part == value).any() for part in floats) for value in (0.5, -np.inf))
        return OPEN if root else Margin(MATH_ULPS)
    if rule is Rule.EXTREME and any(each.dtype.kind == "c" and np.isnan(each).any() for each in inputs):
        return OPEN  # which of the numbers that hold a NaN is taken
    if rule is Rule.EXTREME and any((np.signbit(part) & (part == 0)).any() for part in floats):
        return Margin()
    return _complex_margin(floats) if rule is Rule.EXACT and any(dtype.kind == "c" for dtype in dtypes) else None


def _wrong(actual: NDArray[Any], expected: NDArray[Any], allowed: Margin | None) -> NDArray[Any]:
    if expected.dtype.kind not in INEXACT:
        return np.asarray(actual != expected)
    wrong = np.zeros(expected.shape, bool)
    for ours, theirs in zip(_parts(actual), _parts(expected), strict=True):
        differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        if allowed is None:
            differs |= (np.signbit(ours) != np.signbit(theirs)) & (theirs == 0)
        else:
            info = _finfo(expected.dtype)
            size = np.maximum(np.abs(expected), info.tiny).astype(np.longdouble)
            near = np.abs(ours - theirs) <= (size * allowed.relative + allowed.absolute) * np.longdouble(info.eps)
            differs &= ~(near & np.isfinite(theirs))
        wrong |= differs
    return wrong


def _moving_strides(array: Any) -> list[int]:
    return [stride for stride, extent in zip(array.strides, array.shape, strict=True) if extent > 1 and array.size]


def _is_scalar(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def difference(actual: Any, expected: Any, allowed: Margin | None, strides: bool) -> str:
    """Say how a result differs from NumPy's, or nothing if it does not."""
    if isinstance(expected, tuple | list):
        if not isinstance(actual, tuple | list) or len(actual) != len(expected):
            return f"{actual!r} for a sequence of {len(expected)}"
        faults = (difference(*pair, allowed, strides) for pair in zip(actual, expected, strict=True))
        return next(filter(None, faults), "")
    if not isinstance(expected, np.ndarray | np.generic):
        value = actual.item() if isinstance(actual, ms.Tensor | np.generic) and not actual.ndim else actual
        same = allowed is OPEN or value == expected or (value != value and expected != expected)
        return "" if same and type(value) is type(expected) else f"{actual!r}, not {expected!r}"
    if not isinstance(actual, ms.Tensor | np.ndarray | np.generic):
        return f"{actual!r}, not {expected!r}"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if not expected.ndim and _is_scalar(actual) != _is_scalar(expected):
        return f"{'an array' if _is_scalar(expected) else 'a scalar'}, not {type(expected).__name__}"
    if strides and actual.strides != expected.strides and _moving_strides(actual) != _moving_strides(expected):
        return f"strides {actual.strides}, not {expected.strides}, at shape {expected.shape}"
    ours, theirs = np.asarray(actual), np.asarray(expected)
    if allowed is OPEN or ours.tobytes() == theirs.tobytes() or not (wrong := _wrong(ours, theirs, allowed)).any():
        return ""
    first = np.argwhere(wrong)[:1].tolist()
    return f"{wrong.sum()} of {wrong.size} differ, from {first}: {ours[wrong][:3]!r}, not {theirs[wrong][:3]!r}"
