"""Comparisons whose results are narrowed to bytes keep the order of their lanes."""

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
