"""The generator: NumPy's method names and arguments, over a stream of counters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from mshadowpy._storage.device import CPU
from mshadowpy._tensor.caching import device_for
from mshadowpy._tensor.convert import adopt, asarray
from mshadowpy._tensor.creation import positions
from mshadowpy._tensor.elementwise import get_function
from mshadowpy._tensor.fallback import call_numpy
from mshadowpy._tensor.gather import take
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.random import draws
from mshadowpy.random.samplers import sample
from mshadowpy.random.stream import Stream

type Size = int | Sequence[int] | None

_NumPy = np.random.Generator
_exp = get_function("exp")


def _check_device(device: Any) -> None:
    """Raise now, before a sampler moves on, if its numbers could not be put there."""
    if device is not None:
        positions(0, device)


def _as_result(drawn: Any, dtype: Any, device: Any) -> Tensor:
    """NumPy's samplers give a Python number where there is no size."""
    result: Tensor = asarray(drawn)[()] if isinstance(drawn, (int, float)) else drawn
    result = result if dtype is None else result.astype(dtype, copy=False)
    return result if device is None else result.to_device(device)


class Generator:
    """Random tensors, under the names of NumPy's `Generator`. The numbers are not NumPy's.

    Uniform, normal, exponential and integer draws are lazy, and fuse. A seed gives the same numbers on any number of
    threads, and a generator pickles with its position.
    """

    __slots__ = ("_numpy", "_stream")

    def __init__(self, seed: Any = None) -> None:
        sequence = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
        # NumPy's generator takes the first six words. The key is short, so the seed chooses the first counter too.
        key, low, high = sequence.generate_state(9)[6:].tolist()
        self._stream = Stream(key, high << 32 | low)
        self._numpy = _NumPy(np.random.SFC64(sequence))

    def __repr__(self) -> str:
        return f"Generator(Philox2x32-10, key={self._stream.key:#010x}, counter={self._stream.counter:#018x})"

    def spawn(self, n_children: int) -> list[Generator]:
        """Return generators that are independent of this one and of each other."""
        return [Generator(child.seed_seq) for child in self._numpy.bit_generator.spawn(n_children)]

    def random(self, size: Size = None, dtype: Any = None, out: Any = None, *, device: Any = None) -> Tensor:
        """Return numbers in [0, 1)."""
        return draws.standard("random", self._stream.uniform, size, dtype, out, device)

    def standard_normal(self, size: Size = None, dtype: Any = None, out: Any = None, *, device: Any = None) -> Tensor:
        """Return normal numbers of mean 0 and standard deviation 1."""
        return draws.standard("standard_normal", self._stream.normal, size, dtype, out, device)

    def standard_exponential(
        self, size: Size = None, dtype: Any = None, *, out: Any = None, device: Any = None
    ) -> Tensor:
        """Return exponential numbers of mean 1."""
        return draws.standard("standard_exponential", self._stream.exponential, size, dtype, out, device)

    def uniform(
        self, low: Any = 0.0, high: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """Return numbers in [low, high). As in NumPy, rounding may give `high` itself."""
        return draws.uniform(self._stream, low, high, size, dtype, device)

    def normal(
        self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """Return normal numbers of mean `loc` and standard deviation `scale`."""
        return draws.shifted("normal", self._stream.normal, loc, scale, size, dtype, device)

    def lognormal(
        self, mean: Any = 0.0, sigma: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """Return numbers whose logarithm is normal."""
        return _as_result(_exp(self.normal(mean, sigma, size, dtype=dtype, device=device)), None, device)

    def exponential(self, scale: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None) -> Tensor:
        """Return exponential numbers of mean `scale`."""
        return draws.shifted("exponential", self._stream.exponential, 0.0, scale, size, dtype, device)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Size = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
        *,
        device: Any = None,
    ) -> Tensor:
        """Return integers in [low, high), or in [0, low) if only that is given. `endpoint` includes the upper bound."""
        return draws.integers(self._stream, low, high, size, dtype, endpoint, device)

    def _sample(
        self, name: str, sampler: Callable[..., Any], parameters: Sequence[Any], size: Size, dtype: Any, device: Any
    ) -> Tensor:
        _check_device(device)
        dtype = None if dtype is None else np.dtype(dtype)
        shape = None if size is None else draws.draw_shape(name, size)
        return _as_result(call_numpy(sample, self._numpy, sampler, parameters, shape), dtype, device)

    def gamma(
        self, shape: Any, scale: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """Return numbers from a gamma distribution, whose mean is `shape * scale`."""
        dtype = None if dtype is None else draws.float_dtype("gamma", dtype)
        return self._sample("gamma", _NumPy.gamma, (shape, scale), size, dtype, device)

    def beta(self, a: Any, b: Any, size: Size = None, *, dtype: Any = None, device: Any = None) -> Tensor:
        """Return numbers from a beta distribution, whose mean is `a / (a + b)`."""
        return self._sample("beta", _NumPy.beta, (a, b), size, draws.float_dtype("beta", dtype), device)

    def poisson(self, lam: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None) -> Tensor:
        """Return counts from a Poisson distribution of mean `lam`."""
        return self._sample("poisson", _NumPy.poisson, (lam,), size, dtype, device)

    def binomial(self, n: Any, p: Any, size: Size = None, *, dtype: Any = None, device: Any = None) -> Tensor:
        """Return the successes among `n` trials, each of probability `p`."""
        return self._sample("binomial", _NumPy.binomial, (n, p), size, dtype, device)

    def negative_binomial(self, n: Any, p: Any, size: Size = None, *, dtype: Any = None, device: Any = None) -> Tensor:
        """Return the failures before the n-th success, in trials that succeed with probability `p`."""
        return self._sample("negative_binomial", _NumPy.negative_binomial, (n, p), size, dtype, device)

    def permutation(self, x: Any, axis: int = 0, *, dtype: Any = None, device: Any = None) -> Tensor:
        """Return the numbers below `x`, or the slices of `x` along an axis, in random order."""
        _check_device(device)
        if isinstance(x, (int, np.integer)):
            return _as_result(adopt(self._numpy.permutation(x)), dtype, device)
        x = asarray(x)
        order = adopt(self._numpy.permutation(x.shape[normalize_axis_index(axis, x.ndim)]))
        return _as_result(take(x, order.to_device(device_for(x)), axis), dtype, device)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put the slices of a tensor, an ndarray or a list in random order, in place."""
        if isinstance(x, Tensor) and (x.ndim > 1 or device_for(x) != CPU) and x.flags.writeable:
            x[...] = self.permutation(x, axis)  # NumPy would swap them one pair at a time
        else:
            self._numpy.shuffle(x.numpy(writable=True) if isinstance(x, Tensor) else x, axis)

    def choice(
        self,
        a: Any,
        size: Size = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
        *,
        dtype: Any = None,
        device: Any = None,
    ) -> Tensor:
        """Return numbers below `a`, or slices of `a` along an axis, with equal probabilities or with those of `p`."""
        pool = None if isinstance(a, (int, np.integer)) else asarray(a, device=device)
        count = a if pool is None else pool.shape[normalize_axis_index(axis, pool.ndim)]
        _check_device(device)
        place = device if pool is None else device_for(pool)
        if replace and p is None and count > 0:
            picks = self.integers(count, size=size, device=place)
        else:
            picks = _as_result(call_numpy(self._numpy.choice, count, size, replace, p, shuffle=shuffle), None, place)
        result = picks if pool is None else take(pool, picks, axis, mode="clip")  # which needs no check
        return _as_result(result, dtype, device)


def default_rng(seed: Any = None) -> Generator:
    """Return a generator. `seed` is an integer, a sequence of them, a `SeedSequence`, or None for fresh entropy.

    A generator is returned as it is.
    """
    return seed if isinstance(seed, Generator) else Generator(seed)
