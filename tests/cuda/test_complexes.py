"""Complex numbers on a GPU."""

import numpy as np
import pytest
from checks import BFLOAT16, REALS, assert_same, awkward_values, random_array

import mshadowpy as ms

EXACT = [
    "add",
    "subtract",
    "divide",
    "negative",
    "positive",
    "conjugate",
    "equal",
    "not_equal",
    "isnan",
    "isinf",
    "isfinite",
]
pytestmark = pytest.mark.parametrize("dtype", ["c8", "c16"])


def test_most_operations_have_numpys_bits(cuda, dtype):
    x, y = np.meshgrid(*[awkward_values(dtype)] * 2)
    operands = [ms.asarray(each, device=cuda) for each in (x, y)]
    functions = [getattr(np, name) for name in EXACT]
    for function, actual in zip(functions, ms.eval(*(f(*operands[: f.nin]) for f in functions)), strict=True):
        with np.errstate(all="ignore"):
            assert_same(actual.to_device("cpu"), function(*(x, y)[: function.nin]))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_casts_have_numpys_bits(cuda, dtype):
    others = [*REALS, BFLOAT16, "c8", "c16"]
    z = np.array([0, 1j, 2.7, 100.3 - 5j, 0.1 + 0.2j], dtype)
    there = ms.eval(*(ms.asarray(z, device=cuda).astype(other) for other in others))
    for other, cast, back in zip(others, there, ms.eval(*(each.astype(dtype) for each in there)), strict=True):
        expected = ms.asarray(z).astype(other)
        assert_same(cast.to_device("cpu"), expected)
        assert_same(back.to_device("cpu"), expected.astype(dtype))


def test_products_magnitudes_and_sums_are_close_to_numpys(cuda, dtype):
    def compute(a, b):
        terms = a * b.conj()
        return (
            terms,
            a**2 * 0.5,
            abs(a),
            terms.sum(),
            terms.sum(0),
            terms.mean(1),
            a[:9, :3].prod(0),
            a - a.mean(1)[:, None],
        )

    arrays = [random_array(np.random.default_rng(seed), (300, 70), dtype) for seed in range(2)]
    for actual, expected in zip(compute(*(ms.asarray(x, device=cuda) for x in arrays)), compute(*arrays), strict=True):
        assert actual.dtype == expected.dtype
        tolerance = 50 * np.finfo(dtype).eps * abs(expected).max()
        np.testing.assert_allclose(actual.to_device("cpu"), expected, rtol=0, atol=tolerance)
