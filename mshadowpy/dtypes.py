"""The dtypes. They are NumPy's own objects; bfloat16 is that of ml_dtypes."""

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

__all__ = [
    "bool", "clongdouble", "complex64", "complex128", "float16", "float32", "float64", "int8", "int16", "int32",
    "int64", "longdouble", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip
