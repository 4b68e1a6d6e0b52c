"""Discrete Fourier transforms. They are NumPy's, and run at once."""

from typing import Any

import numpy as np

from mshadowpy._delegation import GivesTensor, through_numpy
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.tensor import Tensor

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft", "irfft",
    "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

fft: GivesTensor = through_numpy(np.fft.fft)
fft2: GivesTensor = through_numpy(np.fft.fft2)
fftn: GivesTensor = through_numpy(np.fft.fftn)
fftshift: GivesTensor = through_numpy(np.fft.fftshift)
hfft: GivesTensor = through_numpy(np.fft.hfft)
ifft: GivesTensor = through_numpy(np.fft.ifft)
ifft2: GivesTensor = through_numpy(np.fft.ifft2)
ifftn: GivesTensor = through_numpy(np.fft.ifftn)
ifftshift: GivesTensor = through_numpy(np.fft.ifftshift)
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
