"""The vector math against wider types, C99's special values, and results that must be exact."""

import runpy
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_array_equal

accuracy = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "bench" / "accuracy.py")))
evaluate = accuracy.evaluate


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return np.dtype(request.param)


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, info.eps, 0.5, 1 - info.epsneg, 1, 1 + info.eps]
    sizes += [1.5, 2, 3, 4, 2**info.nmant + 1, 2 ** (info.nmant + 1), info.max / 2, info.max, np.inf, np.nan]
    return np.array(sizes + [-size for size in sizes], dtype)


def all_pairs(values):
    return [grid.ravel() for grid in np.meshgrid(values, values)]


def neighbours(centres, dtype, reach):
    bits = np.array(centres, dtype).view(f"i{dtype.itemsize}")
    return (bits[:, None] + np.arange(-reach, reach + 1, dtype=bits.dtype)).ravel().view(dtype)


def assert_accurate(name, *arrays):
    errors = accuracy.errors(name, *arrays)
    at = errors.argmax()
    assert errors[at] <= 2, f"{name}{tuple(array[at] for array in arrays)} is off by {errors[at]} ulp"


def assert_identical(found, expected):
    assert_array_equal(found, expected, strict=True)
    assert_array_equal(np.signbit(found) & ~np.isnan(found), np.signbit(expected) & ~np.isnan(expected))


@pytest.mark.parametrize("name", accuracy.NAMES)
def test_a_sample_of_the_whole_domain_is_within_two_ulp(name, dtype):
    count = 64 if accuracy.needs_mpmath(name, dtype) else 2048
    groups = accuracy.samples(name, np.random.default_rng(1), dtype, count)
    assert_accurate(name, *map(np.concatenate, zip(*groups, strict=True)))


@pytest.mark.parametrize("name", accuracy.NAMES)
def test_special_values_follow_c99(name, dtype):
    values = special_values(dtype)
    arrays = all_pairs(values) if name in accuracy.BINARY else [values]
    assert_accurate(name, *arrays)
    expected = accuracy.standard(name, *arrays)
    is_limit = ~np.isfinite(expected) | np.any([(array == 0) | np.isinf(array) for array in arrays], axis=0)
    is_limit &= ~np.isfinite(expected) | np.isin(expected, [-1, 0, 1])
    assert_identical(evaluate(name, *arrays)[is_limit], expected[is_limit])


@pytest.mark.parametrize("name", ["exp", "log", "sin", "tan", "cbrt", "power", "hypot", "arctan2", "fmod"])
def test_a_result_does_not_depend_on_its_neighbours(name, dtype):
    rng = np.random.default_rng(2)
    shape = (2 if name in (*accuracy.BINARY, "fmod") else 1, 1000)
    usual, mixed = rng.uniform(0.1, 10, shape).astype(dtype), rng.choice(special_values(dtype), shape)
    mixed[:, ::3] = usual[:, ::3]
    assert_identical(evaluate(name, *mixed)[::3], evaluate(name, *usual)[::3])


@pytest.mark.parametrize("name", ["exp", "exp2", "expm1", "sinh", "cosh", *accuracy.CONSTANT_POWERS])
def test_the_edges_of_overflow_and_underflow(name, dtype):
    info = np.finfo(dtype)
    exponents = np.add.outer([info.maxexp, info.minexp, info.minexp - info.nmant], np.arange(-3, 3, 0.5)).ravel()
    if name in accuracy.CONSTANT_POWERS:
        logarithms = exponents / accuracy.exponent(name)
        centres = np.exp2(np.clip(logarithms, info.minexp - info.nmant + 3, info.maxexp - 1))
    else:
        centres = exponents * (1 if name == "exp2" else np.log(2))
    assert_accurate(name, neighbours(centres, dtype, 4))


def angles_nearest_quarter_turns(dtype):
    """For each exponent, the float that continued fractions find closest to a multiple of pi/2."""
    info = np.finfo(dtype)
    with mpmath.workprec(1400):
        inverse = Fraction(int(mpmath.ldexp(2 / mpmath.pi, 1300)), 2**1300)
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        turns = inverse * Fraction(2) ** exponent % 1
        yield np.ldexp(float(turns.limit_denominator(2 ** (info.nmant + 1) - 1).denominator), exponent)


def test_angles_nearest_to_multiples_of_a_quarter_turn(dtype):
    angles = np.array(list(angles_nearest_quarter_turns(dtype)), dtype)
    assert np.minimum(abs(np.sin(angles)), abs(np.cos(angles))).min() < np.finfo(dtype).eps / 30
    for name in ("sin", "cos", "tan"):
        assert_accurate(name, np.concatenate([angles, -angles]))


def test_bounded_functions_never_exceed_one(dtype):
    peaks = neighbours(np.arange(1, 9) * np.pi / 2, dtype, 5000)
    x = np.concatenate([peaks, np.geomspace(1e-20, 50, 50000, dtype=dtype)])
    for name in ("sin", "cos", "tanh", "erf"):
        assert abs(evaluate(name, np.concatenate([x, -x]))).max() == 1
    assert evaluate("cosh", x[x < 50]).min() == 1


def test_familiar_angles(dtype):
    quarters = (np.arange(-4, 5) * (np.pi / 2)).astype(dtype)
    assert_array_equal(evaluate("cos", quarters[::2]), [1, -1, 1, -1, 1])
    assert_array_equal(evaluate("sin", quarters[1::2]), [1, -1, 1, -1])
    x = np.array([-1, 0, 1], dtype)
    for name, eighths in ("arcsin", [-2, 0, 2]), ("arccos", [4, 2, 0]), ("arctan", [-1, 0, 1]):
        assert_identical(evaluate(name, x), (np.array(eighths) * (np.pi / 4)).astype(dtype))
    eighths = np.array([-3, 4, 3, -2, 0, 2, -1, 0, 1])
    assert_identical(evaluate("arctan2", *all_pairs(x)), (eighths * (np.pi / 4)).astype(dtype))


def test_powers_of_the_base_are_exact(dtype):
    info = np.finfo(dtype)
    k = np.arange(info.minexp - info.nmant, info.maxexp)
    powers, exponents = np.ldexp(1.0, k).astype(dtype), k.astype(dtype)
    assert_identical(evaluate("exp2", exponents), powers)
    assert_identical(evaluate("power", np.full_like(powers, 2), exponents), powers)
    assert_identical(evaluate("log2", powers), exponents)
    k = np.arange(-int(np.log10(info.max)) + 1, int(np.log10(info.max)) + 1)
    assert_identical(evaluate("log10", np.array([float(f"1e{n}") for n in k], dtype)), k.astype(dtype))
    assert_identical(evaluate("log", np.ones(1, dtype)), np.zeros(1, dtype))


def test_a_power_that_is_a_float_is_found(dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(x, n, x**n) for x in range(-300, 301) for n in range(34) if abs(x**n) <= limit]
    cases += [(x**4, n / 4, x**n) for x in range(1, 60) for n in range(9) if x**n <= limit]
    x, y, expected = np.array(cases, dtype).T
    assert_identical(evaluate("power", x, y), expected)
    for n in (3, 4, 5, 7, 16):
        assert_identical(evaluate(f"x**{n}", x[y == n]), expected[y == n])
    x = np.concatenate([group[0] for group in accuracy.samples("exp", np.random.default_rng(3), dtype, 4096)])
    assert_identical(evaluate("power", x, np.ones_like(x)), x)


def test_whole_roots_are_exact(dtype):
    info = np.finfo(dtype)
    whole = np.arange(-255, 256, dtype=dtype)
    for exponent in (0, (info.minexp - info.nmant) // 3 + 1, info.maxexp // 3 - 8):
        roots = np.ldexp(whole, exponent)
        assert_identical(evaluate("cbrt", roots * roots * roots), roots)
    m, n = all_pairs(np.arange(40, dtype=dtype))
    for exponent in (0, info.minexp - info.nmant, info.maxexp - 13):
        a, b, c = (np.ldexp(side, exponent) for side in (m * m - n * n, 2 * m * n, m * m + n * n))
        assert_identical(evaluate("hypot", a, b), c)


def test_fmod_is_exact(dtype):
    rng = np.random.default_rng(4)
    groups = [*accuracy.samples("hypot", rng, dtype, 1024), all_pairs(special_values(dtype))]
    y = rng.uniform(0.1, 10, 8192).astype(dtype)
    groups.append((y * np.rint(np.exp2(rng.uniform(0, 60, y.size))).astype(dtype), y))  # quotients next to integers
    x, y = map(np.concatenate, zip(*groups, strict=True))
    assert_identical(evaluate("fmod", x, y), accuracy.standard("fmod", x, y))
