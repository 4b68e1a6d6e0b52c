import numpy as np
import pytest
from checks import DTYPES, assert_same, random_array
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from nn.forms import FORMS, forms, generators, pairs, whole_numbers

import mshadowpy as ms
from mshadowpy import nn

strides = st.one_of(st.just((1, 1)), pairs(1, 3))


def by_padding(x, kernel, stride, pad, dilation):
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    if pad == "same":
        totals = [max((n - 1) // s * s + e - n, 0) for n, s, e in zip(x.shape[-2:], stride, spans, strict=True)]
        widths = [(total // 2, total - total // 2) for total in totals]
    else:
        widths = [(p, p) for p in pad]
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + widths)
    assume(x.shape[-2] >= spans[0] and x.shape[-1] >= spans[1])
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (-2, -1))
    return np.moveaxis(windows[..., :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]], (-2, -1), (-4, -3))


def added_back(cols, shape, *geometry):
    pixel = by_padding(np.arange(1, np.prod(shape) + 1).reshape(shape), *geometry)  # padding gets the number 0
    return np.bincount(pixel.ravel(), cols.ravel(), np.prod(shape) + 1)[1:].reshape(shape).astype(cols.dtype)


@settings(max_examples=250)
@given(
    generators, forms, st.sampled_from([(1,), (2, 3), (2, 1, 2)]), pairs(1, 8), pairs(1, 4), strides,
    st.one_of(st.just("same"), pairs(0, 3)), pairs(1, 3),
)  # fmt: skip
def test_im2col_and_col2im_match_numpy(rng, form, leading, size, kernel, stride, pad, dilation):
    x = whole_numbers(rng, (*leading, *size))
    expected = by_padding(x, kernel, stride, pad, dilation)
    ours = nn.im2col(form(x), kernel, stride, pad, dilation)
    assert ours.flags.c_contiguous
    assert_same(ours, expected)
    cols = whole_numbers(rng, expected.shape)
    back = nn.col2im(form(cols), size, stride, pad, dilation)
    assert_same(back, added_back(cols, x.shape, kernel, stride, pad, dilation))
    assert (back * x).sum() == (ours * cols).sum()


@given(generators, forms, st.sampled_from([(), (2,), (2, 3)]), pairs(3, 8), pairs(1, 3), strides, pairs(1, 2))
def test_mshadows_matrix_and_its_adjoint(rng, form, leading, size, kernel, stride, dilation):
    x = whole_numbers(rng, (*leading, 2, *size))
    patches = by_padding(x.reshape(-1, 2, *size), kernel, stride, (0, 0), dilation)
    matrix = nn.unpack_patch2col(form(x), kernel, stride, dilation)
    assert_same(matrix, np.moveaxis(patches, 0, 3).reshape(2 * kernel[0] * kernel[1], -1))
    cols = whole_numbers(rng, patches.shape)
    flat = np.moveaxis(cols, 0, 3).reshape(matrix.shape)
    back = nn.pack_col2patch(form(flat), x.shape, kernel, stride, dilation)
    assert_same(back, added_back(cols, (len(cols), 2, *size), kernel, stride, (0, 0), dilation).reshape(x.shape))
    assert (back * x).sum() == (matrix * flat).sum()


@given(st.sampled_from([((1, 2, 130, 140), (3, 3), 1), ((8, 8, 16, 16), (3, 3), 2), ((1, 1, 12, 12), (8, 8), 1)]))
def test_large_images_on_every_engine(engine, case):
    shape, kernel, stride = case
    x = whole_numbers(np.random.default_rng(0), shape)
    geometry = kernel, (stride, stride), (1, 1), (1, 1)
    cols = nn.im2col(x, *geometry)
    assert_same(cols, by_padding(x, *geometry))
    assert_same(nn.col2im(cols, shape[2:], *geometry[1:]), added_back(np.asarray(cols), shape, *geometry))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_any_dtype(dtype):
    x = random_array(np.random.default_rng(0), (1, 2, 2), dtype)
    cols = nn.im2col(x, 3, 1, 1)
    assert_same(cols[:, 1, 1], x)
    assert_same(cols[0, 0, 0, 0], np.zeros(2, dtype))
    back = nn.col2im(nn.im2col(x, 2, 1), 2)
    assert np.array_equal(back, x)
    assert back.dtype == (np.intp if dtype.kind == "b" else dtype)


def test_what_lies_outside_the_image_cannot_leak_in():
    cols = np.array(nn.im2col(np.ones((2, 4, 4)), 3, 1, 1))
    expected = np.array(nn.col2im(cols, 4, 1, 1))
    cols[cols == 0] = np.nan
    assert_same(nn.col2im(cols, 4, 1, 1), expected)


def test_the_bits_of_col2im_do_not_depend_on_strides():
    cols = np.random.default_rng(0).normal(size=(2, 3, 3, 5, 5)).astype("f4")
    for form in FORMS.values():
        assert_same(nn.col2im(form(cols), 5, 1, 1), nn.col2im(cols, 5, 1, 1))


def test_a_convolution_and_its_gradient_are_one_pass_each():
    x = ms.asarray(np.ones((4, 8, 16, 16), "f4"))
    cols = nn.im2col(x, 3)
    assert ms.explain(cols).passes == 1
    plan = ms.explain(nn.col2im(cols.eval(), 16) * (x > 0))
    assert (plan.passes, plan.temporary_bytes) == (1, 0)


def test_an_empty_batch():
    cols = nn.im2col(np.zeros((0, 2, 4, 4)), 3, 1, 1)
    assert (cols.shape, nn.col2im(cols, 4, 1, 1).shape) == ((0, 2, 3, 3, 4, 4), (0, 2, 4, 4))
    assert nn.unpack_patch2col(np.zeros((0, 2, 4, 4)), 3).shape == (18, 0)


X = np.zeros((1, 3, 4, 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: nn.im2col(X, 3, dilation=2),
            r"window \(3, 3\) at dilation \(2, 2\) is larger than the input, \(4, 5\)",
        ),
        (lambda: nn.im2col(X, 2, 0), "stride must be at least 1, not 0"),
        (lambda: nn.im2col(X, 2, 1, -1), "pad must be at least 0, not -1"),
        (lambda: nn.im2col(X, 2, 1, "valid"), "not 'valid'"),
        (lambda: nn.col2im(np.zeros((1, 3, 2, 2, 3, 4)), (4, 4)), r"has \(3, 3\) windows.*\(1, 3, 2, 2, 3, 4\)"),
        (lambda: nn.col2im(np.zeros((4, 4)), 4), r"got shape \(4, 4\)"),
        (lambda: nn.unpack_patch2col(X[0, 0], 2), r"got shape \(4, 5\)"),
        (lambda: nn.pack_col2patch(np.zeros((12, 11)), X.shape, 2), r"\(12, 12\), not \(12, 11\)"),
    ],
)
def test_bad_input_names_its_values(call, message):
    with pytest.raises(ValueError, match=message):
        call()
