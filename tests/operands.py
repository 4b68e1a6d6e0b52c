"""One array's elements as tensors that lie in memory in different ways."""

import numpy as np

import mshadowpy as ms


def padded(array):
    return ms.TensorContainer(array.shape, array)


def strided(array):
    return ms.asarray(np.repeat(array, 3, axis=-1))[..., 1::3]


def backwards(array):
    flip = (slice(None, None, -1),) * array.ndim
    return ms.asarray(array[flip].copy())[flip]


def transposed(array):
    return ms.asarray(array.T.copy()).T


def unaligned(array):
    raw = np.frombuffer(b"\0" + array.tobytes(), np.uint8)
    return ms.asarray(raw)[1:].view(array.dtype).reshape(array.shape)


LAYOUTS = {
    "contiguous": ms.asarray,
    "padded": padded,
    "strided": strided,
    "reversed": backwards,
    "transposed": transposed,
    "unaligned": unaligned,
}


def address(tensor):
    return tensor.numpy().ctypes.data


def moving_strides(array):
    """The strides that matter: NumPy makes no promise for an axis of length 1."""
    return [stride for stride, extent in zip(array.strides, array.shape, strict=True) if extent > 1 and array.size]


def bytes_in_use():
    return ms.memory_info().in_use


def ramp(stop, dtype=None):
    """As `ms.arange`, but never pending."""
    return ms.asarray(np.arange(stop, dtype=dtype))
