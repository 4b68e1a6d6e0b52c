import numpy as np
import pytest
from checks import DTYPES, assert_same, random_array
from hypothesis import given
from hypothesis import strategies as st
from nn.forms import forms, generators, pairs, whole_numbers

import mshadowpy as ms
from mshadowpy import nn


@given(generators, forms, st.sampled_from(DTYPES), pairs(1, 9), pairs(1, 4))
def test_upsampling_repeats_each_pixel(rng, form, dtype, size, scale):
    x = random_array(rng, (2, *size), dtype)
    assert_same(nn.upsample_nearest(form(x), scale), x.repeat(scale[0], 1).repeat(scale[1], 2))


@given(generators, pairs(1, 3))
def test_the_adjoint_of_upsampling_is_a_sum_pool(rng, scale):
    x, grad = whole_numbers(rng, (2, 3, 4)), whole_numbers(rng, (2, 3 * scale[0], 4 * scale[1]))
    assert (nn.upsample_nearest(x, scale) * grad).sum() == (nn.pool(grad, "sum", scale, scale) * x).sum()


def test_a_crop_is_a_view():
    array = np.arange(60.0).reshape(2, 6, 5)
    x = ms.asarray(array)
    assert_same(nn.crop(x, (3, 2)), array[:, 1:4, 1:3])
    assert_same(nn.crop(x, [2, 5], [4, 0]), array[:, 4:])
    nn.crop(x, 1, 0)[...] = -1
    assert_same(x[:, 0, 0], [-1.0, -1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.crop(x, (5, 2)), r"shape \(5, 2\) does not fit in an image of \(4, 5\)"),
        (lambda x: nn.crop(x, 2, (3, 0)), r"at offset \(3, 0\)"),
        (lambda x: nn.crop(x, 2, -1), "offset must be at least 0, not -1"),
        (lambda x: nn.upsample_nearest(x, 0), "scale must be at least 1, not 0"),
        (lambda x: nn.upsample_nearest(x[0], 2), r"got shape \(5,\)"),
    ],
)
def test_bad_input_names_its_values(call, message):
    with pytest.raises(ValueError, match=message):
        call(ms.zeros((4, 5)))
