"""Tensors with NumPy's answers, whose expressions run as fused, vectorised, threaded loops."""

from numpy import e, inf, nan, newaxis, pi
lazy from ml_dtypes import bfloat16 as bfloat16

from mshadowpy import (
    _integrations,
    counting,
    creation,
    differences,
    dlpack,
    dtypes,
    elementwise,
    formulas,
    gathering,
    inspection,
    joining,
    manipulation,
    missing,
    norms,  # noqa: F401  (it registers its overrides)
    products,
    reductions,
    sorting,
    weighting,
)
from mshadowpy._formats.errors import FormatError
from mshadowpy._runtime.threads import get_num_threads, set_num_threads
from mshadowpy._tensor.container import TensorContainer
from mshadowpy._tensor.evaluate import evaluate as eval
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.write import assign
from mshadowpy.counting import *  # noqa: F403
from mshadowpy.creation import *  # noqa: F403
from mshadowpy.differences import *  # noqa: F403
from mshadowpy.dlpack import *  # noqa: F403
from mshadowpy.dtypes import *  # noqa: F403
from mshadowpy.elementwise import *  # noqa: F403
from mshadowpy.explanation import explain
from mshadowpy.files import load, load_metadata, save
from mshadowpy.formulas import *  # noqa: F403
from mshadowpy.fusing import fuse
from mshadowpy.gathering import *  # noqa: F403
from mshadowpy.inspection import __array_namespace_info__ as __array_namespace_info__
from mshadowpy.joining import *  # noqa: F403
from mshadowpy.manipulation import *  # noqa: F403
from mshadowpy.missing import *  # noqa: F403
from mshadowpy.products import *  # noqa: F403
from mshadowpy.reductions import *  # noqa: F403
from mshadowpy.sorting import *  # noqa: F403
from mshadowpy.weighting import *  # noqa: F403
lazy from mshadowpy import fft as fft
lazy from mshadowpy import linalg as linalg
lazy from mshadowpy import nn as nn
lazy from mshadowpy import random as random
lazy from mshadowpy.devices import Event, Stream, empty_cache, memory_info, synchronize
lazy from mshadowpy.layouts import FeatureMap, along, as_strided

__version__ = "0.1.0"
__array_api_version__ = inspection.API_VERSIONS[-1]
__all__ = [
    "Event", "FeatureMap", "FormatError", "Stream", "Tensor", "TensorContainer", "along", "as_strided", "assign", "e",
    "empty_cache", "eval", "explain", "fuse", "get_num_threads", "inf", "load", "load_metadata", "memory_info", "nan",
    "newaxis", "pi", "save", "set_num_threads", "synchronize",
]  # fmt: skip
__all__ += counting.__all__
__all__ += creation.__all__
__all__ += differences.__all__
__all__ += dlpack.__all__
__all__ += dtypes.__all__
__all__ += elementwise.__all__
__all__ += formulas.__all__
__all__ += gathering.__all__
__all__ += joining.__all__
__all__ += manipulation.__all__
__all__ += missing.__all__
__all__ += products.__all__
__all__ += reductions.__all__
__all__ += sorting.__all__
__all__ += weighting.__all__

_integrations.watch_imports()
