"""A pass that outgrows the cache takes its tiles in strands, and writes past the cache."""

import numpy as np
import pytest
from checks import assert_same

import mshadowpy as ms
from mshadowpy._plan import passes
from mshadowpy._tensor.evaluate import plan_passes

SHAPES = [(2**21 + 5,), (1531, 1529), (1536, 1536), (3, 800_001), (80_000, 31)]


def is_large(*tensors):
    return all(passes.decode(key).large for key, _, _ in plan_passes(tensors))


def numbers(shape, dtype="f8"):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_element_of_results_of_two_widths(engine, shape):
    def results(x):
        return x[..., :-2] + x[..., 1:-1] * x[..., 2:], x[..., 2:] % 3 > 0.5

    array = numbers(shape)
    tensors = results(ms.asarray(array))
    assert is_large(*tensors)
    for tensor, expected in zip(ms.eval(*tensors), results(array), strict=True):
        assert_same(tensor, expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_operands_that_repeat_and_positions(engine, shape):
    def result(xp, x):
        return x * x[..., :1] + x.reshape(-1, shape[-1])[0] - xp.arange(shape[-1])

    array = numbers(shape)
    tensor = result(ms, ms.asarray(array))
    assert is_large(tensor)
    assert_same(tensor, result(np, array))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("start", [0, 3])
def test_writes_touch_each_element_once_and_no_other(engine, shape, start):
    array = numbers(shape)
    x, updated, assigned = ms.asarray(array), ms.asarray(array), ms.TensorContainer(shape, -1, dtype="f8")
    updated[..., start:] += x[..., start:] * 2
    assigned[..., start:] = x[..., start:] * 3
    assert_same(updated[..., start:], 3 * array[..., start:])
    assert_same(updated[..., :start], array[..., :start])
    assert np.array_equal(assigned, np.where(np.arange(shape[-1]) < start, -1, 3 * array))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_narrow_elements(engine, dtype):
    array = np.random.default_rng(0).integers(0, 99, 2**25 // np.dtype(dtype).itemsize + 77).astype(dtype)
    tensor = ms.asarray(array)[1:] > 40
    assert is_large(tensor)
    assert np.array_equal(tensor, array[1:] > 40)
