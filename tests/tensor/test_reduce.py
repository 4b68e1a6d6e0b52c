import itertools
import math

import numpy as np
import pytest
from checks import BFLOAT16, DTYPES, assert_same, random_array
from differential import assert_like_numpy, both
from operands import LAYOUTS, moving_strides

import mshadowpy as ms

FOLDS = ["sum", "prod", "max", "min", "any", "all", "count_nonzero"]
MOMENTS = ["mean", "var", "std"]
POSITIONS = ["argmax", "argmin"]
NAMES = FOLDS + MOMENTS + POSITIONS


def all_axes(ndim):
    return [axes for count in range(ndim + 1) for axes in itertools.combinations(range(ndim), count)]


def signs(shape, dtype):
    """Elements whose sums and products are exact in any order."""
    choices = [1, 1, 1, 0] if np.dtype(dtype).kind in "bu" else [1, -1, 1, -1, 1, -1, 0]
    return np.random.default_rng(0).choice(choices, shape).astype(dtype)


def assert_reduced(name, actual, expected):
    if name in MOMENTS:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        tolerance = 0.05 if expected.dtype.itemsize == 2 else 1e-5
        np.testing.assert_allclose(actual.numpy().astype("c16"), expected.astype("c16"), tolerance, 1e-7)
    else:
        zero = expected.dtype.type(0)  # the sign of a zero depends on the order
        assert_same(ms.asarray(actual.numpy() + zero), expected + zero)


def check(x, array, calls):
    results = [
        (name, both(lambda x, n=name, k=keywords: getattr(np, n)(x, **k), (x, array))) for name, keywords in calls
    ]
    results = [(name, *pair) for name, pair in results if pair]
    ms.eval(*(actual for _, actual, _ in results))
    for result in results:
        assert_reduced(*result)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_reduction_on_every_dtype(tier, dtype):
    array = signs((19, 45), dtype)
    names = FOLDS + POSITIONS if dtype == BFLOAT16 else NAMES  # NumPy's own moments of bfloat16 are too rough
    check(ms.asarray(array), array, [(name, {"axis": axis}) for axis in (0, 1) for name in names])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(3, 20, 33), (2, 1, 18, 3)], ids=str)
def test_every_set_of_axes(shape, layout):
    array = signs(shape, "f4")
    x = LAYOUTS[layout](array)
    for keepdims in (False, True):
        for name in NAMES:
            choices = [None, *range(-1, len(shape))] if name in POSITIONS else [None, -1, *all_axes(len(shape))]
            for axis in choices:
                keywords = {"axis": axis, "keepdims": keepdims}
                assert_reduced(name, getattr(ms, name)(x, **keywords), np.asarray(getattr(np, name)(array, **keywords)))


@pytest.mark.parametrize("shape", [(70001,), (9001, 3), (3, 9001), (5000, 16), (301, 257), (7, 600, 9)], ids=str)
def test_long_and_short_axes(engine, shape):
    array = random_array(np.random.default_rng(0), shape, "i4")
    for axis in range(len(shape)):
        check(ms.asarray(array), array, [(name, {"axis": axis}) for name in ("sum", "min", "argmax")])


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_a_result_has_numpys_memory_order(order):
    array = np.ones((3, 4, 5)).transpose(order)
    for axis, keepdims in itertools.product(range(3), (False, True)):
        actual, expected = (x.sum(axis, keepdims=keepdims) for x in (ms.asarray(array), array))
        assert moving_strides(actual) == moving_strides(expected)


@pytest.mark.parametrize("name", ["sum", "prod", *MOMENTS])
def test_the_dtype_keyword(name):
    for source in ("?", "i1", "u4", "f4", "f8"):
        array = abs(signs((5, 40), source))
        dtypes = ["f4", "f8"] if name in MOMENTS else ["?", "u1", "i4", "f2", "f8", "c8"]
        check(ms.asarray(array), array, [(name, {"axis": 1, "dtype": dtype}) for dtype in dtypes])


@pytest.mark.parametrize("name", FOLDS + POSITIONS)
@pytest.mark.parametrize("shape", [(0,), (0, 4), (4, 0), (0, 0), ()], ids=str)
def test_empty_operands(name, shape):
    for axis in (None, *range(len(shape))):
        assert_like_numpy(f"np.{name}(x, axis={axis})", x=np.ones(shape))


@pytest.mark.parametrize("name", MOMENTS)
def test_a_moment_of_nothing_is_nan_without_a_warning(name):
    assert_same(getattr(ms, name)(ms.ones((0, 2)), 0), [np.nan, np.nan])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_nan_anywhere_in_a_run_is_kept(tier, dtype):
    array = np.ones((70, 70), dtype)
    np.fill_diagonal(array, np.nan)
    array[:, -1] = np.nan
    x = ms.asarray(array)
    for axis in (0, 1):
        check(x, array, [(name, {"axis": axis}) for name in ("sum", "max", "min", "argmax", "argmin", "all")])


def test_infinite_extremes_are_found(tier):
    array = np.full((2, 99), np.inf) * [[1], [-1]]
    check(ms.asarray(array), array, [(name, {"axis": 1}) for name in ("max", "min", "argmax", "argmin")])


@pytest.mark.parametrize("shape", [(1 << 21,), (1 << 20, 2), (1 << 18, 9)], ids=str)
def test_the_error_of_a_sum_grows_slowly(shape):
    total = ms.full(shape, 0.1, "f4").eval().sum(0)
    np.testing.assert_allclose(total, shape[0] * float(np.float32(0.1)), rtol=1e-6)


def test_variance_survives_a_large_mean():
    array = (1e4 + np.random.default_rng(0).normal(size=10001)).astype("f4")
    assert math.isclose(ms.asarray(array).var(ddof=1), array.astype("f8").var(ddof=1), rel_tol=1e-5)


def test_half_floats_accumulate_in_float32():
    assert [float(ms.ones(4096, dtype).sum()) for dtype in ("f2", BFLOAT16)] == [4096, 4096]


@pytest.mark.parametrize(
    "source",
    [
        "x.sum(2)", "x.sum(-3)", "x.sum((0, 0))", "x.sum(1.0)", "x.sum([0])", "x.argmax((0, 1))", "x.sum(True)",
        "x.sum(np.int8(1))", "x.sum().sum(0)", "x.sum(initial=5)", "x.max(0, initial=3)", "x.sum(where=x > 2)",
        "x.sum(0, out=x[0])", "x.var(0, ddof=1)", "np.std(x, 0, correction=1)", "np.std(x, ddof=1, correction=1)",
        "np.add.reduce(x)", "np.maximum.reduce(x, None)", "np.logical_and.reduce(x, 1, keepdims=True)",
        "np.subtract.reduce(x)", "np.amax(x)", "(-x * 0).sum()", "(-x * 0)[:1].sum(0)", "x.mean(dtype='i4')",
    ],
)  # fmt: skip
def test_arguments_and_errors(source):
    assert_like_numpy(source, x=np.arange(6.0).reshape(2, 3))


@pytest.mark.parametrize("shape", [(3, 5), (2, 17, 3), (40, 50), (3, 20, 70)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("keepdims", [False, True])
def test_positions_of_extremes_are_in_c_order_whoever_finds_them(shape, order, keepdims):
    array = np.random.default_rng(0).integers(0, 9, shape).astype("f4", order)
    array.flat[7] = np.nan
    for x in (ms.asarray(array).eval(), ms.asarray(array) * 1):
        for axis in (None, 0, -1):
            for name in ("argmax", "argmin"):
                found, expected = (getattr(each, name)(axis, keepdims=keepdims) for each in (x, array))
                assert_same(found, expected)
                assert found.flags.c_contiguous


@pytest.mark.parametrize("name", ["mean", "var", "std"])
def test_an_average_of_no_axes_takes_no_axis(name):
    with pytest.raises(np.exceptions.AxisError):
        getattr(ms.asarray(1.0), name)(0)


@pytest.mark.parametrize("length", [2, 3, 16, 17])
@pytest.mark.parametrize("width", [1, 5, 70])
def test_what_follows_a_short_reduction_shares_its_pass(engine, length, width):
    array = np.random.default_rng(0).integers(1, 50, (length, width)).astype("f8")
    x, target, expected = ms.asarray(array).eval(), ms.asarray(array[0]).eval(), array[0].copy()
    total, spread = x.sum(0), ms.sqrt((x * x).sum(0) + x[0]) / x.max(0)
    for result, wanted in zip(
        ms.eval(total, spread, x - total * 2),
        (array.sum(0), np.sqrt((array * array).sum(0) + array[0]) / array.max(0), array - array.sum(0) * 2),
        strict=True,
    ):
        assert_same(result, wanted)
    target -= x.min(0) * target
    expected -= array.min(0) * expected
    assert_same(target, expected)


@pytest.mark.parametrize("place", [None, (0, 0), (0, 510), (0, 512), (60, 598)])
@pytest.mark.parametrize("usual", [False, True])
def test_one_bool_among_many(usual, place):
    flags = np.full((61, 600), usual)
    if place:
        flags[place] = not usual
    for view in ("x", "x[:, ::2]", "x[::-1].T"):
        for call in ("any()", "all(keepdims=True)", "max()", "min()"):
            assert_like_numpy(f"{view}.{call}", x=flags)


@pytest.mark.parametrize("place", [None, (0, 0), (2, 255), (2, 256), (3, 4099)])
@pytest.mark.parametrize("usual", [False, True])
def test_long_rows_of_bools(usual, place):
    flags = np.full((4, 4100), usual)
    flags[:2, 7] = not usual
    if place:
        flags[2:, place[1]] = not usual
    for view in ("x", "x[:, ::2]", "x[::-1, ::-1]"):
        for call in ("any(1)", "all(1, keepdims=True)", "max(-1)", "min(1)", "any(0)", "all((0, 1))"):
            assert_like_numpy(f"{view}.{call}", x=flags)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(300_001,), (601, 300), (40_003, 5), (3, 20_001, 2)], ids=str)
def test_the_first_extreme_is_found_by_any_thread(threads, shape, dtype):
    x = np.random.default_rng(0).integers(0, 50, shape).astype(dtype)  # so every piece has a tie
    variants = [x, np.sort(x, None).reshape(shape)]
    if x.dtype.kind in "fc":
        variants.append(x.copy())
        variants[-1].flat[[x.size // 3, -1]] = np.nan
    for each in variants:
        for axis in (None, *range(len(shape))):
            assert_like_numpy(f"x.argmax({axis}), x.T.argmin({axis}), x[::-1].argmin({axis})", x=each)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_variance_of_complex_numbers(engine, axis, dtype):
    x = random_array(np.random.default_rng(0), (70, 45), dtype) + (3 - 2j)
    for name in ("var", "std"):
        stored, pending = (getattr(t, name)(axis, ddof=1) for t in (ms.asarray(x), ms.asarray(x) * 1))
        np.testing.assert_allclose(np.asarray(stored), getattr(x, name)(axis, ddof=1), 1e-5, strict=True)
        assert_same(pending, stored)
    assert ms.asarray(np.array([1, 3], dtype)).var(ddof=2) == np.inf
