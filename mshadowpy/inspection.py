"""Questions about the library and about tensors, which are answered without evaluating anything."""

from collections.abc import Callable
from operator import attrgetter
from types import ModuleType
from typing import Any

import numpy as np

from mshadowpy._storage.device import CPU, check_device
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor, add_method
lazy import mshadowpy
lazy from mshadowpy.devices import available_devices

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")
MAX_DIMENSIONS = 64
STANDARD_DTYPES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64", "complex64",
    "complex128",
)  # fmt: skip


class NamespaceInfo:
    """The Array API's inspection functions."""

    def capabilities(self) -> dict[str, Any]:
        """Return which of the standard's optional features there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_DIMENSIONS}

    def default_device(self) -> str:
        """Return the device that a new tensor is on, unless another is named."""
        return CPU

    def devices(self) -> list[str]:
        """Return the devices that this installation can use. This starts NVIDIA's driver, if there is one."""
        return available_devices()

    def default_dtypes(self, *, device: Any = None) -> dict[str, np.dtype[Any]]:
        """Return the dtype that each kind of number has by default."""
        check_device(device)
        defaults = {"real floating": float, "complex floating": complex, "integral": int, "indexing": np.intp}
        return {kind: np.dtype(dtype) for kind, dtype in defaults.items()}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, np.dtype[Any]]:
        """Return the standard's dtypes by name, or those of a kind."""
        check_device(device)
        return {name: np.dtype(name) for name in STANDARD_DTYPES if kind is None or np.isdtype(np.dtype(name), kind)}


def __array_namespace_info__() -> NamespaceInfo:
    """Return the Array API's inspection functions."""
    return NamespaceInfo()


def __array_namespace__(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    """Return the module that holds the Array API's functions for tensors."""
    if api_version is not None and api_version not in API_VERSIONS:
        raise ValueError(f"version {api_version!r} of the Array API is not one of {', '.join(API_VERSIONS)}")
    return mshadowpy


def _stand_in(x: Any) -> Any:
    return np.ndarray(x.shape, x.dtype, bytes(x.itemsize), 0, (0,) * x.ndim) if isinstance(x, Tensor) else x


def _without_elements(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that reads only its first argument's shape, as one that gives it a stand-in for that."""

    def override(x: Any, *others: Any, **keywords: Any) -> Any:
        numbers = [each.tolist() if isinstance(each, Tensor) else each for each in others]
        return function(_stand_in(x), *numbers, **keywords)

    return override


add_method("__array_namespace__", __array_namespace__)
OVERRIDES.update(
    {
        np.shape: attrgetter("shape"),
        np.ndim: attrgetter("ndim"),
        np.size: lambda x, axis=None: x.size if axis is None else _without_elements(np.size)(x, axis),
        np.common_type: lambda *arrays: np.common_type(*map(_stand_in, arrays)),
        np.iscomplexobj: lambda x: x.dtype.kind == "c",
        np.isrealobj: lambda x: x.dtype.kind != "c",
    }
)
for _function in (np.tril_indices_from, np.triu_indices_from, np.diag_indices_from):
    OVERRIDES[_function] = _without_elements(_function)
