"""The dtypes that an operator of several steps computes in, so that it rounds to a 16-bit float only once."""

from functools import cache
from typing import Any

import numpy as np

from mshadowpy._tensor.tensor import Tensor

type DType = "np.dtype[Any]"


@cache
def dtypes_for(operation: str, dtype: DType) -> tuple[DType, DType]:
    """Return the dtype to compute in, and the result's. The latter is that of NumPy's function of this name."""
    if dtype.name in ("float16", "bfloat16"):
        return np.dtype(np.float32), dtype
    result = getattr(np, operation)(np.ones(1, dtype)).dtype
    return np.dtype(np.float32) if result == np.float16 else result, result


@cache
def gradient_dtypes(dtype: DType) -> tuple[DType, DType]:
    """As `dtypes_for`, for terms that add up in their own dtype. Booleans are counted."""
    return dtypes_for("sum" if dtype.kind == "b" else "copy", dtype)


def converted(x: Tensor, dtype: DType) -> Tensor:
    """Return `x` as this dtype, with no copy and next to no time if it has it."""
    return x if x.dtype is dtype else x.astype(dtype, copy=False)
