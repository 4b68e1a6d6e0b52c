"""Indexing, reshaping and transposing: NumPy's shapes, strides, sharing and errors."""

import itertools

import numpy as np
import pytest
from checks import assert_same
from differential import assert_equivalent, assert_like_numpy, both

import mshadowpy as ms

CUBE = np.arange(24.0).reshape(2, 3, 4)
SOURCES = ["x", "x.T", "x[:, ::-1]", "x[..., ::2]", "x.transpose(1, 0, 2)", "x[:, :1]", "x[:, :0]", "x[1, 2, 3, ...]"]
CALLS = [
    "reshape(-1)", "reshape(2, -1)", "reshape(-1, 2)", "reshape(1, -1, 1)", "reshape((2, 2, -1), order='F')",
    "reshape(-1, order='A')", "reshape(5, 5)", "reshape(-1, -1)",
    "reshape(())", "ravel()", "ravel('F')", "ravel('K')", "ravel('A')", "ravel('X')", "flatten()", "flatten('K')",
    "transpose()", "transpose(2, 0, 1)", "transpose([-1, 1, 0])", "transpose(0, 0, 1)", "transpose(0, 1)", "mT",
    "swapaxes(0, -1)", "swapaxes(0, 3)", "squeeze()", "squeeze(1)", "copy()", "copy('K')", "copy('F')", "real",
    "astype('f4')", "astype('f8', copy=False)", "astype('f8', 'C', copy=False)", "astype('f8', None, copy=False)",
]  # fmt: skip
CALLS += ["reshape(-1, copy=True)", "reshape(-1, copy=False)"]
ITEMS = [0, -1, 3, slice(None), slice(1, None), slice(None, None, -2), slice(5, 9), slice(-9, 9, 2**62), None, ...]


@pytest.mark.parametrize("source", SOURCES)
def test_a_call_gives_a_view_exactly_where_numpy_does(source):
    for call in CALLS:
        assert_like_numpy(f"{source}.{call}", x=CUBE)
        assert_like_numpy(f"(x + 1){source[1:]}.{call} * 2", x=CUBE)
        assert_like_numpy(f"{source}.{call}.fill(-1)", x=CUBE)


def test_basic_indices_on_stored_and_pending_tensors():
    stored = ms.asarray(CUBE)
    for index in itertools.chain(ITEMS, *(itertools.product(ITEMS, repeat=count) for count in (0, 2, 3))):
        if results := both(lambda x, index=index: x[index], (stored, CUBE)):
            assert_equivalent(*results)
            assert_same((stored * 2)[index] + 1, (CUBE * 2)[index] + 1)


@pytest.mark.parametrize(
    "index",
    ["[1, 0]", "x > 5", "[0, 1], [1, 2]", ":, np.array([True, False, True])", "True", "x.argmax(0)[0]", "[2]", "1.0",
     "2**70", "::0", "0, 0, 0, 0", "'a'", "np.uint8(1)", "x[0] > 5", "[]"],
)  # fmt: skip
def test_other_indices(index):
    assert_like_numpy(f"x[{index}]", x=CUBE)
    assert_like_numpy(f"x[{index}] = -1", x=CUBE)
    assert_like_numpy(f"x[{index}] += 1", x=CUBE)


@pytest.mark.parametrize(
    "source",
    ["np.broadcast_to(x, (5, 2, 3, 4))", "np.broadcast_to(x[:, :1], (2, 0, 4))", "np.broadcast_to(x, (3, 4))",
     "np.broadcast_to(x, (2, 3, -4))", "np.expand_dims(x.T, (0, 2))", "np.expand_dims(x, 5)", "np.moveaxis(x, 0, 2)",
     "np.flip(x)", "x.diagonal()", "x.view('i4')", "(x * 1j).imag + 1", "(x + 1j).real.fill(0)", "list(x)", "x.imag"],
)  # fmt: skip
def test_other_views(source):
    assert_like_numpy(source, x=CUBE)


def test_a_view_evaluates_nothing_and_knows_its_offset():
    pending = ms.asarray(CUBE) + 1
    view = ms.broadcast_to(pending.reshape(6, 4)[1:, 2:].T, (3, 2, 5))
    assert (pending.pending, view.pending, view.offset) == (True, True, 48)


def test_the_highest_rank():
    array = np.arange(16.0).reshape((2, 1, 1, 1) * 4 + (1,) * 48)
    x = ms.asarray(array)
    assert_same((x + x.T).sum((0, 63)), (array + array.T).sum((0, 63)))
    with pytest.raises(IndexError):
        x[None]


def test_slices_of_one_extent_keep_the_layouts_of_their_own_tensors():
    arrays = [np.arange(48, dtype=dtype).reshape(shape) for dtype in ("f4", "i4", "f8") for shape in ((6, 8), (8, 6))]
    pairs = [(ms.asarray(array), array) for array in arrays]
    pairs += [(x.T, array.T) for x, array in pairs] + [(x[0], array[0]) for x, array in pairs]
    for index in [np.s_[1:4, 2:3], np.s_[2:5, :1], np.s_[:3, 1:3], np.s_[-3:, -2:], np.s_[4:2, 1:3]]:
        for x, array in pairs:
            assert_same(x[index[: x.ndim]], array[index[: x.ndim]])
            assert_same(x[index[0]], array[index[0]])
