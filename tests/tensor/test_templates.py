import numpy as np
import pytest
from checks import DTYPES, assert_same

import mshadowpy as ms
from mshadowpy._tensor.caching import remembered
from mshadowpy._tensor.creation import positions
from mshadowpy._tensor.templates import templated


def counted(decorator, function):
    calls = []
    return decorator(lambda *arguments: calls.append(None) or function(*arguments)), calls


def test_a_plan_is_made_once_for_each_layout_and_option():
    plan, calls = counted(remembered(1), lambda x, option: (x.shape, x.strides, x.dtype, repr(option)))
    x = ms.zeros((3, 3))
    options = [1, 1.0, True, 0.0, -0.0, None, "1", "longer than a word", "longer than a worm", (1, 2), (1, 2.0),
               ((1,), 2), (1, (2,)), np.float32, np.dtype("f8")]  # fmt: skip
    cases = [(tensor, option) for tensor in (x, x.T, x[1:], x.astype("i8")) for option in options]
    for tensor, option in cases * 2:
        assert plan(tensor[...], option) == (tensor.shape, tensor.strides, tensor.dtype, repr(option))
    assert len(calls) == len(cases)


@pytest.mark.parametrize("option", [np.array([1]), ms.asarray([1]), [np.array(1)], 2**70, list(range(500))])
def test_an_option_that_makes_no_key_is_planned_each_time(option):
    plan, calls = counted(remembered(0), lambda option: "plan")
    assert [plan(option), plan(option)] == ["plan"] * len(calls) == ["plan"] * 2


def test_old_plans_are_dropped():
    plan, calls = counted(remembered(0), str)
    for number in [*range(1000), 0]:
        assert plan(number) == str(number)
    assert len(calls) == 1001


def formula(x, y, scale):
    column = (x[::-1] * scale).sum(1, keepdims=True)
    return (column + positions(4) - y[1:].T.max(1))[1:], x[2:, ::2]


def test_a_template_serves_any_tensors_of_its_layouts():
    function, calls = counted(templated(2), formula)
    whole = ms.asarray(np.arange(80.0).reshape(20, 4))
    for x, y in (whole[:5], whole[5:8]), (whole[9:14], whole[9:12]), ((whole * 2)[3:8], -whole[:3]):
        for ours, expected in zip(function(x, y, 3), formula(x, y, 3), strict=True):
            assert_same(ours, expected)
    assert len(calls) == 1


def test_results_are_new_and_keep_their_values():
    function, x = templated(1)(lambda x: x + 1), ms.zeros(4).eval()
    first, second = function(x), function(x)
    x[...] = first[...] = 5
    assert_same(second, np.ones(4))


def test_a_view_is_of_the_argument_and_keeps_its_flags():
    function, x = templated(1)(lambda x: x[1:]), ms.zeros(4)
    function(x)[...] = 1
    assert_same(x, [0.0, 1, 1, 1])
    x.setflags(write=False)
    assert not function(x).flags.writeable


def test_foreign_memory_is_read_at_once():
    function, array = templated(1)(lambda x: (x + 1) * 2), np.zeros(500)
    result = function(ms.asarray(array, copy=False))
    array[...] = 7
    assert_same(result, np.full(500, 2.0))


@pytest.mark.parametrize("function", [lambda x: (x + 1).eval() * 2, lambda x: np.cumsum(x) + 1, lambda x: x.sum()])
def test_a_function_that_evaluates_or_gives_a_scalar_is_called(function):
    wrapped = templated(1)(function)
    for start in range(3):
        x = ms.arange(start, start + 4.0)
        assert_same(wrapped(x), function(x))


@pytest.mark.parametrize("dtype", DTYPES)
def test_scalars_keep_their_bits(dtype):
    x, third = ms.ones(3, dtype), (np.ones(1, "g") * 100 / 3).astype(dtype)[0]
    assert_same(templated(1)(lambda x: x * third)(x), np.ones(3, dtype) * third)


def test_a_long_chain_of_calls_stays_within_the_cap_on_graphs():
    function, x = templated(1)(lambda x: (x + 2) - 1), ms.zeros(3)
    for _ in range(2000):
        x = function(x)
    assert_same(x, np.full(3, 2000.0))


def test_what_is_remembered_keeps_no_operand_alive():
    before, x = ms.memory_info().in_use, ms.ones((3, 8, 211, 213), "f4").eval()
    pooled = ms.nn.pool(x, "max", 3, 2, 1)
    ms.eval(ms.nn.unpool(x, pooled, pooled, "max", 3, 2, 1), ms.nn.channel_pool(x, "sum", 3), ms.nn.im2col(x, 2, 1, 1),
            ms.nn.im2col(x, 2, 2, 1), ms.FeatureMap(x, "NCHW").to("NHWC").data, ms.pad(x, 1))  # fmt: skip
    del x, pooled
    assert ms.memory_info().in_use - before < 1 << 18
