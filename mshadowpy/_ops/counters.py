"""Random numbers as functions of a counter, so that any element of a draw can be computed alone.

The words come from Philox2x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011).
Everything here uses only what a builder's values and ndarrays have in common, so one text is both the compiled
definition and the one that runs where there is no compiler.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mshadowpy._ops.builder import Value, sqrt
from mshadowpy._ops.division import high_product
lazy from mshadowpy._ops.math import FUNCTIONS

type Lanes = Any  # a Value or an ndarray

ROUNDS = 10
MULTIPLIER = 0xD256D193
KEY_STEP = 0x9E3779B9
LOW_HALF = 0xFFFFFFFF
BITS_OF_ONE = 0x3FF << 52


def philox(position: Lanes, start: Lanes, key: Lanes) -> Lanes:
    """Return the 64 random bits for the counter `start + position`. All three are uint64; the key has 32 bits.

    Each half stays in a 64-bit lane, whose upper bits are ignored, so a round is one widening product and no shuffle.
    """
    left = start + position
    right = left >> 32
    for _ in range(ROUNDS):
        product = (left & LOW_HALF) * MULTIPLIER
        left, right = (product >> 32) ^ (right ^ key), product
        key = key + KEY_STEP
    return (left << 32) | (right & LOW_HALF)


def _function(name: str, x: Lanes) -> Lanes:
    if not isinstance(x, Value):
        return getattr(np, name)(x)
    return sqrt(x) if name == "sqrt" else FUNCTIONS[name](x)


def _single(bits: Lanes) -> Lanes:
    """Convert the low 32 bits, taken as signed. Few CPUs have a vector conversion from anything wider."""
    return bits.astype(np.uint32).view(np.int32).astype(np.float32)


def _one_to_two(word: Lanes) -> Lanes:
    return ((word >> 12) | BITS_OF_ONE).view(np.float64)


def uniform32(word: Lanes) -> Lanes:
    """Return a multiple of 2**-24 in [0, 1)."""
    return _single(word >> 40) * 2.0**-24


def uniform64(word: Lanes) -> Lanes:
    """Return a multiple of 2**-52 in [0, 1)."""
    return _one_to_two(word) - 1


def exponential32(word: Lanes) -> Lanes:
    """Return minus the logarithm of a uniform number that is never 0. It takes the top 31 bits, and reaches 22."""
    return abs(_function("log", (_single(word >> 33) + 0.5) * 2.0**-31))


def exponential64(word: Lanes) -> Lanes:
    """As `exponential32`, from 52 bits. It reaches 36."""
    return -_function("log", _one_to_two(word) - (1 - 2.0**-53))


def _box_muller(exponential: Lanes, angle: Lanes) -> Lanes:
    """Over the half turn around 0, the sine has the distribution that it has over a whole turn."""
    return _function("sqrt", exponential + exponential) * _function("sin", angle)


def normal32(word: Lanes) -> Lanes:
    """Return a standard normal number. The radius comes from the word's high half, and the angle from its low half."""
    return _box_muller(exponential32(word), (_single(word) + 0.5) * (math.pi * 2.0**-32))


def normal64(first: Lanes, second: Lanes) -> Lanes:
    """Return a standard normal number from two words."""
    return _box_muller(exponential64(first), (_one_to_two(second) - 1.5) * math.pi)


def below_narrow(word: Lanes, span: Lanes) -> Lanes:
    """Return floor(span * word / 2**64), for a span under 2**32. No result is likelier than another by 2**-32."""
    span = span & LOW_HALF  # which tells the compiler that widening products will do
    return ((word >> 32) * span + (((word & LOW_HALF) * span) >> 32)) >> 32


def below_wide(high: Lanes, low: Lanes, span: Lanes) -> Lanes:
    """As `below_narrow`, for a fraction of two words and any span. A span of 0 stands for 2**64."""
    fraction = high * span
    carry = (fraction + high_product(low, span) < fraction).astype(np.uint64)
    return high_product(high, span) + carry + high * (span < 1).astype(np.uint64)


# Each function, with its number of uint64 operands, its result and its cost.
DEFINITIONS: dict[Callable[..., Lanes], tuple[int, type[np.generic], int]] = {
    philox: (3, np.uint64, 90),
    uniform32: (1, np.float32, 4),
    uniform64: (1, np.float64, 6),
    exponential32: (1, np.float32, 25),
    exponential64: (1, np.float64, 45),
    normal32: (1, np.float32, 55),
    normal64: (2, np.float64, 105),
    below_narrow: (2, np.uint64, 12),
    below_wide: (3, np.uint64, 70),
}
