"""Searches of a sorted table, and interpolation in one, give NumPy's answers."""

import numpy as np
import pytest
from checks import assert_same
from differential import assert_like_numpy

import mshadowpy as ms

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("count", [1, 15, 64, 83, 5001])
@pytest.mark.parametrize("length", [1, 2, 3, 8, 37, 1000])
def test_every_length_of_table_and_keys(threads, length, count, ordered):
    rng = np.random.default_rng(length + count)
    table, keys = np.sort(rng.integers(-length, length, length)), rng.integers(-length - 1, length + 1, count)
    keys = np.sort(keys) if ordered else keys
    for x in (keys, np.append(keys / 2, SPECIAL), keys.astype("f4")):
        for source in ("np.searchsorted(t, x)", "t.searchsorted(x, 'right')", "np.digitize(x, t, True)"):
            assert_like_numpy(source, t=table, x=x)
        expected = np.interp(x, table, table % 7)
        np.testing.assert_allclose(ms.interp(ms.asarray(x), table, table % 7), expected, atol=1e-14, strict=True)


def test_integers_beyond_a_floats_precision():
    table = 2**62 + np.arange(0, 40, 2)
    for keys in (table + 1, (table + 1).astype("u8"), table.astype("f8")):
        assert_like_numpy("np.searchsorted(t, x)", t=table, x=keys)


def test_interpolation_beside_infinities():
    x = np.array([*SPECIAL, -1.5, -1, 0.5, 1, 1.5, 2, 2.5, 3, 4])
    for xp in ([-1, 1, 2, 3], [-np.inf, 1, 1, np.inf]):
        for fp in ([1, np.inf, np.inf, 2], [0, np.nan, 2, -np.inf], [2, 2, 4, 4]):
            assert_same(np.interp(ms.asarray(x), xp, fp, -7, 9.5), np.interp(x, xp, fp, -7, 9.5))


@pytest.mark.parametrize(
    "source",
    [
        "np.searchsorted(t[::-1], x)", "np.searchsorted(np.append(t, np.nan), x)", "np.searchsorted(x, t)",
        "np.searchsorted(t, x.T)", "np.searchsorted(t, x, 'middle')", "np.searchsorted(t, 2)", "t[:0].searchsorted(x)",
        "np.searchsorted(t[::-1], x, sorter=[4, 3, 2, 1, 0])", "np.searchsorted(t, x * 1j)", "np.digitize(x, t[::-1])",
        "np.digitize(x, [1, 3, 2])", "np.digitize(x[:, ::2], [1, 2.5])", "np.interp(x, t, t[:3])", "np.interp(2, t, t)",
        "np.interp(x, t, t * 1j)", "np.interp(x, t, t, period=2)", "np.interp(x.T, t[::2], t[:3], right=1)",
        "np.interp(x, t, t, 'low')", "np.interp(x, t[:1], t[:1])",
    ],
)  # fmt: skip
def test_other_calls(source):
    assert_like_numpy(source, t=np.arange(5), x=np.arange(-2, 10).reshape(3, 4) / 2)
