"""Passes over points of two to four elements, which one kernel takes whole."""

import numpy as np
import pytest
from checks import assert_same, random_array
from differential import assert_like_numpy

import mshadowpy as ms
from mshadowpy._plan import passes, stages
from mshadowpy._tensor.evaluate import plan_passes


def stage_count(tensor):
    ((key, _, _),) = plan_passes([tensor])
    plan = passes.decode(key)
    return len(stages.schedule(plan, plan.argument_count, True, True).stages)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "i8", "f8"])
@pytest.mark.parametrize("row", [2, 3, 4])
@pytest.mark.parametrize(
    "source",
    [
        "v * s[:, None] + c", "v > s[::-1, None]", "v - v.max(1, keepdims=True) * w", "(v * w - c).min(1) + s",
        "v += w * s[:, None]", "v -= v.min(1, keepdims=True)", "v[1:] = v[:-1] * s[1:, None]", "v *= v[:, :1]",
        "np.gcd(v.astype(int), s.astype(int)[:, None])", "np.stack([s, s + 1, v[:, 0], s * s][:len(c)], -1)",
        "v[:, 1] = s + 1", "v[:, -1] += v[:, 0]", "(v > s[:, None]).any(1)", "v.T * s",
    ],
)  # fmt: skip
def test_points_agree_with_numpy(tier, dtype, row, source):
    rng = np.random.default_rng(0)
    shapes = {"v": (1043, row), "w": (1043, row), "s": (1043,), "c": (row,)}
    assert_like_numpy(source, **{name: rng.integers(1, 99, shape).astype(dtype) for name, shape in shapes.items()})


@pytest.mark.parametrize("count", [12, 17, 100_003, 1_200_001])
def test_unit_vectors_have_the_bits_of_a_sum_in_order(engine, count):
    array = random_array(np.random.default_rng(0), (count, 3), "f4")
    array[0] = -0.0
    v = ms.asarray(array)
    with np.errstate(all="ignore"):
        lengths = (v * v).sum(1, keepdims=True)
        ms.eval(units := v / ms.sqrt(lengths), total := v.sum(1))
        x, y, z = array.T[..., None]
        assert_same(units, array / np.sqrt(x * x + y * y + z * z))
        assert_same(total, (0 + x + y + z)[:, 0])


def test_all_phases_are_one_kernel():
    v, s = ms.ones((2000, 3)).eval(), ms.ones(2000).eval()
    assert stage_count(v / ms.sqrt((v * v).sum(1, keepdims=True))) == 1
    assert stage_count(v * s[:, None]) == stage_count(ms.stack([s, s + 1, s * 2], 1)) == 1


def test_a_pending_stack_keeps_the_pieces_that_it_was_given():
    x, y = ms.zeros(2000).eval(), np.ones(2000)
    ours, mixed = ms.stack([x, x + 2], 1), ms.stack([x, y], 1)
    x += 5
    y += 5
    assert (ours[-1].tolist(), mixed[-1].tolist()) == ([0, 2], [0, 1])
