import numpy as np
import pytest
from checks import assert_same
from hypothesis import given
from hypothesis import strategies as st
from nn.forms import forms, generators, whole_numbers

import mshadowpy as ms
from mshadowpy import nn

index_dtypes = st.sampled_from(["i1", "i4", "i8", "f4"])
shapes = st.sampled_from([(), (0,), (7,), (3, 4), (300,)])


@given(generators, forms, index_dtypes, shapes, st.integers(0, 6), st.sampled_from(["f4", "f2", "?", "i8"]))
def test_one_hot(rng, form, index_dtype, shape, n, dtype):
    index = whole_numbers(rng, shape, index_dtype)
    assert_same(nn.one_hot(form(index), n, dtype), (index[..., None] == np.arange(n)).astype(dtype))


def test_float_labels_are_truncated():
    assert_same(nn.one_hot([1.9, -0.5, 2.0], 2), np.float32([[0, 1], [1, 0], [0, 0]]))


@given(
    generators, forms, index_dtypes, shapes, st.sampled_from([(), (5,), (2, 17)]), st.sampled_from(["f4", "f2", "i4"])
)
def test_take_grad_adds_rows_and_skips_bad_indices(rng, form, index_dtype, shape, row, dtype):
    index, x = whole_numbers(rng, shape, index_dtype), whole_numbers(rng, shape + row, dtype)
    expected = np.stack([x[index == at].sum(0) for at in range(3)]).astype(dtype)
    assert_same(nn.take_grad(form(index), form(x), 3), expected)


@given(generators, st.integers(1, 50))
def test_take_grad_is_the_adjoint_of_take(rng, n):
    table, index, grad = whole_numbers(rng, (n, 6)), rng.integers(n, size=40), whole_numbers(rng, (40, 6))
    assert (ms.take(table, index, axis=0) * grad).sum() == (nn.take_grad(index, grad, n) * table).sum()


@given(generators, forms, st.integers(-3, 2), st.sampled_from([None, -1, 1]), st.sampled_from([0, 0.25]))
def test_softmax_grad_is_the_derivative_of_the_cross_entropy(rng, form, axis, ignore, smoothing):
    logits, direction = rng.normal(size=(2, 3, 4, 5))
    classes = logits.shape[axis]
    label = rng.integers(-(ignore == -1), classes, logits.sum(axis).shape)
    hot = np.moveaxis(label[..., None] == np.arange(classes), -1, axis)
    target = np.where(hot, 1 - smoothing, smoothing / (classes - 1)) * np.expand_dims(label != ignore, axis)

    def loss(step):
        return -float((nn.log_softmax(logits + step * direction, axis) * target).sum())

    p = np.array(nn.softmax(logits, axis))
    grad = nn.softmax_grad(form(p), form(label), axis, ignore, smoothing)
    np.testing.assert_allclose(grad, p * np.expand_dims(label != ignore, axis) - target, atol=1e-15)
    assert float((grad * direction).sum()) == pytest.approx((loss(1e-5) - loss(-1e-5)) / 2e-5, abs=1e-6)


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_softmax_grad_keeps_the_dtype(dtype, smoothing):
    assert nn.softmax_grad(np.full((2, 4), 0.25, dtype), [0, 3], ignore=3, smoothing=smoothing).dtype == dtype


P = np.full((2, 4), 0.25)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.softmax_grad(P, [0, 4]), IndexError, "label 4 is not among 4 classes"),
        (lambda: nn.softmax_grad(P, [-1, -2], ignore=-1), IndexError, "label -2 "),
        (lambda: nn.softmax_grad(P, [0, 1, 2]), ValueError, r"shape \(3,\), which is not \(2, 4\)"),
        (lambda: nn.softmax_grad(P, [0, 1], smoothing=2), ValueError, "smoothing of 2"),
        (lambda: nn.take_grad([0, 1, 2], P, 3), ValueError, r"\(2, 4\).*\(3,\)"),
        (lambda: nn.one_hot([0], -1), ValueError, "n must be at least 0, not -1"),
        (lambda: nn.one_hot([1j], 2), TypeError, "complex128"),
    ],
)
def test_bad_input_names_its_values(call, error, message):
    with pytest.raises(error, match=message):
        call()
