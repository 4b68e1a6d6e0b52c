import itertools

import numpy as np
import pytest
from differential import assert_equivalent

import mshadowpy as ms

ORDERS = list(itertools.permutations(range(3)))
PARTS = [np.s_[...], np.s_[::-1, :, ::-1], np.s_[:1], np.s_[:, :1], np.s_[:1, :, :1], np.s_[0]]


def in_order(order):
    array = np.arange(24.0).reshape(2, 3, 4).transpose(order).copy().transpose(np.argsort(order))
    return ms.asarray(array), array


@pytest.mark.parametrize("order", ORDERS, ids=str)
def test_a_result_lies_in_memory_as_numpys_does(order):
    x, a = in_order(order)
    for other, first, second in itertools.product(ORDERS, PARTS, PARTS):
        y, b = in_order(other)
        assert_equivalent(x[first] + y[second], a[first] + b[second])
        assert_equivalent(np.where(x[first], y[second], x), np.where(a[first], b[second], a))


@pytest.mark.parametrize("order", ORDERS, ids=str)
def test_so_does_a_copy_and_so_say_the_flags(order):
    x, a = in_order(order)
    for part in PARTS:
        for letter in "KACF":
            assert_equivalent(x[part].copy(letter), a[part].copy(letter))
        assert [x[part].flags[name] for name in "CFWA"] == [a[part].flags[name] for name in "CFWA"]
