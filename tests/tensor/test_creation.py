import numpy as np
import pytest
from differential import assert_equivalent, both
from operands import bytes_in_use

import mshadowpy as ms


@pytest.mark.parametrize(
    "call",
    [
        "zeros(3)", "zeros(())", "zeros([2, 0], 'i1')", "ones((2, 3), bool, order='F')", "ones(np.int8(2), 'c8')",
        "zeros(-1)", "zeros(2.0)", "zeros((2**40, 2**40))", "zeros(2, order='X')", "zeros(2, 'no such dtype')",
        "empty((0, 3), 'f2')", "full(2, 7)", "full(2, 2.7, 'i4')", "full(2, True)", "full((2, 2), [1.5, 2])",
        "full(2, [1, 2, 3])", "full(2, -0.0)", "full(2, np.float32(1))", "arange(5)",
        "arange(1, 2, 0.25, dtype='f4')", "arange(5, 0, -2)", "linspace(0, 1, 5)", "eye(2, 3, k=1)", "zeros_like(x)",
        "ones_like(x, 'i2', order='C')", "full_like(x, 2.5)", "zeros_like(x, shape=(4, 5))", "ones_like([1, 2])",
        "array(x)", "array(x, 'f4', order='C')", "astype(x, 'u1')", "full(2, 300, 'u1')",
    ],
)  # fmt: skip
def test_creation_follows_numpy(call):
    array = np.arange(6).reshape(2, 3).T
    if results := both(lambda module, x: eval(f"module.{call}"), (ms, np), (ms.asarray(array), array)):
        assert_equivalent(*results)


def test_a_filled_tensor_costs_no_memory_until_it_is_needed():
    before = bytes_in_use()
    ones = ms.ones(10**6)
    total = (ones + ms.zeros_like(ones)).sum()
    assert total == 10**6
    assert bytes_in_use() - before < 100


def test_the_class_is_not_a_constructor():
    with pytest.raises(TypeError, match="asarray"):
        ms.Tensor((2, 3))
