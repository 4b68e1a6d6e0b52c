"""Reads and writes through a boolean mask."""

import numpy as np
import pytest
from checks import assert_same, random_array
from operands import LAYOUTS

import mshadowpy as ms


def masks(rng, shape):
    yield from (rng.random(shape) < share for share in (0, 0.02, 0.5, 0.98, 1))
    yield (np.arange(np.prod(shape)) // 19 % 2 == 0).reshape(shape)
    yield rng.integers(0, 4, shape, "u1").view(bool)  # any byte but 0 is true


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8", "c16", "G"])
@pytest.mark.parametrize("shape", [(0,), (1,), (7,), (8,), (9,), (130,), (13, 41)])
def test_masks_of_any_density(dtype, shape):
    rng = np.random.default_rng(0)
    for mask in masks(rng, shape):
        array, values = random_array(rng, shape, dtype), random_array(rng, np.count_nonzero(mask), dtype)
        x = ms.asarray(array)
        for given in (mask, ms.asarray(mask)):
            assert_same(x[given], array[mask])
        held, before = x.copy(), array.copy()
        x[ms.asarray(mask)] = ms.asarray(values)
        array[mask] = values
        assert_same(x, array)
        assert_same(held, before)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_in_any_layout(layout):
    array = random_array(np.random.default_rng(0), (9, 21), "f4")
    x = LAYOUTS[layout](array)
    x[x > 0] *= -2
    array[array > 0] *= -2
    assert_same(x, array)
    assert_same(x[array < -1], array[array < -1])


def test_values_of_another_length_broadcast_or_raise():
    x = ms.asarray(np.arange(20.0))
    with pytest.raises(ValueError, match="cannot assign 3 input values"):
        x[x > 4] = ms.ones(3)
    x[x > 4] = ms.ones(1)
    assert x.tolist() == [0, 1, 2, 3, 4, *[1] * 15]


def test_a_mask_that_is_its_own_target_is_read_first():
    array = np.arange(40) % 3 == 0
    x, values = ms.asarray(array), np.arange(14) % 2 == 0
    x[x] = ms.asarray(values)
    array[array] = values
    assert_same(x, array)
