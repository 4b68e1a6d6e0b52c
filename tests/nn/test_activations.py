import math

import numpy as np
import pytest
from checks import assert_same
from hypothesis import given
from hypothesis import strategies as st
from nn.forms import forms, generators

import mshadowpy as ms
from mshadowpy import nn

FORMULAS = {
    nn.relu: lambda x: np.maximum(x, 0),
    nn.sigmoid: lambda x: np.exp(-np.logaddexp(0, -x)),
    nn.softplus: lambda x: np.logaddexp(0, x),
    nn.gelu: np.vectorize(lambda x: x * math.erfc(-x / math.sqrt(2)) / 2),
}
each_function = pytest.mark.parametrize("function", FORMULAS, ids=lambda function: function.__name__)


@each_function
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_values(function, dtype):
    x = np.linspace(-60, 60, 4001).astype(dtype)
    result, info = function(x), np.finfo(dtype)
    assert result.dtype == dtype
    # In gelu's far tail 1 + erf cancels, so its error there is relative to x.
    absolute = 3 * info.eps if function is nn.gelu else info.smallest_subnormal
    np.testing.assert_allclose(result.astype("f8"), FORMULAS[function](x.astype("f8")), 40 * info.eps, absolute)


@each_function
def test_the_ends_of_the_range(function):
    x = np.float32([-np.inf, -3e38, 3e38, np.inf, np.nan])
    np.testing.assert_array_equal(function(x), [0, 0, 1, 1, np.nan] if function is nn.sigmoid else np.maximum(x, 0))


@given(generators, forms, st.sampled_from([0, 1, -1, (0, 2)]), st.sampled_from([1, 1000]))
def test_softmax_and_its_logarithm(rng, form, axis, scale):
    x = rng.normal(size=(3, 20, 5)) * scale
    expected = x - np.logaddexp.reduce(np.logaddexp.reduce(x, np.min(axis), keepdims=True), np.max(axis), keepdims=True)
    np.testing.assert_allclose(nn.log_softmax(form(x), axis), expected, atol=1e-11)
    np.testing.assert_allclose(nn.softmax(form(x), axis), np.exp(expected), atol=1e-11)


def test_softmax_gives_nothing_to_a_masked_class():
    assert_same(nn.softmax(np.float32([0, -np.inf, 0])), np.float32([0.5, 0, 0.5]))


@pytest.mark.parametrize("function", [nn.sigmoid, nn.softplus, nn.gelu, nn.softmax, nn.log_softmax])
def test_integers_become_floats_as_for_exp(function):
    for dtype in ("u1", "i2", "i8"):
        x = np.array([0, 1, 5], dtype)
        assert_same(function(x), function(x.astype(np.exp(x).dtype)))
    with pytest.raises(TypeError, match="complex128"):
        function([1j])


@pytest.mark.parametrize("function", [*FORMULAS, nn.softmax, nn.log_softmax])
def test_each_is_one_pass_with_its_operand(function):
    plan = ms.explain(function(ms.asarray(np.ones((200, 100), "f4")) * 2 + 1))
    assert (plan.passes, plan.temporary_bytes) == (1, 0)
