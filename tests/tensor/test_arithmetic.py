import operator

import numpy as np
import pytest
from checks import assert_same
from differential import assert_equivalent, assert_like_numpy, both

import mshadowpy as ms

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"]
ARITHMETIC += ["pow"]
BINARY = [*ARITHMETIC, "lt", "le", "eq", "ne", "gt", "ge"]
ARRAYS = [np.array([[1, 2, 4], [2, 0, 1]], dtype) for dtype in ("?", "i1", "u2", "i8", "f4", "f8", "c8")]
OTHERS = [2, 2.0, True, np.int16(2), np.float32(2), [1, 2, 1], np.array([[2], [1]], "u1"), None]


def operand_pairs():
    tensors = [(ms.asarray(array), array) for array in ARRAYS]
    return [(first, second) for first in tensors for second in tensors + [(other, other) for other in OTHERS]]


@pytest.mark.parametrize("name", BINARY)
def test_binary_operators_from_either_side(name):
    for pairs in operand_pairs():
        for order in (pairs, pairs[::-1]):
            if results := both(getattr(operator, f"__{name}__"), *order):
                assert_equivalent(*results)


@pytest.mark.parametrize("name", ARITHMETIC)
def test_in_place_operators(name):
    for (_, array), other in operand_pairs():
        target, expected = ms.asarray(array), array.copy()
        results = both(getattr(operator, f"__i{name}__"), (target, expected), other)
        assert results is None or results[0] is target
        assert_same(target, expected)


@pytest.mark.parametrize("function", [operator.neg, operator.pos, abs, operator.invert, lambda x: divmod(x, 2)])
def test_unary_operators_and_divmod(function):
    for array in ARRAYS:
        if results := both(function, (ms.asarray(array), array)):
            assert_equivalent(*results)


def test_operators_and_ufuncs_are_lazy():
    x = ms.arange(3)
    assert all(y.pending for y in (-x, 2 - x, x < 1, np.float32(2) * x, np.hypot(x, x), ms.gcd(x, 2), np.clip(x, 0, 1)))


def test_an_error_names_both_operands():
    with pytest.raises(ValueError, match=r"\(2, 3\).*\(4,\)"):
        ms.ones((2, 3)) + ms.ones(4)
    with pytest.raises(TypeError, match=r"float32.*int8"):
        ms.ones(3, "f4") & ms.ones(3, "i1")
    with pytest.raises(ValueError, match=r"\(4,\).*\(3,\)"):
        ms.ones(3)[...] = ms.ones(4)
    whole = ms.ones(3, "i1")
    with pytest.raises(TypeError, match=r"float64.*int8"):
        whole += ms.ones(3)


@pytest.mark.parametrize("function", [operator.add, operator.matmul, divmod])
def test_an_operand_that_opts_out_of_ufuncs_gets_its_turn(function):
    class Unit:
        __array_ufunc__ = None
        __radd__ = __rmatmul__ = __rdivmod__ = lambda self, other: "unit"

    assert function(ms.ones(2), Unit()) == "unit"


@pytest.mark.parametrize(
    "source",
    [
        "x @ x.T", "x[0] @ x[0]", "x @ x", "x == 'a'", "x < 'a'", "x + range(3)", "i ** (i - 1)", "2 ** i", "i ** 0.5",
        "i ** 7", "(x > 1) ** 2", "np.add(x, 1, dtype='f8')", "np.add(x, 1, out=i)", "np.add(1, 2, out=x)",
        "np.add(x, 1, out=i, casting='unsafe')", "np.add.outer(x, i)", "np.add.accumulate(x)", "np.where(x)",
        "np.where(x > 1, 1, 2.0)", "np.where(x > 1, i, [1, 2, 3])", "np.where(True, x.sum(), 1)", "x.clip(1)",
        "x.clip(max=1)", "np.clip(x, 3, 1)", "np.clip(x, i[0], np.nan)", "np.clip(x, min=1)",
        "np.clip(x, 0.1, np.float64(3))", "np.clip(i, 0.5, np.float32(3))", "np.clip(i, 200, np.int16(300))",
        "np.clip(i, -300, 400)",
    ],
)  # fmt: skip
def test_less_common_calls(source):
    i = np.arange(6, dtype="i1").reshape(2, 3)
    assert_like_numpy(source, x=i.astype("f4"), i=i)
