import pickle

import numpy as np
import pytest
from checks import DTYPES, assert_same, random_array, run_python
from hypothesis import given, settings
from hypothesis import strategies as st
from nn.forms import forms, generators

import mshadowpy as ms

LAYOUTS = ["NCHW", "NHWC", "NC4HW4", "NC8HW8", "NC16HW16", "C4NHW4", "C8NHW8", "C16NHW16"]
layouts = st.sampled_from(LAYOUTS)


def laid_out(x, layout, spare=0):
    if layout in ("NCHW", "NHWC"):
        return x if layout == "NCHW" else np.moveaxis(x, 1, -1)
    pack = int(layout.rpartition("W")[2])
    blocks = -(-x.shape[1] // pack)
    full = np.full((len(x), blocks * pack, *x.shape[2:]), spare, x.dtype)
    full[:, : x.shape[1]] = x
    packed = np.moveaxis(full.reshape(len(x), blocks, pack, *x.shape[2:]), 2, -1)
    return packed if layout[0] == "N" else packed.swapaxes(0, 1)


@settings(max_examples=400)
@given(
    generators, forms, st.sampled_from(DTYPES), layouts, layouts, st.integers(0, 3),
    st.one_of(st.integers(0, 37), st.sampled_from([4, 16, 32])), st.lists(st.integers(1, 4), max_size=3), st.booleans(),
)  # fmt: skip
def test_any_layout_converts_to_any_other(rng, form, dtype, source, target, batch, channels, spatial, into):
    x = random_array(rng, (batch, channels, *spatial), dtype)
    expected = laid_out(x, target)
    image = ms.FeatureMap(form(laid_out(x, source, spare=1)), source, channels)
    out = ms.TensorContainer(expected.shape, 1, dtype=dtype) if into else None
    converted = image.to(target, out)
    assert (converted.layout, converted.shape, image.shape) == (target, x.shape, x.shape)
    assert_same(converted.data, expected)
    if into:
        assert_same(out, expected)
    else:
        assert converted.data.flags.c_contiguous


@pytest.mark.parametrize("channels", [3, 16, 21])
def test_large_maps_on_every_engine(engine, channels):
    x = np.random.default_rng(0).random((3, channels, 40, 41), "f4")
    image = ms.FeatureMap(x, "NCHW")
    for layout in "NC4HW4", "NHWC", "C8NHW8", "NCHW":
        image = image.to(layout)
        assert_same(image.data, laid_out(x, layout))


def test_accessors():
    image = ms.FeatureMap(ms.zeros((2, 3, 4, 5)), "NHWC")
    assert (image.batch, image.channel, image.height, image.width) == image.shape == (2, 5, 3, 4)
    assert repr(image) == "FeatureMap(NHWC, shape=(2, 5, 3, 4), dtype=float64)"
    flat = ms.FeatureMap(ms.zeros((2, 3)), "NCHW")
    assert (flat.height, flat.width) == (1, 1)
    assert pickle.loads(pickle.dumps(image.to("C4NHW4"))).shape == image.shape


def test_a_conversion_is_a_lazy_copy():
    x = ms.ones((2, 8, 30, 30)).eval()
    copies = [ms.FeatureMap(x, "NCHW").to(layout).data for layout in ("NCHW", "NHWC", "NC4HW4")]
    assert all(copy.pending and ms.explain(copy * 2).passes == 1 for copy in copies)
    x[...] = 0
    assert all(copy.min() == 1 for copy in copies)


def test_an_image_pipeline_makes_no_full_size_temporary():
    printed = run_python("""
        photo = ms.asarray(np.random.default_rng(0).integers(256, size=(2, 500, 500, 3), dtype=np.uint8))
        mean, std = np.float32([0.5, 0.4, 0.3]), np.float32([0.2, 0.3, 0.25])
        ms.empty_cache()
        before = ms.memory_info().in_use
        packed = ms.FeatureMap((photo.astype("f4") / 255 - mean) / std, "NHWC").to("NC4HW4").data.eval()
        info = ms.memory_info()
        assert np.array_equal(packed[:, 0, ..., :3], (photo.numpy().astype("f4") / 255 - mean) / std)
        print((info.in_use + info.cached - before) / packed.nbytes)
    """)
    assert float(printed) < 1.3


def test_out_may_be_a_map_an_ndarray_or_the_data_itself():
    x = np.arange(2 * 4 * 4.0).reshape(2, 4, 4)
    image = ms.FeatureMap(x, "NCHW")
    out, array = ms.FeatureMap(ms.empty((2, 1, 4, 8)), "NC8HW8", 4), np.empty((2, 4, 4), "f4")
    assert image.to("NC8HW8", out) is out
    assert_same(out.data, laid_out(x, "NC8HW8"))
    image.to("NHWC", array)
    assert np.array_equal(array, laid_out(x, "NHWC"))
    assert_same(image.to("NHWC", image.data).data, laid_out(x, "NHWC"))


def test_a_map_outlives_the_resize_of_its_container():
    container = ms.TensorContainer((1, 3, 2, 2), 7)
    image = ms.FeatureMap(container, "NCHW")
    container.resize((500,), 0)
    assert_same(image.to("NHWC").data, np.full((1, 2, 2, 3), 7, "f4"))


X = np.zeros((1, 2, 3, 3, 4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ms.FeatureMap(X, "NWHC"), ValueError, "unknown layout 'NWHC'; the layouts are NCHW, NHWC"),
        (lambda: ms.FeatureMap(X, "NCHW").to("NC2HW2"), ValueError, "unknown layout 'NC2HW2'"),
        (lambda: ms.FeatureMap(X, "NC4HW4"), ValueError, "needs channels="),
        (lambda: ms.FeatureMap(X, "NC4HW4", 9), ValueError, r"9 channels has shape \(1, 3, 3, 3, 4\), not \(1, 2"),
        (lambda: ms.FeatureMap(X, "NC8HW8", 9), ValueError, r"\(1, 2, 3, 3, 8\)"),
        (lambda: ms.FeatureMap(X, "NCHW", 3), ValueError, "3 channels"),
        (lambda: ms.FeatureMap(X[0, 0, 0, 0], "NCHW"), ValueError, r"\(4,\) has too few axes"),
        (lambda: ms.FeatureMap(X, "NCHW").to("NHWC", ms.empty(3)), ValueError, r"out has shape \(3,\)"),
        (lambda: ms.FeatureMap(X, "NCHW").to("NHWC", ms.FeatureMap(X, "NCHW")), ValueError, "out is NCHW"),
        (lambda: ms.FeatureMap(X, "NCHW").to("NCHW", ms.empty(X.shape, int)), TypeError, "float64 to out's int64"),
        (lambda: ms.along(X, 5), np.exceptions.AxisError, "axis 5"),
        (lambda: ms.along(X, -1)[18], IndexError, "index 18 is out of bounds for 18"),
        (lambda: ms.as_strided(ms.zeros(4), (5,), (8,)), ValueError, r"shape \(5,\) with strides \(8,\)"),
        (lambda: ms.as_strided(ms.zeros(4), (2,), (8,), -8), ValueError, "offset -8"),
    ],
)
def test_bad_input_names_its_values(call, error, message):
    with pytest.raises(error, match=message):
        call()


@given(forms, st.lists(st.integers(-3, 2), max_size=4))
def test_along_counts_the_other_axes_in_c_order(form, axes):
    x = np.arange(24).reshape(2, 3, 4)
    kept = sorted({axis % 3 for axis in axes})
    expected = np.moveaxis(x, kept, range(3 - len(kept), 3)).reshape(-1, *[x.shape[axis] for axis in kept])
    views = ms.along(form(x), axes)
    assert len(views) == len(expected)
    for position, view in enumerate(views):
        for each in view, views[position], views[position - len(views)], views[position:][0]:
            assert_same(each, expected[position])


def test_the_tensors_along_an_axis_are_views():
    x = ms.zeros((2, 3))
    for number, column in enumerate(ms.along(x, 0)):
        column += number
    assert_same(x, [[0.0, 1, 2]] * 2)


def test_as_strided_reaches_the_whole_block_and_writes_through():
    x = ms.arange(12.0)
    assert_same(ms.as_strided(x[4:6], (2, 3), (8, 32), -32), [[0.0, 4, 8], [1, 5, 9]])
    ms.as_strided(x, (3,), (-40,), 80)[...] = -1
    assert_same(x[::5], [-1.0] * 3)
    assert not ms.as_strided(x, (3, 3), (8, 8)).flags.writeable
    assert_same(ms.as_strided(np.arange(6)[::2], (3,), (16,)), [0, 2, 4])


def test_a_feature_map_pickles():
    packed = ms.FeatureMap(ms.arange(12).reshape(1, 3, 2, 2), "NCHW").to("NC4HW4")
    twin = pickle.loads(pickle.dumps(packed))
    assert (twin.layout, twin.shape) == ("NC4HW4", (1, 3, 2, 2))
    assert_same(twin.data, packed.data)
