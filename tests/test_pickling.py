import copy
import pickle

import numpy as np
import pytest
from checks import DTYPES, assert_same, random_array
from operands import LAYOUTS, address

import mshadowpy as ms

ARRAY = np.arange(60.0).reshape(6, 10)


def out_of_band(tensor):
    buffers = []
    data = pickle.dumps(tensor, 5, buffer_callback=buffers.append)
    return data, buffers


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_unpickled_tensor_is_a_writable_copy_that_fuses(layout, protocol):
    t = LAYOUTS[layout](ARRAY)
    back = pickle.loads(pickle.dumps(t, protocol))
    assert type(back) is type(t)
    assert (back + 1).pending
    back += 1
    assert_same(back, ARRAY + 1)
    assert_same(t, ARRAY)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_dtype_and_shape_pickles(dtype, shape):
    array = random_array(np.random.default_rng(0), shape, dtype)
    assert_same(pickle.loads(pickle.dumps(ms.asarray(array), 5)), array)


def test_a_scalar_stays_a_scalar():
    total = ms.asarray(ARRAY).sum()
    assert {pickle.loads(pickle.dumps(total)), copy.deepcopy(total)} == {ARRAY.sum()}


@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
def test_out_of_band_buffers_are_not_copied_and_leave_expressions_alone(layout):
    t = LAYOUTS[layout](ARRAY)
    before = t + 1
    data, buffers = out_of_band(t)
    back = pickle.loads(data, buffers=buffers)
    assert len(data) < t.nbytes
    assert (address(back), back.strides) == (address(t), t.strides)
    ours, theirs = t + 1, back + 1
    back[...] = 0
    assert not t.any()
    for expression in (before, ours, theirs):
        assert_same(expression, ARRAY + 1)


def test_pickling_leaves_a_tensor_able_to_fuse():
    t = ms.asarray(ARRAY)
    pickle.dumps(t, 5)
    assert (t + 1).pending


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_copy_and_its_source_do_not_see_each_others_writes(layout, duplicate):
    t = LAYOUTS[layout](ARRAY)
    first, second = duplicate(t), duplicate(t)
    first += 1
    t[...] = 0
    assert type(first) is type(t)
    assert_same(first, ARRAY + 1)
    assert_same(second, ARRAY)


def test_deepcopy_keeps_two_names_for_one_tensor():
    t = ms.ones(3)
    first, second = copy.deepcopy([t, t])
    assert first is second is not t
