"""Every ufunc on every dtype, against NumPy. Results are evaluated together, so that they share kernels."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from checks import BFLOAT16, DTYPES, REALS, assert_same, awkward_values
from differential import both
from operands import LAYOUTS

import mshadowpy as ms
from mshadowpy._ops import table

UFUNCS = sorted(
    {each for each in vars(np).values() if isinstance(each, np.ufunc) and each.signature is None},
    key=lambda ufunc: ufunc.__name__,
)
UNARY = [ufunc for ufunc in UFUNCS if ufunc.nin == 1]
BINARY = [ufunc for ufunc in UFUNCS if ufunc.nin == 2]
APPROXIMATE = {name for name, entry in table.OPERATORS.items() if entry.approximate}
EXACT_BINARY = [ufunc for ufunc in BINARY if ufunc.__name__ not in APPROXIMATE and ufunc.nout == 1]
PICK_A_ZERO = {np.maximum, np.minimum, np.fmax, np.fmin}  # NumPy's choice between 0.0 and -0.0 varies by processor


def assert_near(actual, exact, dtype):
    """Within 2 ulp of a more precise result, and equal to it where that rounds to no finite number."""
    actual, rounded = np.asarray(actual), exact.astype(dtype)
    assert (actual.dtype, actual.shape) == (dtype, exact.shape)
    info, finite = ml_dtypes.finfo(dtype), np.isfinite(rounded)
    ours, theirs = actual.astype(exact.dtype), rounded.astype(exact.dtype)
    np.testing.assert_array_equal(ours[~finite], theirs[~finite])
    ulp = np.maximum(np.ldexp(exact.dtype.type(info.eps), np.frexp(exact)[1] - 1), float(info.smallest_subnormal))
    wrong = (abs(ours - exact) > 2 * np.where(exact == 0, 0, ulp)) | (np.signbit(ours) != np.signbit(exact))
    assert not (wrong & finite).any(), f"{ours[wrong & finite][:4]} != {exact[wrong & finite][:4]}"


def compare(ufunc, actual, expected, arrays):
    if ufunc.nout == 2:
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif ufunc.__name__ in APPROXIMATE and expected.dtype in ("f2", "f4", "f8", BFLOAT16):
        wide = np.longdouble if expected.dtype == "f8" else np.float64
        assert_near(actual, ufunc(*(np.asarray(x, expected.dtype).astype(wide) for x in arrays)), expected.dtype)
    elif ufunc in PICK_A_ZERO and expected.dtype.kind in "fV":
        assert_same(ms.asarray(actual.numpy() + expected.dtype.type(0)), expected + expected.dtype.type(0))
    else:
        assert_same(actual, expected)


def check(cases):
    """Each case is a ufunc, then a (tensor, ndarray) pair for each operand."""
    built = [(ufunc, both(ufunc, *pairs), [array for _, array in pairs]) for ufunc, *pairs in cases]
    built = [case for case in built if case[1] is not None]
    assert built
    ms.eval(*(actual for ufunc, (actual, _), _ in built if ufunc.nout == 1))
    failures = []
    for ufunc, (actual, expected), arrays in built:
        try:
            with np.errstate(all="ignore"):
                compare(ufunc, actual, expected, arrays)
        except AssertionError as error:
            failures.append(f"{ufunc.__name__}{[x if np.isscalar(x) else x.dtype for x in arrays]}: {error}")
    assert not failures, "\n".join(failures)


def pair(array, layout="contiguous"):
    return LAYOUTS[layout](array), array


def grid(first, second):
    """Every value of one dtype against every value of another."""
    return [array.copy() for array in np.broadcast_arrays(awkward_values(first)[:, None], awkward_values(second))]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_unary_ufuncs(tier, dtype):
    x = pair(np.resize(awkward_values(dtype), 331))
    check([(ufunc, x) for ufunc in UNARY])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_binary_ufuncs(tier, dtype):
    a, b = grid(dtype, dtype)
    x, y = pair(a), pair(b)
    exponents = [(np.power, x, pair(b & 63))] if dtype.kind == "i" else []
    check([(ufunc, x, y) for ufunc in BINARY] + exponents)


@pytest.mark.parametrize("first", DTYPES, ids=str)
def test_mixed_dtypes_promote_as_in_numpy(first):
    ufuncs = (np.add, np.divide, np.floor_divide, np.less, np.equal, np.bitwise_and, np.left_shift, np.logical_or)
    operands = [[pair(array) for array in grid(first, second)] for second in DTYPES]
    check([(ufunc, *pairs) for pairs in operands for ufunc in ufuncs])


def test_signed_and_unsigned_compare_exactly(tier):
    x, y = map(pair, grid("i8", "u8"))
    tests = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
    check([(ufunc, *pairs) for ufunc in tests for pairs in ((x, y), (y, x))])


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_a_scalar_on_either_side(tier, dtype):
    """The scalars take turns in one plan, since no plan depends on them."""
    values = awkward_values(dtype)
    x = pair(np.resize(values, 131))
    for scalar in values:
        number = (scalar, scalar)
        check([(ufunc, *pairs) for ufunc in EXACT_BINARY for pairs in ((x, number), (number, x))])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_python_numbers_are_weak(dtype):
    x = pair(awkward_values(dtype))
    numbers = [True, 0, 3, -1, 200, 2**31, 2**63, -(2**63) - 1, 2**70, 0.1, -0.0, 1e300, np.nan, 2 - 1j]
    for ufunc, number in itertools.product((np.add, np.divide, np.remainder, np.less, np.equal), numbers):
        for pairs in ((x, (number, number)), ((number, number), x)):
            if results := both(ufunc, *pairs):
                assert_same(*results)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "contiguous"])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c16"])
def test_operands_in_any_layout(tier, dtype, layout):
    x, y = (pair(np.resize(array, (35, 67)), layout) for array in grid(dtype, dtype))
    binary = (np.add, np.multiply, np.floor_divide, np.less, np.maximum, np.right_shift, np.logaddexp)
    check([(ufunc, x, y) for ufunc in binary] + [(ufunc, x) for ufunc in (np.absolute, np.isnan, np.sqrt)])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_math_functions_give_the_same_bits_in_any_layout(tier, dtype):
    array = np.random.default_rng(0).normal(size=(35, 67)).astype(dtype)
    expected, *others = (ms.tanh(ms.exp(make(array))) for make in LAYOUTS.values())
    for actual in others:
        assert_same(actual, expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_scalar_exponents(tier, dtype):
    tensor, array = x = pair(awkward_values(dtype))
    check([(np.power, x, (n, n)) for n in (-17, -16, -3, -2, 0, 1, 3, 4, 5, 16, 17, 2.5, -0.5)])
    with np.errstate(all="ignore"):
        for n in (2, 0.5, -1):
            assert_same(tensor**n, array**n)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_where(tier, dtype):
    a, b = grid(dtype, dtype)
    x, y, mask = ms.asarray(a), ms.asarray(b), np.resize([True, False, False], a.shape)
    chosen, by_value, scalar = ms.eval(ms.where(ms.asarray(mask), x, y), ms.where(x, x, y), ms.where(y, 1, x))
    assert_same(chosen, np.where(mask, a, b))
    assert_same(by_value, np.where(a, a, b))
    assert_same(scalar, np.where(b, 1, a))


def test_each_intermediate_is_rounded_to_its_own_dtype(tier):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(3, 1001)).astype(dtype) for dtype in ("f2", BFLOAT16, "f4", "f8")]

    def formula(x):
        return (x[0] * x[1] + x[2]) / x[1] - x[0] * x[0]

    for actual, array in zip(ms.eval(*(formula(ms.asarray(array)) for array in arrays)), arrays, strict=True):
        assert_same(actual, formula(array))
