import numpy as np
import pytest
from checks import INTEGERS, assert_same, awkward_values

import mshadowpy as ms


def check_division(x, y, a, b):
    quotient, remainder = ms.eval(x // y, x % y)
    with np.errstate(all="ignore"):
        assert_same(quotient, a // b)
        assert_same(remainder, a % b)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_of_every_size(tier, dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    a, b = rng.integers(info.min, info.max, (2, 5001), dtype, endpoint=True)
    b >>= rng.integers(0, info.bits, b.size, dtype)
    a = np.concatenate([awkward_values(dtype), a])[: b.size]
    x = ms.asarray(a)
    check_division(x, ms.asarray(b), a, b)
    for divisor in b[:200]:
        check_division(x, divisor, a, divisor)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_of_every_size(tier, dtype):
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    any_bits = np.frombuffer(rng.bytes(2 * 5001 * size), dtype).reshape(2, -1)
    tenths = (rng.integers(-999, 999, (2, 5001)) / 10).astype(dtype)
    a, b = np.concatenate([any_bits, tenths], axis=1)
    x, y = ms.asarray(a), ms.asarray(b)
    check_division(x, y, a, b)
    with np.errstate(all="ignore"):
        assert_same(ms.fmod(x, y), np.fmod(a, b))
