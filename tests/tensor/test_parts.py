"""Diagonals, flips and sections."""

import pickle

import numpy as np
import pytest
from checks import assert_same
from differential import assert_like_numpy

import mshadowpy as ms

BOX = np.arange(60).reshape(3, 4, 5).transpose(2, 0, 1)


@pytest.mark.parametrize(
    "source",
    [
        *(f"x.diagonal({offset}, {axes})" for offset in (-9, -2, 0, 1, 3, 9) for axes in ("0, 1", "2, 0", "-1, True")),
        "x.diagonal(0, 1, 1)", "x.diagonal(0, 0, 3)", "x[0, 0].diagonal()", "x.diagonal(1.0)", "x[:0].diagonal()",
        "np.diagonal(x, axis2=2).flags.writeable", "np.trace(x, 1, 1, 2)", "x[0].trace(-1)", "np.trace(x, dtype='i1')",
        "np.trace(x > 9)", "np.diag(x[0, 0], -2)", "np.diag(x[0, :, 0])", "np.diag(x[0], 1)", "np.diag(x)",
        "np.diag(x[0, 0, :0], 1)", "np.diag(x[0, 0], np.int8(1))",
        "np.flip(x)", "np.flip(x, -1)", "np.flip(x, [0, 2])", "np.flip(x, ())", "np.flip(x[:0])", "np.flip(x, (0, 0))",
        "np.flip(x, 3)", "np.flip(x[0, 0, 0, ...])",
        *(f"np.{name}(x, {cuts}, {axis})" for name in ("split", "array_split") for axis in (0, -1, 3)
          for cuts in ("1", "2", "7", "0", "[]", "[3, 1]", "(-1, 4)", "[2, 9]", "np.array([1])")),
    ],
)  # fmt: skip
def test_like_numpy(source):
    assert_like_numpy(source, x=BOX)


def test_parts_of_a_pending_tensor_are_pending_views():
    x = ms.asarray(BOX) + 1
    parts = [*ms.split(x, 5), *ms.unstack(x, axis=2), ms.flip(x), ms.diagonal(x), ms.trace(x)]
    assert all(part.pending for part in parts)
    parts[1][...] = 0
    assert x[1].tolist() == parts[9][3].tolist() == [[0] * 4] * 3
    assert_same(parts[-1], np.trace(BOX + 1))


def test_unstack_gives_views_or_scalars():
    x = ms.asarray(BOX)
    for axis in (0, -1):
        for part, expected in zip(ms.unstack(x, axis=axis), np.moveaxis(BOX, axis, 0), strict=True):
            assert_same(part, expected)
    assert set(ms.unstack(x[0, 0])) == set(BOX[0, 0].tolist())


def test_a_function_with_a_way_of_its_own_pickles():
    assert [pickle.loads(pickle.dumps(each)) for each in (ms.trace, ms.split)] == [ms.trace, ms.split]
