"""Kernels that take a form of their own on AVX2: narrowed comparisons, and chains in lockstep."""

import numpy as np
import pytest
from checks import assert_same

import mshadowpy as ms

FORMS = [
    lambda a, b: a > b,
    lambda a, b: (a > 2) & (b <= a) | (b == 1),
    lambda a, b: ~(a < b) ^ (a[:1] > 3),
    lambda a, b: (a.astype("f8") < 3) & (b.astype("i2") > 2),
    lambda a, b: (a != b).astype("i1") * 3 + (a > 4).astype("u1"),
    lambda a, b: (a + b) * a * 2 - a * a * a + b * 3 - 7 > 0,
]


@pytest.mark.parametrize("dtype", ["i2", "i4", "f4", "u8", "f8"])
def test_comparisons_of_every_width(tier, dtype):
    a, b = np.random.default_rng(0).integers(0, 7, (2, 1003)).astype(dtype)
    for form in FORMS:
        assert_same(form(ms.asarray(a), ms.asarray(b)), form(a, b))


def polynomial(x, terms=(3, 1, 4, 1, 5, 9, 2, 6)):
    total = x
    for term in terms:
        total = (total + term) * x
    return total


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(39,), (80,), (1003,), (5, 42), (5, 333), (2**22 + 9,)])
def test_chains(engine, dtype, shape):
    array = (np.random.default_rng(0).random(shape) * 4 - 2).astype(dtype)
    x = ms.asarray(array)
    assert_same(polynomial(x[..., 1:]), polynomial(array[..., 1:]))
    assert_same(polynomial(x) > 9, polynomial(array) > 9)
    assert_same(polynomial(x, [x[..., :1]] * 8), polynomial(array, [array[..., :1]] * 8))
    x[..., 1:] = polynomial(x[..., 1:])
    array[..., 1:] = polynomial(array[..., 1:])
    assert_same(x, array)
