import numpy as np
import pytest
from checks import assert_same, random_array

import mshadowpy as ms


@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.multiply, np.maximum])
@pytest.mark.parametrize("dtype", ["u1", "i4", "f4", "f8", "c8"])
@pytest.mark.parametrize("row", [(3,), (37,), (2, 5)])
def test_rows_at_repeated_indices_accumulate_in_order(ufunc, dtype, row):
    rng = np.random.default_rng(0)
    array, rows, index = (
        random_array(rng, (6, *row), dtype),
        random_array(rng, (20, *row), dtype),
        rng.integers(-6, 6, 20),
    )
    tensor = ms.TensorContainer(array.shape, array)
    before, expected_before = tensor * 1, array * 1
    ufunc.at(tensor, ms.asarray(index), ms.asarray(rows) * 1)
    ufunc.at(array, index, rows * 1)
    assert_same(tensor, array)
    assert_same(before, expected_before)


def test_rows_may_be_the_targets_own():
    array = np.arange(24.0).reshape(3, 8)
    tensor = ms.asarray(array)
    for each in (array, tensor):
        np.add.at(each, np.array([1, 2, 0]), each)
    assert_same(tensor, array)


def test_an_index_out_of_range_changes_nothing():
    tensor = ms.zeros((3, 8))
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        np.add.at(tensor, np.array([0, 3]), np.ones((2, 8)))
    assert_same(tensor, np.zeros((3, 8)))


def test_threads_keep_the_order_of_each_rows_terms(threads):
    rng = np.random.default_rng(0)
    array, rows, index = np.zeros((50, 33), "f4"), random_array(rng, (9000, 33), "f4"), rng.integers(-50, 50, 9000)
    tensor = ms.asarray(array)
    for each in (array, tensor):
        np.add.at(each, index, rows)
    assert_same(tensor, array)


def test_indices_may_lie_in_the_target():
    tensor = ms.asarray([[1, 2], [0, 0], [0, 0]])
    np.add.at(tensor, tensor[0], ms.full((2, 2), 100))
    assert_same(tensor, [[1, 2], [100, 100], [100, 100]])
