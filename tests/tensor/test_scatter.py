import numpy as np
import pytest
from checks import assert_same, random_array
from differential import assert_like_numpy
from operands import LAYOUTS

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


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8", "c16"])
@pytest.mark.parametrize("row", [(), (1,), (3,), (37,), (2, 5)])
def test_of_rows_assigned_to_one_index_the_last_stands(layout, dtype, row):
    rng = np.random.default_rng(0)
    array, rows = random_array(rng, (6, *row), dtype), random_array(rng, (20, *row), dtype)
    index = rng.integers(-6, 6, 20)
    tensor = LAYOUTS[layout](array)
    before, expected_before = tensor.astype(dtype), array.copy()
    tensor[index] = LAYOUTS[layout](rows)
    array[index] = rows
    tensor[ms.asarray(index[:2], "i1")] = array[index[:2]] = 1
    assert_same(tensor, array)
    assert_same(before, expected_before)


@pytest.mark.parametrize("row", [(), (33,)])
def test_threads_assign_each_row_in_order(threads, row):
    rng = np.random.default_rng(0)
    length = 9000 if row else 300_000
    array, rows, index = np.zeros((length, *row)), rng.random((length, *row)), rng.integers(-length, length, length)
    tensor = ms.asarray(array)
    tensor[index] = array[index] = rows
    assert_same(tensor, array)


@pytest.mark.parametrize(
    "source",
    [
        "x[i] = x", "x[i] = x[::-1]", "i[i] = i * 0 + 2", "x[i + 1] = 0", "x[i] = x[1:]", "x[i] = x[0]", "x[i] = 2.5",
        "x[i] = 2**70", "x[i[:0]] = 1", "x[i[None]] = 7", "x[i] = x * 0.5", "x[i] = np.int64(5)", "x[:, :0][i] = 1",
        "x[i * 1.0] = 1", "x[i > 0] = x[0]",
    ],
)  # fmt: skip
def test_assignment_by_indices_agrees_with_numpy(source):
    assert_like_numpy(source, x=np.arange(12).reshape(3, 4), i=np.array([2, 0, 1]))
