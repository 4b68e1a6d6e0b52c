"""Element-wise functions that are formulas over the others. Each is lazy, and rounds step by step as NumPy's does."""

from typing import Any

import numpy as np

from mshadowpy._delegation import (
    DECLINED,
    Declined,
    as_operand,
    as_tensor,
    call_for_tensor,
    is_real_float,
    overrides,
    partly_overrides,
)
from mshadowpy._tensor.fallback import undispatched
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor, add_method
from mshadowpy._tensor.trifles import imag, real, result_type
from mshadowpy.creation import zeros_like
from mshadowpy.elementwise import arctan2, isfinite, isnan, rint, sin, where

__all__ = [
    "allclose", "angle", "array_equal", "imag", "isclose", "isneginf", "isposinf", "nan_to_num", "polyval", "real",
    "round", "select", "sinc",
]  # fmt: skip

EXACT_POWERS_OF_TEN = 22  # beyond this, NumPy's scale is not Python's

_round = undispatched(np.round)
OVERRIDES.update({np.real: real, np.imag: imag})


@partly_overrides(np.angle)
def angle(z: Any, /, deg: bool = False) -> Tensor | Declined:
    """Return the angles of complex numbers, in radians or degrees."""
    z = as_tensor(z)
    if z.dtype.kind not in "biufc" or not z.ndim:
        return DECLINED
    radians = arctan2(z.imag, z.real) if z.dtype.kind == "c" else arctan2(0, z)
    return radians * (180 / np.pi) if deg else radians


@overrides(np.round, np.around)
def round(x: Any, /, decimals: int = 0, out: Any = None) -> Tensor:
    """Round to a number of decimals, with ties to even."""
    x = as_tensor(x)
    plain = out is None and type(decimals) is int and abs(decimals) <= EXACT_POWERS_OF_TEN and x.ndim
    if plain and x.dtype.kind in "iu" and decimals >= 0:
        return x.astype(x.dtype)
    if not plain or x.dtype.kind != "f":
        return call_for_tensor(_round, x, decimals, out)
    if decimals == 0:
        return rint(x)
    scale = 10.0 ** abs(decimals)
    rounded = rint(x * scale) / scale if decimals > 0 else rint(x / scale) * scale
    return rounded.astype(x.dtype, "F" if x.flags.f_contiguous else "C", copy=False)


add_method("round", round)


@partly_overrides(np.isposinf)
def isposinf(x: Any, /, out: Any = None) -> Tensor | Declined:
    """Return where the elements are positive infinity."""
    x = as_tensor(x)
    return x == np.inf if out is None and x.dtype.kind in "biuf" else DECLINED


@partly_overrides(np.isneginf)
def isneginf(x: Any, /, out: Any = None) -> Tensor | Declined:
    """Return where the elements are negative infinity."""
    x = as_tensor(x)
    return x == -np.inf if out is None and x.dtype.kind in "biuf" else DECLINED


@partly_overrides(np.nan_to_num)
def nan_to_num(
    x: Any, /, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Tensor | Declined:
    """Replace NaN with `nan`, and infinities with the dtype's extremes or with the numbers given."""
    x = as_tensor(x)
    if copy is not True or x.dtype.kind not in "biuf" or not x.ndim:
        return DECLINED
    x = x.astype(x.dtype)  # the result has the strides of a copy, which on a broadcast are not those of a ufunc
    if x.dtype.kind != "f":
        return x
    if not all(given is None or type(given) in (int, float) for given in (nan, posinf, neginf)):
        return DECLINED
    limits = np.finfo(x.dtype)
    finite = where(x == np.inf, limits.max if posinf is None else posinf, x)
    finite = where(x == -np.inf, limits.min if neginf is None else neginf, finite)
    return where(isnan(x), nan, finite)


def _number_or_operand(x: Any) -> Any:
    """A Python number stays one, so that it does not take part in promotion."""
    return x if type(x) in (int, float, complex) else as_operand(x)


def _close(a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool) -> Tensor | None:
    x, y, rtol, atol = operands = [_number_or_operand(each) for each in (a, b, rtol, atol)]
    if any(each is None for each in operands) or not (getattr(x, "ndim", 0) or getattr(y, "ndim", 0)):
        return None
    y = y.astype(np.result_type(y.dtype, 1.0), copy=False) if isinstance(y, Tensor) else y * 1.0
    close: Tensor = (abs(x - y) <= atol + rtol * abs(y)) & isfinite(y) | (x == y)
    return close | isnan(x) & isnan(y) if equal_nan else close


@partly_overrides(np.isclose)
def isclose(a: Any, /, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Tensor | Declined:
    """Return where `a` is within `atol + rtol * abs(b)` of `b`."""
    close = _close(a, b, rtol, atol, equal_nan)
    return DECLINED if close is None else close


@partly_overrides(np.allclose)
def allclose(a: Any, /, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool | Declined:
    """Say whether `isclose` holds everywhere."""
    close = _close(a, b, rtol, atol, equal_nan)
    return DECLINED if close is None else bool(close.all())


@partly_overrides(np.array_equal)
def array_equal(a1: Any, /, a2: Any, equal_nan: bool = False) -> bool | Declined:
    """Say whether two tensors have the same shape and elements."""
    if equal_nan or not (isinstance(a1, Tensor) and isinstance(a2, Tensor)):
        return DECLINED
    return a1.shape == a2.shape and bool((a1 == a2).all())


@partly_overrides(np.sinc)
def sinc(x: Any, /) -> Tensor | Declined:
    """Return `sin(pi * x) / (pi * x)`, which is 1 at 0."""
    if not isinstance(x, Tensor) or not (x.dtype.kind in "biu" or is_real_float(x)) or not x.ndim:
        return DECLINED
    radians = np.pi * x
    return where(radians == 0, 1, sin(radians) / radians)


def _as_choice(x: Any, dtype: np.dtype[Any], casting: Any) -> Any:
    """Unlike `where`, NumPy's `select` makes an array of a Python number, and casts that."""
    return x.astype(dtype, copy=False) if isinstance(x, Tensor) else np.array(x).astype(dtype, casting=casting)[()]


@partly_overrides(np.select)
def select(condlist: Any, /, choicelist: Any, default: Any = 0) -> Tensor | Declined:
    """Return, at each place, the choice of the first condition that holds there; or else `default`."""
    if not {type(condlist), type(choicelist)} <= {list, tuple} or not 0 < len(condlist) == len(choicelist):
        return DECLINED
    choices = [_number_or_operand(each) for each in (*choicelist, default)]
    if any(each is None for each in choices):
        return DECLINED
    if not all(isinstance(each, Tensor) and each.dtype == bool and each.ndim for each in condlist):
        return DECLINED
    dtype = result_type(*choices)
    chosen = _as_choice(choices.pop(), dtype, "unsafe")
    for condition, choice in zip(condlist[::-1], choices[::-1], strict=True):
        chosen = where(condition, _as_choice(choice, dtype, "same_kind"), chosen)
    result: Tensor = chosen.astype(dtype, "C", copy=False)
    return result


@partly_overrides(np.polyval)
def polyval(p: Any, /, x: Any) -> Tensor | Declined:
    """Return a polynomial's values at `x`, by Horner's rule. The highest power's coefficient comes first."""
    coefficients = as_operand(p)
    if coefficients is None or coefficients.ndim != 1 or not isinstance(x, Tensor):
        return DECLINED
    y = zeros_like(x)
    for coefficient in coefficients.numpy():
        y = y * x + coefficient
    return y
