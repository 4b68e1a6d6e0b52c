"""Runs NumPy's samplers, which take a varying number of words for each element and so cannot work from counters."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from mshadowpy._runtime.threads import get_num_threads

# A large draw is cut into pieces of this many elements, each with a generator of its own, so that the numbers do not
# depend on the number of threads. Changing it changes what a seed gives.
PIECE = 1 << 16


def sample(
    source: np.random.Generator, sampler: Callable[..., Any], parameters: Sequence[Any], shape: tuple[int, ...] | None
) -> Any:
    """Return `sampler(generator, *parameters, shape)`, where `sampler` is like a method of NumPy's generator."""
    size = 0 if shape is None else math.prod(shape)
    if size < 2 * PIECE or any(map(np.ndim, parameters)):
        return sampler(source, *parameters, shape)
    # An empty draw checks the parameters before the source moves on.
    result = np.empty(size, sampler(source, *parameters, 0).dtype)
    entropy = source.bit_generator.random_raw(2).tolist()

    def fill(start: int) -> None:
        piece = result[start : start + PIECE]
        piece[...] = sampler(np.random.Generator(np.random.SFC64([*entropy, start])), *parameters, piece.size)

    with ThreadPoolExecutor(get_num_threads()) as pool:
        list(pool.map(fill, range(0, size, PIECE)))
    return result.reshape(shape)
