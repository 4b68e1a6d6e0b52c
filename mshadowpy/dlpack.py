"""DLPack in both directions, with no copies, and the CUDA array interface.

NumPy makes and reads the capsules. It knows no GPU and no bfloat16, so those pass through it under other labels.
"""

import ctypes
from typing import Any

import numpy as np
lazy from ml_dtypes import bfloat16

from mshadowpy._storage.device import CPU, check_device, gpu_ordinal, is_host
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor, add_method
lazy from mshadowpy._tensor.sharing import consumer_stream, from_producer, to_capsule, to_interface

__all__ = ["from_dlpack"]

HOST = (1, 0)  # kDLCPU, and its only device
CUDA = 2  # kDLCUDA
UNSIGNED, BFLOAT = 1, 4  # type codes


class _DLTensor(ctypes.Structure):
    """The start of DLPack's DLTensor, with which a capsule of the first kind starts too."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _described(capsule: Any) -> _DLTensor | None:
    """Return the description inside a capsule, valid while that lives; or None if its layout is unknown."""
    name = _capsule_name(capsule)
    if name == b"dltensor":
        return _DLTensor.from_address(_capsule_pointer(capsule, name))
    if name == b"dltensor_versioned":
        managed = _Versioned.from_address(_capsule_pointer(capsule, name))
        return managed.tensor if managed.version[0] == 1 else None
    return None


def _relabel(capsule: Any, old_code: int, new_code: int) -> bool:
    """Change the type code of a capsule of 16-bit elements, and say whether it had `old_code`."""
    described = _described(capsule)
    if described is None or (described.code, described.bits) != (old_code, 16):
        return False
    described.code = new_code
    return True


def _relocate(capsule: Any, device: tuple[int, int]) -> None:
    """Change the device that a capsule names."""
    if (described := _described(capsule)) is not None:
        described.device[:] = device


def _given(**options: Any) -> dict[str, Any]:
    """Only what was asked for is passed on, since older producers know none of these options."""
    return {name: value for name, value in options.items() if value is not None}


def __dlpack__(
    self: Tensor, /, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
) -> Any:
    """Return a capsule on this tensor's memory.

    A consumer may write to it unless the tensor is read-only, so while it lives, operations on the block run at once.
    On a GPU, the consumer's `stream` is made to wait for the work that is queued on the tensor.
    """
    device = __dlpack_device__(self)
    if dl_device is not None and tuple(dl_device) != device and device != HOST:
        if tuple(dl_device) != HOST or copy is False:
            raise BufferError(f"a tensor on {self.device} cannot be shared with DLPack device {tuple(dl_device)}")
        return __dlpack__(self.to_device(CPU), max_version=max_version)
    writable = self.flags.writeable
    # A scalar is never shared, and a capsule of the first kind cannot say that it is read-only.
    if copy or (copy is None and not writable and (not self.ndim or max_version is None or max_version[0] < 1)):
        self, writable = asarray(self, copy=True), True
    is_bfloat16 = self.dtype.name == "bfloat16"
    if device == HOST:
        array = self.numpy(writable)
        options = _given(stream=stream, max_version=max_version, dl_device=dl_device)
        capsule = (array.view(np.uint16) if is_bfloat16 else array).__dlpack__(**options)
    else:
        capsule = to_capsule(self, writable, stream, _given(max_version=max_version))
        _relocate(capsule, device)
    if is_bfloat16:
        _relabel(capsule, UNSIGNED, BFLOAT)
    return capsule


def __dlpack_device__(self: Tensor, /) -> tuple[int, int]:
    """Return DLPack's type and number of the device that the tensor is on."""
    return HOST if is_host(self.device) else (CUDA, gpu_ordinal(self.device))


def __cuda_array_interface__(self: Tensor, /) -> dict[str, Any]:
    """The description through which CuPy, Numba and PyTorch share a tensor that is on a GPU.

    They may write to it, so for as long as this tensor object lives, operations on its block run at once.
    """
    if is_host(self.device):
        raise AttributeError("a tensor on the host has no __cuda_array_interface__")
    return to_interface(self)


add_method("__cuda_array_interface__", property(__cuda_array_interface__))  # type: ignore[arg-type]
add_method("__dlpack__", __dlpack__)
add_method("__dlpack_device__", __dlpack_device__)


class _Producer:
    """Stands between NumPy and the object that it imports, to relabel the capsule and note whether it held bfloat16."""

    def __init__(self, source: Any, options: dict[str, Any]) -> None:
        self.export = source.__dlpack__
        self.options = options
        self.is_bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.export(**options | self.options)
        self.is_bfloat16 = _relabel(capsule, BFLOAT, UNSIGNED)
        if "stream" in self.options:
            _relocate(capsule, HOST)
        return capsule


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """Return a tensor on the memory of another library's array, or a copy of that with `copy=True`.

    The other library can still write to shared memory, so operations on such a tensor run at once. On a GPU they
    wait for the work that it has queued on the array.
    """
    check_device(device)
    if isinstance(x, Tensor):
        return asarray(x[...], device=device, copy=copy)
    kind, number = x.__dlpack_device__() if hasattr(x, "__dlpack_device__") else HOST
    if kind == CUDA and not is_host(device):
        shared = from_producer(_Producer(x, {"stream": consumer_stream(number)}), number)
        return asarray(shared, device=device, copy=copy)
    producer = _Producer(x, _given(dl_device=HOST, copy=copy) if device is not None and kind != HOST[0] else {})
    array = np.from_dlpack(producer)
    if producer.is_bfloat16:
        array = array.view(bfloat16)
    return asarray(asarray(array, copy=False), device=device, copy=copy)
