"""DLPack in both directions, with no copies. NumPy makes and reads the capsules."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from mshadowpy._storage.device import check_device
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor, add_method

__all__ = ["from_dlpack"]

HOST = (1, 0)  # kDLCPU, and its only device
UNSIGNED, BFLOAT = 1, 4  # type codes. NumPy has no bfloat16, so that passes through it under the code of uint16.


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


def _given(**options: Any) -> dict[str, Any]:
    """Only what was asked for is passed on, since NumPy 2.0 and older producers know none of these options."""
    return {name: value for name, value in options.items() if value is not None}


def __dlpack__(
    self: Tensor, /, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
) -> Any:
    """Return a capsule on this tensor's memory.

    A consumer may write to it unless the tensor is read-only, so while it lives, operations on the block run at once.
    """
    writable = self.flags.writeable
    # A scalar is never shared, and a capsule of the first kind cannot say that it is read-only.
    if copy or (copy is None and not writable and (not self.ndim or max_version is None or max_version[0] < 1)):
        array = np.array(self)
    else:
        array = self.numpy(writable)
    is_bfloat16 = array.dtype.name == "bfloat16"
    options = _given(stream=stream, max_version=max_version, dl_device=dl_device)
    capsule = (array.view(np.uint16) if is_bfloat16 else array).__dlpack__(**options)
    if is_bfloat16:
        _relabel(capsule, UNSIGNED, BFLOAT)
    return capsule


def __dlpack_device__(self: Tensor, /) -> tuple[int, int]:
    """Return DLPack's type and number of the device that the tensor is on."""
    return HOST


add_method("__dlpack__", __dlpack__)
add_method("__dlpack_device__", __dlpack_device__)


class _Producer:
    """Stands between NumPy and the object that it imports, to see whether the capsule holds bfloat16."""

    def __init__(self, source: Any, options: dict[str, Any]) -> None:
        self.export = source.__dlpack__
        self.options = options
        self.is_bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.export(**options | self.options)
        self.is_bfloat16 = _relabel(capsule, BFLOAT, UNSIGNED)
        return capsule


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """Return a tensor on the memory of another library's array, or a copy of that with `copy=True`.

    The other library can still write to shared memory, so operations on such a tensor run at once.
    """
    check_device(device)
    if isinstance(x, Tensor):
        return asarray(x[...], copy=copy)
    moves = device is not None and tuple(x.__dlpack_device__()) != HOST
    producer = _Producer(x, _given(dl_device=HOST, copy=copy) if moves else {})
    array = np.from_dlpack(producer)
    if producer.is_bfloat16:
        from ml_dtypes import bfloat16

        array = array.view(bfloat16)
    return asarray(array, copy=bool(copy))
