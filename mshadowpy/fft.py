"""Discrete Fourier transforms. They are NumPy's, and run at once."""

from functools import partial
from typing import Any

import numpy as np

from mshadowpy._delegation import DECLINED, Declined, GivesTensor, through_numpy
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.joining import roll

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft", "irfft",
    "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip


def _centred(sign: int, x: Tensor, /, axes: Any = None) -> Tensor | Declined:
    if not x.ndim or not (axes is None or (type(axes) is int and -x.ndim <= axes < x.ndim)):
        return DECLINED
    chosen = tuple(range(x.ndim)) if axes is None else (axes,)
    return roll(x, tuple([sign * (x.shape[axis] // 2) for axis in chosen]), chosen)


fft: GivesTensor = through_numpy(np.fft.fft)
fft2: GivesTensor = through_numpy(np.fft.fft2)
fftn: GivesTensor = through_numpy(np.fft.fftn)
fftshift: GivesTensor = through_numpy(np.fft.fftshift, partial(_centred, 1))
hfft: GivesTensor = through_numpy(np.fft.hfft)
ifft: GivesTensor = through_numpy(np.fft.ifft)
ifft2: GivesTensor = through_numpy(np.fft.ifft2)
ifftn: GivesTensor = through_numpy(np.fft.ifftn)
ifftshift: GivesTensor = through_numpy(np.fft.ifftshift, partial(_centred, -1))
ihfft: GivesTensor = through_numpy(np.fft.ihfft)
irfft: GivesTensor = through_numpy(np.fft.irfft)
irfft2: GivesTensor = through_numpy(np.fft.irfft2)
irfftn: GivesTensor = through_numpy(np.fft.irfftn)
rfft: GivesTensor = through_numpy(np.fft.rfft)
rfft2: GivesTensor = through_numpy(np.fft.rfft2)
rfftn: GivesTensor = through_numpy(np.fft.rfftn)


def fftfreq(n: int, /, d: float = 1.0, *, dtype: Any = None, device: Any = None) -> Tensor:
    """Return the frequency of each term of `fft`, for `n` samples that are `d` apart."""
    return asarray(np.fft.fftfreq(n, d), dtype, device)


def rfftfreq(n: int, /, d: float = 1.0, *, dtype: Any = None, device: Any = None) -> Tensor:
    """Return the frequency of each term of `rfft`, for `n` samples that are `d` apart."""
    return asarray(np.fft.rfftfreq(n, d), dtype, device)
