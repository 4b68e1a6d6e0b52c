"""The generator: NumPy's method names and arguments, over a stream of counters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from mshadowpy._storage.device import check_device
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.elementwise import get_function
from mshadowpy._tensor.fallback import call_numpy
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.gathering import take
from mshadowpy.random.samplers import sample
from mshadowpy.random.stream import DOUBLE, SIGNIFICANT_BITS, SINGLE, WORD, DType, Shape, Stream

Size: TypeAlias = int | Sequence[int] | None

_NumPy = np.random.Generator
_NUMBERS = (int, float)
_WORD_MASK = 2**64 - 1
_exp = get_function("exp")


def _float_dtype(name: str, dtype: Any, device: Any) -> DType:
    if device is not None:
        check_device(device)
    found = np.dtype(dtype)
    if found is DOUBLE or found is SINGLE:
        return found
    if found.name not in ("float64", "float32", *SIGNIFICANT_BITS):
        raise TypeError(f"{name}: dtype must be float64, float32, float16 or bfloat16, not {found}")
    return np.dtype(found.type)  # NumPy's own object, which the stream knows by identity


def _real(parameter: Any, dtype: DType) -> Any:
    """Return a parameter as a Python float, or as a tensor of the dtype that the draw is computed in."""
    if isinstance(parameter, (float, int, np.floating, np.integer)):
        return float(parameter)
    return asarray(parameter).astype(DOUBLE if dtype is DOUBLE else SINGLE, copy=False)


def _shape(name: str, size: Size, first: Any = 0.0, second: Any = 0.0) -> Shape:
    """Return the shape of a draw whose parameters are Python's numbers or tensors."""
    if type(size) is int and size >= 0 and type(first) in _NUMBERS and type(second) in _NUMBERS:
        return (size,)
    shapes = [parameter.shape for parameter in (first, second) if isinstance(parameter, Tensor)]
    if size is None:
        return np.broadcast_shapes(*shapes) if shapes else ()
    shape = tuple(map(index, size if type(size) is tuple or np.iterable(size) else [size]))
    if shape and min(shape) < 0:
        raise ValueError(f"{name}: negative dimensions are not allowed, as in size {shape}")
    if shapes and np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"{name}: parameters of shapes {shapes} do not broadcast to size {shape}")
    return shape


def _check_scale(name: str, what: str, scale: Any) -> None:
    if scale < 0 if type(scale) is float else (scale < 0).any():
        raise ValueError(f"{name}: {what} cannot be negative, and is {np.min(scale)}")


def _rounded(values: Tensor, dtype: DType) -> Tensor:
    return values if dtype is DOUBLE or dtype is SINGLE else values.astype(dtype, copy=False)


def _scaled(values: Tensor, scale: Any, shift: Any, dtype: DType) -> Tensor:
    if type(scale) is not float or scale != 1:
        values = values * scale
    if type(shift) is not float or shift != 0:
        values = values + shift
    return _rounded(values, dtype)


def _fill(name: str, draw: Callable[[Shape, DType], Tensor], size: Size, dtype: Any, out: Any, device: Any) -> Tensor:
    """Return a standard draw, or write it to `out`."""
    if out is None:
        dtype = _float_dtype(name, dtype, device)
        return _rounded(draw(_shape(name, size), dtype), dtype)
    target = asarray(out, copy=False)
    if size is not None and _shape(name, size) != target.shape:
        raise ValueError(f"{name}: size {size} does not match the shape of out, {target.shape}")
    if dtype is not None and np.dtype(dtype) != target.dtype:
        raise TypeError(f"{name}: dtype {np.dtype(dtype)} does not match that of out, {target.dtype}")
    if not target.flags.writeable:
        raise ValueError(f"{name}: out is read-only")
    target[...] = draw(target.shape, _float_dtype(name, target.dtype, device))
    return out


def _bound(bound: Any) -> tuple[Any, int, int]:
    """Return an integer or a tensor of them, with its least and its greatest value."""
    if isinstance(bound, (int, float, np.integer, np.floating)):  # NumPy truncates a float too
        return int(bound), int(bound), int(bound)
    bound = asarray(bound)
    bound = bound if bound.dtype.kind in "iu" else bound.astype(np.int64)
    return (bound, int(bound.min()), int(bound.max())) if bound.size else (bound, 0, 0)


def _as_word(bound: Any) -> Any:
    return bound & _WORD_MASK if type(bound) is int else bound.astype(WORD)


def _as_result(drawn: Any) -> Tensor:
    """NumPy's samplers give a Python number where there is no size."""
    result: Tensor = asarray(drawn)[()] if isinstance(drawn, (int, float)) else drawn
    return result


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
        return _fill("random", self._stream.uniform, size, dtype, out, device)

    def standard_normal(self, size: Size = None, dtype: Any = None, out: Any = None, *, device: Any = None) -> Tensor:
        """Return normal numbers of mean 0 and standard deviation 1."""
        return _fill("standard_normal", self._stream.normal, size, dtype, out, device)

    def standard_exponential(
        self, size: Size = None, dtype: Any = None, *, out: Any = None, device: Any = None
    ) -> Tensor:
        """Return exponential numbers of mean 1."""
        return _fill("standard_exponential", self._stream.exponential, size, dtype, out, device)

    def uniform(
        self, low: Any = 0.0, high: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """Return numbers in [low, high). As in NumPy, rounding may give `high` itself."""
        dtype = _float_dtype("uniform", dtype, device)
        low, high = _real(low, dtype), _real(high, dtype)
        shape, width = _shape("uniform", size, low, high), high - low
        if not (math.isfinite(width) if type(width) is float else np.isfinite(width).all()):
            raise OverflowError(f"uniform: the range from {low} to {high} is not finite")
        _check_scale("uniform", "high - low", width)
        return _scaled(self._stream.uniform(shape, DOUBLE if dtype is DOUBLE else SINGLE), width, low, dtype)

    def normal(
        self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """Return normal numbers of mean `loc` and standard deviation `scale`."""
        dtype = _float_dtype("normal", dtype, device)
        loc, scale = _real(loc, dtype), _real(scale, dtype)
        _check_scale("normal", "scale", scale)
        return _scaled(self._stream.normal(_shape("normal", size, loc, scale), dtype), scale, loc, dtype)

    def lognormal(
        self, mean: Any = 0.0, sigma: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """Return numbers whose logarithm is normal."""
        return _exp(self.normal(mean, sigma, size, dtype=dtype, device=device))

    def exponential(self, scale: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None) -> Tensor:
        """Return exponential numbers of mean `scale`."""
        dtype = _float_dtype("exponential", dtype, device)
        scale = _real(scale, dtype)
        _check_scale("exponential", "scale", scale)
        return _scaled(self._stream.exponential(_shape("exponential", size, scale), dtype), scale, 0.0, dtype)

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
        if device is not None:
            check_device(device)
        dtype = np.dtype(dtype)
        if dtype.kind not in "biu":
            raise TypeError(f"integers: dtype must be an integer type or bool, not {dtype}")
        (low, least, _), (high, _, most) = (_bound(0), _bound(low)) if high is None else (_bound(low), _bound(high))
        shape, extra = _shape("integers", size, low, high), int(bool(endpoint))
        end = 2 if dtype.kind == "b" else 1 << (8 * dtype.itemsize - (dtype.kind == "i"))
        if least < (-end if dtype.kind == "i" else 0) or most + extra > end:
            raise ValueError(f"integers: the range from {least} to {most} is out of bounds for {dtype}")
        backwards = low > high if endpoint else low >= high
        if math.prod(shape) and (backwards if type(backwards) is bool else backwards.any()):
            raise ValueError(f"integers: the range from low={low} to high={high} is empty")
        low = _as_word(low)
        span = _as_word(_as_word(high) - low + extra)
        values = self._stream.below(shape, span, most + extra - least)
        return (values if type(low) is int and low == 0 else values + low).astype(dtype, copy=False)

    def _sample(
        self, name: str, sampler: Callable[..., Any], parameters: Sequence[Any], size: Size, dtype: Any, device: Any
    ) -> Tensor:
        if device is not None:
            check_device(device)
        dtype = None if dtype is None else np.dtype(dtype)
        shape = None if size is None else _shape(name, size)
        result = _as_result(call_numpy(sample, self._numpy, sampler, parameters, shape))
        return result if dtype is None else result.astype(dtype, copy=False)

    def gamma(
        self, shape: Any, scale: Any = 1.0, size: Size = None, *, dtype: Any = None, device: Any = None
    ) -> Tensor:
        """Return numbers from a gamma distribution, whose mean is `shape * scale`."""
        return self._sample("gamma", _NumPy.gamma, (shape, scale), size, _float_dtype("gamma", dtype, None), device)

    def beta(self, a: Any, b: Any, size: Size = None, *, dtype: Any = None, device: Any = None) -> Tensor:
        """Return numbers from a beta distribution, whose mean is `a / (a + b)`."""
        return self._sample("beta", _NumPy.beta, (a, b), size, _float_dtype("beta", dtype, None), device)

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
        if device is not None:
            check_device(device)
        if isinstance(x, (int, np.integer)):
            result: Tensor = call_numpy(self._numpy.permutation, x)
        else:
            x = asarray(x)
            result = take(x, self._numpy.permutation(x.shape[normalize_axis_index(axis, x.ndim)]), axis)
        return result if dtype is None else result.astype(dtype, copy=False)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put the slices of a tensor, an ndarray or a list in random order, in place."""
        if isinstance(x, Tensor) and x.ndim > 1 and x.flags.writeable:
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
        pool = None if isinstance(a, (int, np.integer)) else asarray(a)
        count = a if pool is None else pool.shape[normalize_axis_index(axis, pool.ndim)]
        if device is not None:
            check_device(device)
        if replace and p is None and count > 0:
            picks = self.integers(count, size=size)
        else:
            picks = _as_result(call_numpy(self._numpy.choice, count, size, replace, p, shuffle=shuffle))
        result = picks if pool is None else take(pool, picks, axis)
        return result if dtype is None else result.astype(dtype, copy=False)


def default_rng(seed: Any = None) -> Generator:
    """Return a generator. `seed` is an integer, a sequence of them, a `SeedSequence`, or None for fresh entropy.

    A generator is returned as it is.
    """
    return seed if isinstance(seed, Generator) else Generator(seed)
