"""Tensors with NumPy's answers, whose expressions run as fused, vectorised, threaded loops."""

from typing import Any

from numpy import e, inf, nan, newaxis, pi

from mshadowpy import creation, dtypes, elementwise, manipulation, reductions
from mshadowpy._formats.errors import FormatError
from mshadowpy._runtime.threads import get_num_threads, set_num_threads
from mshadowpy._storage.pool import empty_cache, memory_info
from mshadowpy._tensor.container import TensorContainer
from mshadowpy._tensor.evaluate import evaluate as eval
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.write import assign
from mshadowpy.creation import *  # noqa: F403
from mshadowpy.dtypes import *  # noqa: F403
from mshadowpy.elementwise import *  # noqa: F403
from mshadowpy.explanation import explain
from mshadowpy.files import load, load_metadata, save
from mshadowpy.manipulation import *  # noqa: F403
from mshadowpy.reductions import *  # noqa: F403

__version__ = "0.1.0"
__all__ = [
    "FormatError", "Tensor", "TensorContainer", "assign", "e", "empty_cache", "eval", "explain", "get_num_threads",
    "inf", "load", "load_metadata", "memory_info", "nan", "newaxis", "pi", "save", "set_num_threads",
]  # fmt: skip
__all__ += creation.__all__
__all__ += dtypes.__all__
__all__ += elementwise.__all__
__all__ += manipulation.__all__
__all__ += reductions.__all__


def __getattr__(name: str) -> Any:
    if name == "bfloat16":  # imported on first use, to keep `import mshadowpy` short
        from ml_dtypes import bfloat16

        return bfloat16
    raise AttributeError(f"module 'mshadowpy' has no attribute {name!r}")
