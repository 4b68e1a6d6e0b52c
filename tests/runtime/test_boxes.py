"""Strided copies with no plan. A join of one piece is such a copy at any size."""

import numpy as np
import pytest
from checks import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st

import mshadowpy as ms

DTYPES = ["u1", "i2", "f4", "f8", "c16", "G"]
extents = st.sampled_from([1, 2, 3, 4, 5, 8, 9, 17, 33])
steps = st.sampled_from([1, 1, 1, 2, 3, 4, -1])


def numbered(shape, dtype):
    return (np.arange(np.prod(shape, dtype=int)) % 251).astype(dtype).reshape(shape)


@settings(max_examples=600)
@given(st.sampled_from(DTYPES), st.lists(st.tuples(extents, steps), min_size=1, max_size=3), st.data())
def test_any_view_is_copied(dtype, axes, data):
    array = numbered([extent * abs(step) for extent, step in axes], dtype)
    index, order = tuple(slice(None, None, step) for _, step in axes), data.draw(st.permutations(range(len(axes))))
    view, expected = ms.asarray(array).eval()[index].transpose(order), array[index].transpose(order)
    count = data.draw(st.integers(1, 5))
    assert_same(view.copy(), expected)
    assert_same(ms.repeat(view, count, -1), expected.repeat(count, -1))
    assert_same(ms.stack([view] * count, -1), np.stack([expected] * count, -1))


def test_a_view_with_more_axes_than_a_box_holds():
    array = numbered((2,) * 13, "f4")
    x = ms.asarray(array).eval()
    assert_same(x.T.copy(), array.T)
    assert_same(ms.concat((x.T, x)), np.concatenate((array.T, array)))


def test_an_unaligned_source():
    array = numbered(4 * 36 + 1, "u1")
    ours, expected = (each[1:].view("i4").reshape(4, 9) for each in (ms.asarray(array).eval(), array))
    assert_same(ours.T.copy(), expected.T)


@pytest.mark.parametrize("shape", [(300001,), (3, 70001), (1001, 131), (5, 7, 61, 67)])
def test_threads_share_the_pieces(threads, shape):
    array = numbered(shape, "f4")
    x = ms.asarray(array).eval()
    assert_same(ms.pad(x, (1, 2), "wrap"), np.pad(array, (1, 2), "wrap"))
    assert_same(ms.stack((x.T, x.T.copy())), np.stack((array.T, array.T)))


@pytest.mark.parametrize("axis", [0, 1])
def test_many_small_pieces(threads, axis):
    array = numbered((3000, 5, 7), "f8")
    assert_same(ms.concat(list(ms.asarray(array)), axis), np.concatenate(list(array), axis))


@pytest.mark.parametrize("shift", [3, -3, 1000])
def test_a_result_too_large_for_the_cache(shift):
    array = numbered((1500, 6001), "u1")
    assert_same(ms.roll(ms.asarray(array).eval(), shift, 1), np.roll(array, shift, 1))


@pytest.mark.parametrize("length", [2049, 5000, 1_100_003])
@pytest.mark.parametrize("shift", [1, 8, 31, 32, 4097])
def test_a_copy_to_a_few_bytes_further_into_a_page(shift, length):
    memory = numbered([2 * length + 3 * 4096], "u1")
    tensor, apart = ms.asarray(memory), -length % 4096 + length + shift
    for each in (tensor, memory):
        each[apart : apart + length] = each[:length]
        each[shift : shift + length] = each[:length]
        each[:length] = each[4096 - shift % 4096 :][:length]
    assert_same(tensor, memory)
    assert_same(ms.roll(tensor, shift), np.roll(memory, shift))
