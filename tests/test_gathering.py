import numpy as np
import pytest
from checks import DTYPES, assert_same, random_array
from hypothesis import given, settings
from hypothesis import strategies as st
from nn.forms import forms, generators
from numpy.lib.stride_tricks import sliding_window_view

import mshadowpy as ms

dtypes = st.sampled_from(DTYPES)
# Small gathers take another way than large ones.
shapes = st.sampled_from([(5,), (3, 4), (2, 1, 3), (20000,), (120, 150), (20, 30, 40)])
index_dtypes = st.sampled_from(["i1", "u1", "i4", "i8"])


@settings(max_examples=200)
@given(generators, forms, dtypes, shapes, index_dtypes, st.sampled_from(["raise", "wrap", "clip"]), st.data())
def test_take(rng, form, dtype, shape, index_dtype, mode, data):
    x = random_array(rng, shape, dtype)
    axis = data.draw(st.sampled_from([None, *range(-len(shape), len(shape))]))
    length = x.size if axis is None else shape[axis]
    reach = min(length, 100) if mode == "raise" else 127
    index_shape = data.draw(st.sampled_from([(), (0,), (3, 2), (length,)]))
    index = np.asarray(rng.integers(-reach if index_dtype[0] == "i" else 0, reach, index_shape, index_dtype))
    expected = np.take(x, index, axis, mode=mode)
    for result in ms.take(form(x), form(index), axis, mode=mode), np.take(ms.asarray(x), index, axis, mode=mode):
        assert_same(result, expected)
        assert result.flags.c_contiguous


@given(generators, forms, dtypes, shapes, st.data())
def test_take_along_axis(rng, form, dtype, shape, data):
    x, axis = random_array(rng, shape, dtype), data.draw(st.integers(-len(shape), len(shape) - 1))
    index_shape = [data.draw(st.sampled_from([1, n, n])) for n in shape]
    index_shape[axis] = data.draw(st.sampled_from([0, 2, shape[axis]]))
    index = rng.integers(-shape[axis], shape[axis], index_shape)
    assert_same(ms.take_along_axis(form(x), form(index), axis), np.take_along_axis(x, index, axis))
    assert_same(np.take_along_axis(ms.asarray(x), index.ravel(), None), np.take_along_axis(x, index.ravel(), None))


def test_large_gathers_on_every_engine(engine):
    rng = np.random.default_rng(0)
    x, index = rng.random((300, 301), "f4"), rng.integers(-300, 300, (300, 301))
    assert_same(ms.take(x, index[0], axis=0) * 2, x[index[0]] * 2)
    assert_same(ms.take(x, index[0], axis=1), x[:, index[0]])
    assert_same(ms.take_along_axis(x, index, axis=1), np.take_along_axis(x, index, 1))


def test_a_large_gather_fuses_and_keeps_the_value_it_was_written_with():
    table, index = ms.asarray(np.ones((100, 64))), ms.asarray(np.arange(1000) % 100)
    total = ms.take(table, index, axis=0).sum(1)
    assert ms.explain(total).temporary_bytes < table.nbytes
    table[...] = 0
    index[...] = 10**9
    assert_same(total, np.full(1000, 64.0))


@pytest.mark.parametrize("count", [4, 40000])
@pytest.mark.parametrize("bad", [7, -8])
def test_an_index_out_of_range_raises_at_once(count, bad):
    x, index = ms.zeros((7, 2)), np.zeros(count, int)
    index[-1] = bad
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds for axis 0 with size 7"):
        ms.take(x, index, axis=0)
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds for axis 1 with size 7"):
        ms.take(x.T, index, axis=1)
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds for axis 0 with size 7"):
        ms.take_along_axis(x, index[:, None], axis=0)


@pytest.mark.parametrize("count", [4, 40000])
def test_bad_arguments_of_a_gather(count):
    x, index = ms.zeros((7, 2)), ms.zeros(count, int)
    with pytest.raises(TypeError):
        ms.take(x, index + 0.5)
    with pytest.raises(IndexError, match="integer"):
        ms.take_along_axis(x, index[:, None] + 0.5, axis=0)
    with pytest.raises(ValueError, match=r"axes|dimensions"):
        ms.take_along_axis(x, index, axis=0)
    with pytest.raises(ValueError, match="bounce"):
        ms.take(x, index, mode="bounce")


def test_take_from_lists_and_into_out():
    assert_same(ms.take([4, 5, 6], [2, 0]), [6, 4])
    out = ms.empty(2)
    assert ms.take(ms.arange(3.0), [2, 0], out=out) is out
    assert_same(out, [2.0, 0])


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()])
def test_flip_is_a_view(axis):
    array = np.arange(24).reshape(2, 3, 4)
    x = ms.asarray(array)
    flipped = np.flip(x, axis)
    x += 1
    assert_same(flipped, np.flip(array + 1, axis))


@given(generators, forms, st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 1)), min_size=1, max_size=2))
def test_sliding_window_view(rng, form, windows):
    x, (window, axes) = rng.random((6, 7)), zip(*windows, strict=True)
    view = ms.sliding_window_view(form(x), window, axes)
    assert_same(view, sliding_window_view(x, window, axes))
    assert not view.flags.writeable


def test_windows_of_a_pending_tensor_stay_pending():
    windows = sliding_window_view(ms.arange(10) * 2, 3)
    assert windows.pending
    assert_same(windows.sum(1), np.arange(6, 54, 6))
    with pytest.raises(ValueError, match=r"window \(11,\) does not fit axes \(0,\) of shape \(10,\)"):
        ms.sliding_window_view(ms.arange(10), 11)
    with pytest.raises(ValueError, match=r"window \(2,\) needs one extent for each of the axes \(0, 1\)"):
        ms.sliding_window_view(ms.zeros((3, 3)), 2)


numbers = st.one_of(st.integers(-100, 100), st.floats(-100, 100), st.just(-0.0))


@settings(max_examples=400)
@given(
    numbers,
    numbers,
    st.sampled_from([1, -2, 0.1, 0.003, -0.007, 2**-9]),
    st.sampled_from([None, "i4", "i8", "f2", "f4", "f8"]),
)
def test_arange_has_numpys_bits(start, stop, step, dtype):
    assert_same(ms.arange(start, stop, step, dtype), np.arange(start, stop, step, dtype))
    assert_same(ms.arange(stop, dtype=dtype), np.arange(stop, dtype=dtype))


@settings(max_examples=300)
@given(numbers, numbers, st.sampled_from([0, 1, 2, 7, 5000]), st.booleans(), st.sampled_from([None, "f4", "i4"]))
def test_linspace_has_numpys_bits(start, stop, num, endpoint, dtype):
    assert_same(
        ms.linspace(start, stop, num, endpoint, dtype=dtype), np.linspace(start, stop, num, endpoint, dtype=dtype)
    )


@pytest.mark.parametrize("dtype", [None, "i4", "u4", "f4"])
def test_long_ranges_of_integers(dtype):
    for bounds in (7, 50000, 3), (2**24 + 9001, 2**24 - 9000, -1):
        assert_same(ms.arange(*bounds, dtype), np.arange(*bounds, dtype))


def test_ranges_take_no_memory():
    for values in ms.arange(10**7), ms.arange(0, 1, 1e-7), ms.linspace(0, 1, 10**7):
        plan = ms.explain((values * values).sum())
        assert values.pending
        assert plan.temporary_bytes < 1 << 20


def test_other_ranges_are_numpys():
    assert_same(ms.arange(2**60, 2**60 + 3), np.arange(2**60, 2**60 + 3))
    assert_same(ms.linspace(np.zeros(2), 1j, 3), np.linspace(np.zeros(2), 1j, 3))
    assert ms.linspace(0, 1, 5, retstep=True)[1] == 0.25
    with pytest.raises(ZeroDivisionError):
        ms.arange(0, 1, 0)
    with pytest.raises(ValueError, match="-1"):
        ms.linspace(0, 1, -1)


@pytest.mark.parametrize("dtype", ["i2", "i4", "i8"])
@pytest.mark.parametrize("count", [1, 7, 40001])
def test_the_check_finds_a_bad_index_wherever_it_is(threads, dtype, count):
    x, limits = ms.zeros((7, 20000 // count + 1), "u1"), np.iinfo(dtype)
    for place in {0, count // 2, count - 1}:
        index = np.zeros(count, dtype)
        for index[place] in 6, -7:
            assert len(x[index]) == count
        for index[place] in 7, -8, limits.max, limits.min:
            with pytest.raises(IndexError, match=f"index {index[place]} is out of bounds"):
                x[index]


def test_indices_that_do_not_broadcast_are_named():
    with pytest.raises(IndexError, match=r"shape \(2, 2\) do not broadcast with \(3, 4\)"):
        ms.take_along_axis(ms.zeros((3, 4)), np.zeros((2, 2), int), 1)


@pytest.mark.parametrize("shape", [(50001,), (2, 30001), (301, 7, 23), (1100, 1001)])
def test_many_indices_along_an_axis(threads, shape):
    rng = np.random.default_rng(0)
    x, index = rng.random(shape, "f4"), rng.integers(-shape[-1], shape[-1], shape)
    assert_same(ms.take_along_axis(ms.asarray(x), ms.asarray(index)), np.take_along_axis(x, index, -1))
    index.flat[[20000, -1]] = 10**7, 10**6
    with pytest.raises(IndexError, match=f"index {10**7} is out of bounds"):
        ms.take_along_axis(x, index)
