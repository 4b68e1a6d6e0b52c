"""Positions of true elements, counts of integers, histograms and membership give NumPy's answers."""

import inspect
import operator

import numpy as np
import pytest
from checks import DTYPES, INTEGERS, assert_same, awkward_values, random_array
from differential import assert_equivalent, assert_like_numpy

import mshadowpy as ms
from mshadowpy import counting

POSITIONS = ("np.nonzero(x)", "x.nonzero()", "np.where(x)", "np.argwhere(x)", "np.flatnonzero(x)")


@pytest.fixture(autouse=True)
def _small_histograms(monkeypatch):
    monkeypatch.setattr(counting, "MIN_BINNED", 1)
    monkeypatch.setattr(counting, "PIECE", 1000)


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.98, 1])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (7,), (8,), (1001,), (3, 0), (40, 3), (5, 67), (2, 1, 3, 17)])
def test_positions_at_every_density(shape, share):
    x = np.asarray(np.random.default_rng(1).random(shape) < share)
    for source in POSITIONS:
        assert_like_numpy(source, x=x)
        assert_like_numpy(source.replace("x)", "x.T)"), x=x)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_positions_in_every_dtype(dtype):
    for source in (*POSITIONS, "np.count_nonzero(x[0, :9])"):
        assert_like_numpy(source, x=np.stack([awkward_values(dtype), awkward_values(dtype)[::-1]]))


def test_any_byte_is_true():
    assert_like_numpy("np.nonzero(x.view(bool))", x=np.arange(256, dtype=np.uint8) // 3 * 3)


@pytest.mark.parametrize("dtype", [np.dtype(bool), *INTEGERS], ids=str)
@pytest.mark.parametrize(("length", "bins"), [(1, 1), (7, 100), (4099, 2), (50_001, 100), (50_001, 20_000)])
def test_bincount(threads, length, bins, dtype):
    x = (np.random.default_rng(length).integers(0, bins, length) % (128 if dtype.itemsize == 1 else bins)).astype(dtype)
    for source in ("np.bincount(x)", "np.bincount(x[::-2], minlength=300)", "np.bincount(x, x * 0.1)"):
        assert_like_numpy(source, x=x)


@pytest.mark.parametrize(
    "source",
    [
        "np.bincount(x - 1)", "np.bincount(x[:0], minlength=2)", "np.bincount(x[None])", "np.bincount(x, minlength=-1)",
        "np.bincount(x * 10**6)", "np.bincount(x / 2)", "np.bincount(x, minlength=10**5)", "np.bincount(x, x[1:])",
    ],
)  # fmt: skip
def test_other_calls_of_bincount(source):
    assert_like_numpy(source, x=np.arange(5))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "u8", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [
        "", "1", "37", "5000", "'auto'", "10, (0, 1)", "7, (-0.3, 2.9)", "7, [0.1, 70], True", "4, (2, 2)", "3, (2, 1)",
        "[0, 1, 1, 2.5, 9]", "[1, 3, 3]", "[3, 1]", "[-np.inf, 0, np.inf]", "np.sort(x[0])", "[1]", "0", "2.5",
        "density=True", "weights=x", "5, (x.min(), x[0, 0] + 1)", "3, (0, np.inf)",
    ],
)  # fmt: skip
def test_histogram(options, dtype):
    x = np.round(random_array(np.random.default_rng(2), (41, 59), dtype), 1)  # many lie on an edge
    assert_like_numpy(f"np.histogram(x, {options})", x=x)


def test_histogram_of_special_values():
    x = np.array([np.nan, -np.inf, -0.0, 0.5, 1, np.nextafter(1, 2), np.inf])
    for source in ("np.histogram(x)", "np.histogram(x, 2, (0, 1))", "np.histogram(x[:0])", "np.histogram(x[3:4])"):
        assert_like_numpy(source, x=x)
    assert_like_numpy("np.histogram(x, x[::2])", x=2**53 + np.arange(-4, 5))


def test_a_fused_histogram_gives_ndarrays():
    x = np.random.default_rng(3).normal(size=999)
    for ours, theirs in zip(ms.fuse(lambda x: np.histogram(x * x, 9))(x), np.histogram(x * x, 9), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "u8", "f2", "f4", "f8", "c16"])
@pytest.mark.parametrize("members", ["i8", "f4", "f8"])
@pytest.mark.parametrize("count", [0, 1, 5, 40])
def test_isin(count, members, dtype):
    x = np.resize(awkward_values(dtype), (9, 11))
    given = np.resize(awkward_values(members)[::-2], count)
    for source in ("np.isin(x, m)", "np.isin(x.T, m.tolist(), invert=True)", "np.isin(x, m, kind='table')"):
        if "table" not in source or count < 2:
            assert_like_numpy(source, x=x, m=given)


def test_isin_with_only_nans_to_search():
    x = np.resize([np.nan, 1.0], 99)
    assert_same(ms.isin(ms.asarray(x), np.full(50, np.nan)), np.zeros(99, bool))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("start", ["least", "zero", "greatest"])
def test_unique_integers(start, dtype):
    info = np.iinfo(dtype)
    first = {"least": info.min, "zero": 0, "greatest": info.max - 120}[start]
    x = (np.random.default_rng(4).integers(0, 61, (70, 51)) * 2).astype(dtype) + dtype.type(first)
    for options in ("", "return_counts=True", "False, True", "False, True, True", "True", "axis=0", "sorted=True"):
        assert_like_numpy(f"np.unique(x.T, {options})", x=x)
    assert_like_numpy("np.unique(x * x)", x=x)


@pytest.mark.parametrize(
    "name", ["unique", "isin", "histogram", "bincount", "kron", "convolve", "correlate", "fft.fftshift"]
)
def test_our_name_takes_every_keyword_of_numpys(name):
    ours, theirs = (operator.attrgetter(name)(module) for module in (ms, np))
    x, (_, *parameters) = np.arange(5), inspect.signature(theirs).parameters.values()
    keywords = {each.name: x if each.default is each.empty else each.default for each in parameters}
    assert_equivalent(ours(ms.asarray(x), **keywords), theirs(x, **keywords))


@pytest.mark.parametrize("share", [0.0005, 0.03, 1])
def test_positions_in_long_rows(share):
    x = np.random.default_rng(1).random((3, 20_011)) < share
    for statement in POSITIONS:
        assert_like_numpy(statement, x=x)
