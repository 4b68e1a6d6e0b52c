"""The dtypes, and questions about them. They are NumPy's own objects; bfloat16 is that of ml_dtypes."""

import builtins
from typing import Any

import numpy as np
from numpy import (
    bool,
    clongdouble,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    longdouble,
    uint8,
    uint16,
    uint32,
    uint64,
)
lazy import ml_dtypes

from mshadowpy._delegation import overrides
from mshadowpy._tensor.trifles import can_cast, dtype_of, result_type

__all__ = [
    "bool", "can_cast", "clongdouble", "complex64", "complex128", "finfo", "float16", "float32", "float64", "iinfo",
    "int8", "int16", "int32", "int64", "isdtype", "longdouble", "result_type", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

overrides(np.result_type)(result_type)
overrides(np.can_cast)(can_cast)


def _is_bfloat16(dtype: Any) -> builtins.bool:
    """By name, so that ml_dtypes is imported only by programs that use it."""
    return getattr(getattr(dtype, "type", dtype), "__name__", None) == "bfloat16"


def finfo(type: Any, /) -> np.finfo[Any]:
    """Return the limits of a floating-point dtype, or of that of a tensor."""
    dtype = dtype_of(type)
    if _is_bfloat16(dtype):
        return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return np.finfo(dtype)


def iinfo(type: Any, /) -> np.iinfo[Any]:
    """Return the limits of an integer dtype, or of that of a tensor."""
    return np.iinfo(dtype_of(type))


def isdtype(dtype: Any, kind: Any) -> builtins.bool:
    """Say whether a dtype is of a kind: another dtype, a name such as "real floating", or a tuple of those."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not (_is_bfloat16(dtype) or _is_bfloat16(kind)):
        return np.isdtype(dtype, kind)
    return np.isdtype(float16, kind) if isinstance(kind, str) else np.dtype(dtype) == kind
