"""Every feature gives on its operands' device what it gives on the CPU."""

import numpy as np
import pytest
from checks import assert_same

import mshadowpy as ms
from mshadowpy import nn

RNG = np.random.default_rng(0)
ARRAYS = {
    "x": RNG.integers(-4, 5, (2, 6, 7, 8)).astype("f4"),
    "a": RNG.integers(-4, 5, (5, 9)).astype("f4"),
    "rows": np.array([4, 0, -1, 2, 2]),
    "label": np.array([8, 0, 3, 3, 1]),
    "columns": RNG.integers(-9, 9, (5, 4), "i4"),
}
CALLS = [
    "nn.pool(x, 'max', 3, 2, 1)", "nn.pool(x, 'mean', 3, 2, 1)", "nn.pool(x, 'sum', (7, 8), 1)",
    "nn.unpool(x, (p := nn.pool(x, 'max', 3, 2, 1)), p + 1, 'max', 3, 2, 1)",
    "nn.unpool(x, (p := nn.pool(x, 'max', 2, 2)), p + 1, 'max', 2, 2)",
    "nn.unpool(x, (p := nn.pool(x, 'mean', (1, 2), (1, 2))), p, 'mean', (1, 2), (1, 2))",
    "nn.channel_unpool(x, nn.channel_pool(x, 'sum', 3), x, 'sum', 3)",
    "nn.im2col(x, 3, 1, 1)", "nn.im2col(x, 3, 2, 'same')", "nn.im2col(x[:0], 3, 1, 1)",
    "nn.col2im(nn.im2col(x, 3, 1, 1), (7, 8), 1, 1)", "nn.col2im(nn.im2col(x, 3, 2, 1), (7, 8), 2, 1)",
    "nn.pack_col2patch(nn.unpack_patch2col(x, 2, 3), x.shape, 2, 3)", "nn.upsample_nearest(nn.crop(x, 3), 2)",
    "nn.one_hot(rows, 4)", "nn.take_grad(rows, a, 4)", "nn.take_grad([1, 1, 0, 9, 1], a, 2)",
    "nn.softmax_grad(a, label)", "nn.softmax_grad(a, [8, 0, -1, 3, 1], ignore=-1, smoothing=0.5)", "nn.relu(a)",
    "ms.FeatureMap(x, 'NCHW').to('NHWC').data", "ms.FeatureMap(x, 'NCHW').to('NC4HW4').to('C8NHW8').data",
    "ms.FeatureMap(x, 'NCHW').to('NC4HW4', out=ms.empty((2, 2, 7, 8, 4), device=x.device)).data",
    "ms.concat((a, a[:, 2:] * 2, columns), 1)", "ms.concat(a)", "ms.stack((a, -a), -1)",
    "ms.stack((a, a), out=ms.empty((2, 5, 9), device=a.device))", "ms.tile(a, (2, 2))", "ms.repeat(a, 2, 1)",
    "ms.repeat(a, [1, 0, 2, 3, 1], 0)", "ms.roll(a, (1, -2), (0, 1))", "ms.roll(a, 3)", "ms.flip(a, 1)",
    "ms.pad(a, 2, constant_values=1.5)", "ms.pad(a, (2, 7), 'reflect')", "ms.pad(a, 1, 'edge')",
    "ms.sliding_window_view(a, 3, 1).sum(-1)", "ms.along(x, (1, 3))[3]",
    "a[rows]", "a[rows, label]", "a[[1, 0]]", "a[:, label]", "a.T[label]", "a[np.array([[1], [3]]), label]",
    "ms.take(a, columns, 1)", "ms.take(a, [44, 0])", "ms.take(a, 7)", "ms.take(a, label, 0, mode='wrap')",
    "ms.take(a, label, 0, mode='clip')", "ms.take(a, rows, 0, ms.empty_like(a))", "ms.take_along_axis(a, columns, 1)",
    "ms.arange(7, device=a.device)", "ms.arange(1, 900, 0.5, device=a.device)", "ms.arange(2.5, device=a.device)",
    "ms.linspace(0, 1, 9, device=a.device)", "ms.linspace(0, 9, 4, dtype=int, device=a.device)",
    "rng.random((3, 4), 'f4', device=a.device)", "rng.random(out=ms.empty_like(a))", "rng.uniform(a, 9)",
    "rng.uniform(0, [1, 2], device=a.device)", "rng.integers(2**40, size=3, device=a.device)",
    "rng.gamma(2, size=4, device=a.device)", "rng.poisson(device=a.device)", "rng.permutation(a, 1)",
    "rng.permutation(5, device=a.device)", "rng.choice(a, 3)", "rng.choice(label, 3, replace=False)",
    "rng.integers(-5, label)", "rng.shuffle(label) or label",
]  # fmt: skip
ROUNDED_CALLS = [
    "nn.softmax(a)", "nn.log_softmax(x, 1)", "nn.gelu(a)", "nn.softplus(nn.sigmoid(a))", "rng.normal(a, 2)",
    "rng.exponential(size=5, device=a.device)", "rng.lognormal(size=5, dtype='f4', device=a.device)",
]  # fmt: skip


def run(call, device):
    tensors = {name: ms.asarray(array, device=device) for name, array in ARRAYS.items()}
    return eval(call, {"ms": ms, "nn": nn, "np": np, "rng": ms.random.default_rng(0), **tensors})


@pytest.mark.parametrize("call", CALLS + ROUNDED_CALLS)
def test_a_feature_follows_its_operands(cuda, call):
    expected, result = run(call, "cpu"), run(call, cuda)
    assert (expected.device, result.device) == ("cpu", cuda)
    if call in CALLS:
        assert_same(result.to_device("cpu"), expected)
    else:
        np.testing.assert_allclose(result.to_device("cpu"), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("call", ["nn.pool(x, 'mean', 3, 2, 1)", "nn.take_grad(rows, a, 4)", "ms.roll(a, 1, 0)"])
def test_pinned_operands_give_ordinary_results(cuda, call):
    result = run(call, "cpu_pinned")
    assert result.device == "cpu"
    assert_same(result, run(call, "cpu"))


@pytest.mark.parametrize("call", ["rng.normal(size=3, device=a.device)", "ms.arange(5, device=a.device)"])
def test_pinned_memory_can_be_asked_for(cuda, call):
    assert run(call, "cpu_pinned").device == "cpu_pinned"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("a[label]", IndexError, "index 8 is out of bounds for axis 0 with size 5"),
        ("nn.softmax_grad(a, rows)", IndexError, "label -1 is not among 9 classes"),
        ("ms.concat((a, a.to_device('cpu')))", (TypeError, ValueError), "cuda:0 and cpu"),
        ("ms.take(a, rows.to_device('cpu'))", (TypeError, ValueError), "cuda:0 and cpu"),
        ("ms.pad(a, 1, 'median')", TypeError, "cuda:0"),
        ("np.add.at(a, rows, a)", TypeError, "cuda:0"),
        ("rng.gamma(a * a)", TypeError, "cuda:0"),
    ],
)
def test_what_a_device_cannot_do_raises_at_once(cuda, call, error, message):
    with pytest.raises(error, match=message):
        run(call, cuda)
