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


@pytest.mark.parametrize(("whole", "real"), [("u2", "f4"), ("i4", "f4"), ("i8", "f4"), ("i2", "f8"), ("i8", "f8")])
def test_integers_over_one_float_have_the_dividers_bits(tier, whole, real):
    rng, info, size = np.random.default_rng(0), np.iinfo(whole), np.dtype(real).itemsize
    a = np.concatenate([awkward_values(whole), rng.integers(info.min, info.max, 4000, whole, endpoint=True)])
    just_below_two = np.nextafter(np.array([2], real), 0)
    divisors = [awkward_values(real), np.frombuffer(rng.bytes(100 * size), real), rng.uniform(1, 300, 400).astype(real)]
    column = np.concatenate([just_below_two, *divisors])[:, None]
    with np.errstate(all="ignore"):
        assert_same(ms.asarray(a).astype(real) / ms.asarray(column), a.astype(real) / column)


def test_quotients_next_to_a_tie_round_as_the_divider_does(tier):
    """With 2**25 * n - d * q = 1 or -1 for an odd q, n / d is as near as it can be to halfway between two floats."""
    divisors = [int(d) | 1 for d in np.random.default_rng(0).integers(2**23, 2**24, 3000)]
    a = np.array([[sign * pow(2**bits, -1, d) % d + wrap * d for bits in (24, 25) for sign in (1, -1)
                   for wrap in (0, 1)] * 5 for d in divisors], "i4")  # fmt: skip
    column = np.array(divisors, "f4")[:, None]
    assert_same(ms.asarray(a).astype("f4") / ms.asarray(column), a.astype("f4") / column)
