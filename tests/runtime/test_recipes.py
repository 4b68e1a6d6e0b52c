"""A pass that has run several times runs from a recipe, which must fit only the graphs that have its form."""

import numpy as np
import pytest
from checks import assert_same

import mshadowpy as ms
from mshadowpy._runtime.recipes import recipe_uses

ROUNDS = 80  # more than it takes to get a recipe, even in the place of another

pytestmark = pytest.mark.usefixtures("engine")
rng = np.random.default_rng(5)


def numbers(*shape):
    return rng.integers(1, 99, shape).astype("f8")


def check(function, *arrays):
    assert_same(function(*map(ms.asarray, arrays)), function(*arrays))


def train(function, *shapes):
    for _ in range(ROUNDS):
        before = recipe_uses()
        check(function, *(numbers(*shape) for shape in shapes))
    assert recipe_uses() > before


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a * b + a,
        lambda a, b: (a - a.max(axis=1, keepdims=True)) * b,
        lambda a, b: (a * b).sum(),
        lambda a, b: (a + b)[1:, ::-1] * 2,
        lambda a, b: a[:, None] + b.T[:7, :7, None].sum(),
        lambda a, b: (a + b).argmax(axis=0),
    ],
)
def test_fresh_memory_gives_fresh_results(function):
    train(function, (7, 40), (7, 40))


def test_numbers_and_offsets_are_read_anew():
    array = numbers(ROUNDS + 3, 20)
    x, before = ms.asarray(array).eval(), recipe_uses()
    for row in range(ROUNDS):
        assert_same(x[row] * row - x[row % 3] / 0.3, array[row] * row - array[row % 3] / 0.3)
    assert recipe_uses() > before


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (lambda a, b: a * a + 1, lambda a, b: a * b + 1),
        (lambda a, b: a * b + 1, lambda a, b: a * a + 1),
        (lambda a, b: a[:5] * a[:5] + 1, lambda a, b: a[:5] * a[1:6] + 1),
        (lambda a, b: (a + b) * a + 1, lambda a, b: (a - b) * a + 1),
        (lambda a, b: (a + 2) * a + 1, lambda a, b: (a + b) * a + 1),
        (lambda a, b: (a + b) * a + 1, lambda a, b: (a + b.T) * a + 1),
        (lambda a, b: (a + b)[:5] * 2 + 1, lambda a, b: (a + b)[1:6] * 2 + 1),
        (lambda a, b: (t := a + b) * t + 1, lambda a, b: (a + b) * (a + a) + 1),
        (lambda a, b: a.sum(0) * 2 + 1, lambda a, b: a.sum(1) * 2 + 1),
    ],
)
def test_a_graph_that_only_looks_alike_gets_its_own_result(usual, other):
    train(usual, (9, 9), (9, 9))
    check(other, numbers(9, 9), numbers(9, 9))


def test_an_unaligned_operand_does_not_use_the_recipe():
    train(lambda a: a * 2 + 1, (32,))
    raw = np.zeros(257, "u1")
    raw[1:].view("f8")[:] = expected = numbers(32)
    x = ms.asarray(raw).eval()[1:].view("f8")
    before = recipe_uses()
    assert_same(x * 2 + 1, expected * 2 + 1)
    assert recipe_uses() == before


def test_a_recipe_for_whole_vectors_is_not_used_between_them(cuda):
    array = numbers(5000).astype("f4")
    x, before = ms.asarray(array, device=cuda).eval(), recipe_uses()
    for first in [0] * ROUNDS + [1, 2, 3, 4]:
        part = slice(first, first + 4096)
        assert_same((x[part] * 3 + 1).eval().to_device("cpu"), array[part] * 3 + 1)
    assert recipe_uses() > before


@pytest.mark.parametrize("dtype", ["u1", "i4", "f2", "f4", "f8", "c8"])
def test_each_kind_of_number_keeps_its_own_meaning_after_many_of_another(dtype):
    array = numbers(20).astype(dtype)
    x = ms.asarray(array).eval()
    scalars = [3, 2, 2.0, 0.3, 4.0, True, 1j, np.float32(0.1), np.float64(0.1), np.int8(5), np.int64(7)]
    for scalar in scalars * 3:
        for _ in range(5):
            assert_same(x / scalar - scalar, array / scalar - scalar)
            assert_same(scalar + x, scalar + array)


def test_a_number_out_of_range_is_refused_after_many_in_range():
    x = ms.ones(20, "u1").eval()
    for _ in range(ROUNDS):
        (x + 3).eval()
    for scalar in (-1, 256, 1 << 70):
        with pytest.raises(OverflowError):
            x + scalar


def test_a_held_operand_is_stored_when_it_is_needed_again():
    x = ms.asarray(numbers(50)).eval()
    for _ in range(ROUNDS):
        held = ms.sqrt(x)
        (held + 1).eval()
        assert held.pending
        (held + 1).eval()
        assert not held.pending


def test_several_results_share_a_recipe():
    def step(a, b):
        first = a * b
        return first + 1, first

    for _ in range(ROUNDS):
        arrays, before = (numbers(30), numbers(30)), recipe_uses()
        for result, expected in zip(ms.eval(*step(*map(ms.asarray, arrays))), step(*arrays), strict=True):
            assert_same(result, expected)
    assert recipe_uses() == before + 1


@pytest.mark.parametrize("shift", [0, 1, 19, 20, -1, -19, -20])
@pytest.mark.parametrize("trained", [0, 30])
def test_a_write_is_checked_for_overlap_each_time(shift, trained):
    array = numbers(100)
    x, before = ms.asarray(array).eval(), recipe_uses()
    for distance in [trained] * ROUNDS + [shift]:
        for each in (array, x):
            each[40:60] = each[40 + distance : 60 + distance] * 0.5 + 1
    assert recipe_uses() > before
    assert_same(x, array)


def test_a_write_from_a_recipe_stores_its_readers():
    array = numbers(40)
    x, before = ms.asarray(array).eval(), recipe_uses()
    for _ in range(ROUNDS):
        held, expected = x * 2, array * 2
        x += 1
        array += 1
        assert_same(held, expected)
    assert recipe_uses() > before


def test_rows_that_were_neighbours_may_not_be_the_next_time():
    def stencil(x, y, first, second):
        return x[:20, 1:] - 2 * x[first : first + 20, 1:] + 3 * y[second : second + 20, 1:]

    a, b = numbers(30, 41), numbers(30, 41)
    x, y, before = ms.asarray(a).eval(), ms.asarray(b).eval(), recipe_uses()
    for _ in range(ROUNDS):
        assert_same(stencil(x, x, 1, 2), stencil(a, a, 1, 2))
    assert recipe_uses() > before
    for rows in [(2, 1), (1, 3), (2, 4), (5, 6)]:
        assert_same(stencil(x, x, *rows), stencil(a, a, *rows))
    assert_same(stencil(x, y, 1, 2), stencil(a, b, 1, 2))


def test_a_graph_that_dies_with_its_pass_lets_go_of_its_operands_alone():
    a, b = numbers(50), numbers(50)
    x, y, before = ms.asarray(a).eval(), ms.asarray(b).eval(), recipe_uses()
    used = ms.memory_info().in_use
    for step in range(ROUNDS):
        waiting, expected = x - y, a - b
        first = x * ms.asarray(b).eval() + 2  # only the graph holds that operand
        results = ms.eval(first, (first * x - y) * step)
        assert_same(results[1], ((a * b + 2) * a - b) * step)
        x += 1  # whose readers are now `waiting` and no other
        a = a + 1
        assert_same(waiting, expected)
    del waiting, first, results
    assert recipe_uses() > before
    assert ms.memory_info().in_use <= used


def test_a_part_of_the_graph_that_is_held_this_time_lives_on():
    a, b = numbers(50), numbers(50)
    x, y = ms.asarray(a).eval(), ms.asarray(b).eval()
    for _ in range(ROUNDS):
        assert_same(((x * y + 1) * x).eval(), (a * b + 1) * a)
    part = x * y + 1
    sibling = part - 3
    whole = part * x
    del part
    assert_same(whole.eval(), (a * b + 1) * a)
    x[...] = 0
    assert_same(sibling, a * b - 2)
