"""Casts over the primitives. A 16-bit float is carried as its bits, in a uint16, and computed in float32."""

import numpy as np

from mshadowpy._ops.builder import DType, Value, select

FLOAT32 = np.dtype(np.float32)


def kind(dtype: DType) -> str:
    """Return NumPy's letter for the dtype's family, with bfloat16 among the floats."""
    return "f" if dtype.kind == "V" else dtype.kind


def is_half(dtype: DType) -> bool:
    """Say whether this is float16 or bfloat16."""
    return kind(dtype) == "f" and dtype.itemsize == 2


def has_carrier(dtype: DType) -> bool:
    """Say whether a value can hold this dtype: complex numbers and long doubles stay in NumPy's loops."""
    return dtype.kind != "c" and dtype.char != "g"


def carrier(dtype: DType) -> DType:
    """Return the dtype of the values that hold elements of `dtype`."""
    return np.dtype(np.uint16) if is_half(dtype) else dtype


def widen(x: Value, dtype: DType) -> Value:
    """Return a carried element of `dtype` as a number to compute with."""
    if not is_half(dtype):
        return x
    if dtype == np.float16:
        return x.view(np.float16).astype(FLOAT32)
    return (x.astype(np.uint32) << 16).view(FLOAT32)


def narrow(x: Value, dtype: DType) -> Value:
    """Round the result of a computation on widened elements to `dtype`, to nearest even."""
    if not is_half(dtype):
        return x
    if dtype == np.float16:
        return x.astype(np.float16).view(np.uint16)
    bits = x.view(np.uint32)
    rounded = select(x.ne(x), bits | 0x400000, bits + 0x7FFF + ((bits >> 16) & 1))
    return (rounded >> 16).astype(np.uint16)


def _truncate(x: Value, dtype: type[np.signedinteger], beyond: float) -> Value:
    """The choice is made among floats, where the comparison has left its mask."""
    return select(abs(x) < -float(np.iinfo(dtype).min), x, beyond).astype(dtype)


def _wrap_to_uint32(x: Value) -> tuple[Value]:
    return (_truncate(x, np.int64, 0).astype(np.uint32),)


def _float_to_integer(x: Value, target: DType) -> Value:
    """Truncate. What C leaves open is settled as x86 does it: the lowest int32 or int64, which then wraps."""
    if target == np.uint64:
        high = x >= 2.0**63
        low = _truncate(select(high, x - 2.0**63, x), np.int64, -(2.0**63)).view(target)
        return select(high, low ^ (1 << 63), low)
    if target == np.uint32:  # few processors convert vectors to int64
        usual = _truncate(x, np.int32, 0).view(target)
        return x.builder.patch(abs(x) >= 2.0**31, (usual,), _wrap_to_uint32, x)[0]
    if target.itemsize < 4:
        return _truncate(x, np.int32, 0).astype(target)
    return _truncate(x, target.type, float(np.iinfo(target).min))


def _round_to_odd(x: Value) -> Value:
    """Return a float64 as a float32 whose last bit is set if any were lost, so that rounding it again is harmless."""
    nearest = x.astype(FLOAT32)
    size, near_size = abs(x), abs(nearest.astype(np.float64))
    truncated = nearest.view(np.uint32) - (near_size > size).astype(np.uint32)
    return (truncated | near_size.ne(size).astype(np.uint32)).view(FLOAT32)


def can_cast(source: DType, target: DType) -> bool:
    """Say whether `cast` covers these dtypes."""
    return has_carrier(source) and has_carrier(target)


def cast(x: Value, source: DType, target: DType) -> Value:
    """Convert a carried element of `source` to one of `target`."""
    if source == target:
        return x
    if source == np.float64 and is_half(target):  # which few processors do in one step
        return narrow(_round_to_odd(x), target)
    if is_half(source) or is_half(target):  # the planner has made the other one float32
        return narrow(widen(x, source), target)
    if x.dtype.kind == "f" and target.kind in "iu":
        return _float_to_integer(x, target)
    return x.astype(target)
