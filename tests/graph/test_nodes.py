"""Graphs of any depth and width."""

import functools
import operator

import numpy as np
import pytest
from checks import assert_same, run_python
from operands import ramp

import mshadowpy as ms

STEPS = {
    "chain": lambda x: x * 0.5 + 1,
    "shared": lambda x: (x + x) * 0.5,
    "transposed": lambda x: (x + x.T) * 0.5,
    "reversed": lambda x: np.where(x > 9, x.T, x[::-1]),
    "reduced": lambda x: x - x.max(0) + x.min(1, keepdims=True) * 0.5,
    "reshaped": lambda x: (x.reshape(4, 9).T + 1).reshape(6, 6),
    "cast": lambda x: (x.astype("f2") - x.T.astype("?")).astype("f8"),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_long_loop_without_eval(name):
    array = np.arange(36.0).reshape(6, 6)
    x = ms.asarray(array)
    for _ in range(400):
        x, array = STEPS[name](x), STEPS[name](array)
    assert_same(x, array)


def test_a_wide_tree_of_unlike_operands():
    array = np.arange(3000)
    kinds = ["f2", "i2", "f8", "u1"]

    def total(x):
        terms = [x.astype(kinds[n % 4])[n :: 1 + n % 199][:9].astype("f8") for n in range(1000)]
        while len(terms) > 1:
            terms = [functools.reduce(operator.add, terms[at : at + 2]) for at in range(0, len(terms), 2)]
        return terms[0]

    assert_same(total(ms.asarray(array)), total(array))


def test_many_results_are_evaluated_together():
    x = ramp(5.0)
    results = ms.eval(*(x * number for number in range(500)))
    assert not any(result.pending for result in results)
    assert [result[1].item() for result in results] == list(range(500))


def test_depth_needs_little_stack():
    code = """
        import threading

        def work():
            x = ms.zeros(2)
            for _ in range(100_000):
                x = x + 1
            print(x.tolist())

        threading.stack_size(1 << 19)
        threading.Thread(target=work).start()
    """
    assert run_python(code) == "[100000.0, 100000.0]"
