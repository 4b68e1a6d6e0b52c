import numpy as np
import pytest
from checks import BFLOAT16, assert_same
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from nn.forms import forms, generators, pairs, whole_numbers

import mshadowpy as ms
from mshadowpy import nn

REDUCERS = ["max", "min", "sum", "mean"]
reducers = st.sampled_from(REDUCERS)


def spans(count, kernel, stride, pad):
    return [slice(max(at * stride - pad, 0), at * stride - pad + kernel) for at in range(count)]


def by_loops(x, reducer, grad, rows, cols):
    """Pool each window, and hand its gradient back."""
    pooled, back = np.zeros_like(grad), np.zeros_like(x)
    for i, j in np.ndindex(len(rows), len(cols)):
        window = x[..., rows[i], cols[j]]
        pooled[..., i, j] = getattr(np, reducer)(window, (-2, -1))
        share = {"sum": 1, "mean": 1 / np.prod(window.shape[-2:])}.get(reducer, window == pooled[..., i, j, None, None])
        back[..., rows[i], cols[j]] += share * grad[..., i, j, None, None]
    return pooled, back


@settings(max_examples=250)
@given(generators, forms, reducers, st.sampled_from([(), (2,), (2, 3)]), pairs(1, 12), st.data())
def test_pool_and_unpool_match_loops(rng, form, reducer, leading, size, data):
    kernel = [data.draw(st.integers(1, n + 1)) for n in size]
    stride = data.draw(st.one_of(st.just(kernel), pairs(1, 3)))
    pad = [data.draw(st.integers(int(k > n), k - 1)) for k, n in zip(kernel, size, strict=True)]
    counts = [(n + 2 * p - k) // s + 1 for n, p, k, s in zip(size, pad, kernel, stride, strict=True)]
    out_shape = None
    if data.draw(st.booleans()):
        most = [-(-(n + p) // s) for n, p, s in zip(size, pad, stride, strict=True)]
        out_shape = counts = [data.draw(st.integers(1, n)) for n in most]
    x, grad = whole_numbers(rng, (*leading, *size), "f8"), whole_numbers(rng, (*leading, *counts), "f8")
    pooled, back = by_loops(x, reducer, grad, *map(spans, counts, kernel, stride, pad, strict=False))
    np.testing.assert_array_equal(nn.pool(form(x), reducer, kernel, stride, pad, out_shape), pooled)
    ours = nn.unpool(form(x), form(pooled), form(grad), reducer, kernel, stride, pad)
    np.testing.assert_allclose(np.asarray(ours), back, atol=1e-12, strict=True)


@given(generators, forms, reducers, st.integers(1, 12), st.integers(1, 11), st.integers(1, 3), st.integers(0, 5))
def test_channel_pool_and_unpool_match_loops(rng, form, reducer, channels, size, stride, pad):
    assume(pad < size <= channels + 2 * pad)
    count = (channels + 2 * pad - size) // stride + 1
    x, grad = whole_numbers(rng, (2, channels, 3, 2), "f8"), whole_numbers(rng, (2, count, 3, 2), "f8")
    last = [np.moveaxis(array, 1, -1) for array in (x, grad)]
    found = by_loops(last[0], reducer, last[1], spans(2, 1, 1, 0), spans(count, size, stride, pad))
    pooled, back = (np.moveaxis(array, -1, 1) for array in found)
    np.testing.assert_array_equal(nn.channel_pool(form(x), reducer, size, stride, pad), pooled)
    ours = nn.channel_unpool(form(x), form(pooled), form(grad), reducer, size, stride, pad)
    np.testing.assert_allclose(np.asarray(ours), back, atol=1e-12, strict=True)


@given(generators, reducers, pairs(1, 4), pairs(1, 3), st.integers(0, 1))
def test_unpool_is_the_adjoint_of_the_derivative_of_pool(rng, reducer, kernel, stride, pad):
    """Where nothing ties, every reducer is linear near x and maps x itself by that linear map."""
    assume(pad < min(kernel))
    x = rng.normal(size=(2, 5, 7, 6))
    pooled, across = nn.pool(x, reducer, kernel, stride, pad), nn.channel_pool(x, reducer, kernel[0], stride[0], pad)
    grad = rng.normal(size=pooled.shape)
    back = nn.unpool(x, pooled, grad, reducer, kernel, stride, pad)
    assert float((back * x).sum()) == pytest.approx(float((pooled * grad).sum()))
    grad = rng.normal(size=across.shape)
    back = nn.channel_unpool(x, across, grad, reducer, kernel[0], stride[0], pad)
    assert float((back * x).sum()) == pytest.approx(float((across * grad).sum()))


@pytest.mark.parametrize(("reducer", "kernel", "stride", "pad"), [("max", 2, 2, 0), ("sum", 3, 2, 1)])
def test_large_images_on_every_engine(engine, reducer, kernel, stride, pad):
    rng = np.random.default_rng(0)
    x, grad = whole_numbers(rng, (8, 16, 34, 38)), whole_numbers(rng, (8, 16, 17, 19))
    pooled, back = by_loops(x, reducer, grad, spans(17, kernel, stride, pad), spans(19, kernel, stride, pad))
    np.testing.assert_array_equal(nn.pool(x, reducer, kernel, stride, pad), pooled)
    np.testing.assert_array_equal(nn.unpool(x, pooled, grad, reducer, kernel, stride, pad), back)


@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i8", "f2", "f4", "c8"])
def test_the_dtype_is_that_of_numpys_reduction(reducer, dtype):
    x = np.array([[100, 120, 90], [110, 0, 3]]).astype(dtype)
    windows = [x[:, :1], x[:, :2], x[:, 1:], x[:, 2:]]
    assert_same(nn.pool(x, reducer, 2, 1, (0, 1)), [[getattr(np, reducer)(window) for window in windows]])
    assert_same(nn.pool(x, reducer, (2, 3), 1), getattr(np, reducer)(x, keepdims=True))


def test_a_16_bit_mean_is_rounded_once():
    assert_same(nn.pool(np.full((4, 4), 60000, "f2"), "mean", 2, 2), np.full((2, 2), 60000, "f2"))
    x = np.array([[256, 1, 1, 1, 1, 0]], BFLOAT16)
    assert_same(nn.pool(x, "sum", (1, 5), 2), np.array([[260]], BFLOAT16))


def test_a_nan_wins_its_window_and_an_infinite_gradient_stays_in_its_pixel():
    x = np.array([[1, np.nan, 3, 4], [0, 0, 0, 0]])
    pooled = nn.pool(x, "max", 2, 2)
    assert_same(pooled, [[np.nan, 4.0]])
    assert_same(nn.unpool(x, pooled, np.full((1, 2), np.inf), "max", 2, 2), [[0, 0, 0, np.inf], [0, 0, 0, 0]])


def test_a_window_of_one_pixel_gives_a_copy():
    x = ms.ones((4, 4)).eval()
    pooled = [nn.pool(x, "max", 1, stride) for stride in (1, 2)]
    x[...] = 0
    assert all(each.min() == 1 for each in pooled)


def test_channel_windows_are_centred_by_default():
    assert_same(nn.channel_pool(np.ones((4, 1, 1)), "sum", 3)[:, 0, 0], [2.0, 3, 3, 2])


def test_an_empty_batch():
    x = np.zeros((0, 3, 4, 4), "f4")
    pooled = nn.pool(x, "max", 3, 1, 1)
    assert pooled.shape == nn.unpool(x, pooled, pooled, "max", 3, 1, 1).shape == x.shape


def test_pooling_fuses_with_what_reads_it():
    x = ms.asarray(np.ones((4, 8, 32, 32), "f4"))
    plan = ms.explain(nn.relu(nn.pool(x, "max", 2, 2)) * 2)
    assert (plan.passes, plan.temporary_bytes) == (1, 0)


X = np.zeros((3, 4, 5))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.pool(X, "max", 5, 1), ValueError, r"window \(5, 5\) is larger than the input, \(4, 5\)"),
        (lambda: nn.pool(X, "max", 2, (1, 0)), ValueError, "stride must be at least 1, not 0"),
        (lambda: nn.pool(X, "max", 2.0, 1), TypeError, "kernel must be an integer, not 2.0"),
        (lambda: nn.pool(X, "max", (1, 2, 3), 1), ValueError, r"\(y, x\), not \(1, 2, 3\)"),
        (lambda: nn.pool(X, "avg", 2, 1), ValueError, "not 'avg'"),
        (lambda: nn.pool(X, "max", 2, 1, 2), ValueError, "pad 2, some lie wholly outside"),
        (lambda: nn.pool(X, "max", 2, 2, out_shape=(3, 3)), ValueError, "3 windows of 2.*size 4"),
        (lambda: nn.pool(X[0, 0], "max", 2, 2), ValueError, r"got shape \(5,\)"),
        (lambda: nn.unpool(X, X[:, :2, :2], X[:2, :2, :2], "max", 2, 2), ValueError, r"grad \(2, 2, 2\)"),
        (lambda: nn.channel_pool(X, "sum", 2), ValueError, "even size 2"),
        (lambda: nn.channel_pool(X, "sum", 5, pad=0), ValueError, r"window \(5,\) is larger"),
        (lambda: nn.channel_unpool(X, X[:2], X[:2], "sum", 3), ValueError, r"gives \(3, 4, 5\)"),
    ],
)
def test_bad_input_names_its_values(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("reducer", ["max", "sum"])
@pytest.mark.parametrize(
    ("channels", "size", "stride", "pad"), [(9, 5, 1, 2), (2, 5, 1, 2), (10, 4, 3, 3), (1, 3, 1, 1), (7, 2, 2, 1)]
)
def test_channels_of_a_large_tensor_pool_as_those_of_a_small_one(reducer, channels, size, stride, pad):
    small = np.random.default_rng(0).integers(-100, 100, (2, channels, 1, 70), "i1")
    expected = np.repeat(nn.channel_pool(small, reducer, size, stride, pad).numpy(), 1000, 2)
    assert_same(nn.channel_pool(np.repeat(small, 1000, 2), reducer, size, stride, pad), expected)
