from collections import deque

import numpy as np
import pytest
from checks import DTYPES, assert_same, random_array
from differential import assert_like_numpy as assert_source_like_numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from nn.forms import FORMS, forms, generators

import mshadowpy as ms

dtypes = st.sampled_from(DTYPES)
plain_dtypes = st.sampled_from(["?", "u1", "i4", "f2", "f4", "f8", "c8"])
shapes = st.lists(st.integers(0, 5), max_size=3).map(tuple)
# Small pieces take another way than large ones.
piece_shapes = st.sampled_from([(3,), (2, 0), (2, 3, 4), (40000,), (200, 201), (1, 190, 200), (30, 40, 35)])


def assert_like_numpy(name, operands, *arguments, **keywords):
    """The same values and the same order in memory, under our name and under NumPy's."""
    many = isinstance(operands, list)
    tensors = [ms.asarray(each) for each in operands] if many else ms.asarray(operands)
    ours = [getattr(ms, name)(operands, *arguments, **keywords), getattr(np, name)(tensors, *arguments, **keywords)]
    arrays = [each.numpy() for each in tensors] if many else tensors.numpy()  # a buffer resets an empty one's strides
    expected = getattr(np, name)(arrays, *arguments, **keywords)
    for result in ours:
        assert_same(result, expected)
        long = [axis for axis, extent in enumerate(expected.shape) if extent > 1 and expected.size]
        assert [result.strides[axis] for axis in long] == [expected.strides[axis] for axis in long]


@given(generators, piece_shapes, st.lists(st.tuples(forms, plain_dtypes), min_size=1, max_size=3), st.data())
def test_concatenate_and_stack(rng, shape, pieces, data):
    operands = [form(random_array(rng, shape, dtype)) for form, dtype in pieces]
    assert_like_numpy("stack", operands, data.draw(st.integers(-len(shape) - 1, len(shape))))
    operands[0] = operands[0][1:]
    assert_like_numpy("concatenate", operands, data.draw(st.sampled_from([0, -len(shape), None])))
    assert_like_numpy("concat", [each.T for each in operands], axis=-1)


def test_an_empty_piece_has_its_say_in_the_order_of_a_join():
    x, array = ms.zeros((1, 190, 200)), np.zeros((1, 190, 200))
    assert ms.concat([x[1:].T, x.T], axis=-1).strides[:2] == np.concat([array[1:].T, array.T], axis=-1).strides[:2]


@pytest.mark.parametrize("size", [3, 50000])
def test_options_and_errors_of_a_join(size):
    a, b = ms.ones((2, size)), ms.zeros((2, size), "f4")
    assert_like_numpy("concatenate", [a, b], dtype="i2", casting="unsafe")
    assert_like_numpy("stack", [a, b], dtype="f4")
    out = ms.empty((4, size))
    assert ms.concat((a, b), out=out) is out
    assert out.sum() == 2 * size
    with pytest.raises(TypeError, match="float64"):
        ms.concat((a, b), dtype="i4")
    with pytest.raises(ValueError, match=str(size - 1)):
        ms.concat((a, b[:, 1:]))
    with pytest.raises(ValueError, match=rf"same shape, not \[\(1, {size}\), \(2, {size}\)\]"):
        ms.stack((a, b[:1]))
    with pytest.raises(np.exceptions.AxisError):
        ms.concat((a, b), axis=2)
    with pytest.raises(ValueError, match="at least one"):
        ms.concat([])


def test_any_sequence_can_be_joined():
    x = ms.arange(6).reshape(2, 3)
    assert_same(np.stack(deque(x)), x)
    assert_same(ms.concat(ms.along(x, 1)), x.ravel())
    assert_same(ms.concat(x), x.ravel())
    assert_same(ms.concat(([1, 2], [3])), [1, 2, 3])
    assert_same(ms.stack((1.0, 2.0)), [1.0, 2.0])


def test_a_pending_piece_is_computed_into_place():
    x = ms.asarray(np.ones(1 << 18))
    before = ms.memory_info().in_use
    pieces = [x * 2, x + 2]
    joined = ms.concat(pieces).eval()
    assert all(piece.pending for piece in pieces)
    assert ms.memory_info().in_use - before < 1.3 * joined.nbytes


@given(generators, forms, dtypes, shapes, st.one_of(st.integers(0, 3), st.lists(st.integers(0, 3), max_size=4)))
def test_tile(rng, form, dtype, shape, reps):
    x = random_array(rng, shape, dtype)
    assert_same(ms.tile(form(x), reps), np.tile(x, reps))


@settings(max_examples=200)
@given(generators, forms, dtypes, st.one_of(shapes, piece_shapes), st.integers(0, 4), st.data())
def test_repeat(rng, form, dtype, shape, repeats, data):
    axis = data.draw(st.sampled_from([None, *range(-len(shape), len(shape))]))
    x = form(random_array(rng, shape, dtype))
    assert_like_numpy("repeat", x, repeats, axis)
    if axis is not None:
        assert_like_numpy("repeat", x, rng.integers(3, size=shape[axis]), axis=axis)


@given(generators, forms, dtypes, shapes, st.data())
def test_roll(rng, form, dtype, shape, data):
    x, shifts = form(random_array(rng, shape, dtype)), st.integers(-7, 7)
    assert_like_numpy("roll", x, data.draw(shifts))
    if shape:
        axes = st.integers(-len(shape), len(shape) - 1)
        assert_like_numpy("roll", x, data.draw(shifts), data.draw(axes))
        assert_like_numpy(
            "roll", x, data.draw(st.one_of(shifts, st.tuples(shifts, shifts))), data.draw(st.tuples(axes, axes))
        )


@settings(max_examples=250)
@given(
    generators,
    forms,
    plain_dtypes,
    st.one_of(shapes.filter(lambda s: s and all(s)), piece_shapes.filter(all)),
    st.data(),
)
def test_pad(rng, form, dtype, shape, data):
    x, width = form(random_array(rng, shape, dtype)), st.integers(0, 7)
    pair = st.tuples(width, width)
    widths = data.draw(st.one_of(width, pair, st.tuples(*[pair] * len(shape))))
    mode = data.draw(st.sampled_from(["constant", "constant", "edge", "wrap", "reflect", "symmetric", "maximum"]))
    options = {"constant_values": data.draw(st.sampled_from([0, 3, 2.5, (1, 2)]))} if mode == "constant" else {}
    assert_like_numpy("pad", x, widths, mode, **options)


def test_padding_nothing():
    assert_like_numpy("pad", np.zeros((0, 2)), 1, constant_values=-0.0)
    assert_like_numpy("pad", np.array(2.0), 1)


def test_large_tensors_on_every_engine(engine):
    x = FORMS["padded"](np.random.default_rng(0).random((7, 150, 131), "f4"))
    assert_like_numpy("pad", x * 2, ((0, 0), (1, 2), (3, 0)))
    assert_like_numpy("roll", x, (3, -5), (1, 2))
    assert_like_numpy("tile", x, (2, 2))
    assert_like_numpy("repeat", x, 2, -1)
    assert_like_numpy("repeat", x, 3, 1)


def test_tile_and_repeat_fuse_with_what_reads_them():
    row, matrix = ms.asarray(np.ones(300)), ms.asarray(np.ones((200, 300)))
    for spread in ms.tile(row, (200, 1)), ms.repeat(row[None], 200, 0):
        plan = ms.explain(matrix + spread)
        assert (plan.passes, plan.temporary_bytes) == (1, 0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ms.pad(x, (1, -2)), ValueError, r"\(1, -2\)"),
        (lambda x: ms.pad(x, 1.5), TypeError, "1.5"),
        (lambda x: ms.pad(x, 1, "mirror"), ValueError, "mirror"),
        (lambda x: ms.pad(x, [(1, 1)] * 3), ValueError, r"\(3, ?2\)"),
        (lambda x: ms.tile(x, (2, -1)), ValueError, r"\(2, -1\)"),
        (lambda x: ms.repeat(x, -1), ValueError, "-1"),
        (lambda x: ms.repeat(x, 2, 2), np.exceptions.AxisError, "axis 2"),
        (lambda x: ms.roll(x, 1, -3), np.exceptions.AxisError, "axis -3"),
    ],
)
def test_bad_input_names_its_values(call, error, message):
    with pytest.raises(error, match=message):
        call(ms.zeros((2, 3)))


def test_numpy_code_under_fuse_gives_what_it_gives_without():
    def rearranged(x, index):
        framed = np.pad(np.roll(x, 1, 0) * 2, [(1, 1), (0, 2)], mode="edge")
        joined = np.concatenate([np.tile(x, (1, 2)), x.repeat(2, 1), np.flip(x, 1).take(index, 1)], axis=1)
        return framed, joined, np.stack([x, x + 1], -1), np.take_along_axis(x, index[None], 1), np.take(x, 3)

    for side in 4, 300:
        x, index = np.random.default_rng(0).random((side, side)), np.arange(side)[::-1]
        for ours, expected in zip(ms.fuse(rearranged)(x, index), rearranged(x, index), strict=True):
            assert type(ours) is type(expected)
            np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("mode", ["wrap", "reflect", "symmetric"])
def test_a_border_may_be_far_wider_than_its_axis(mode):
    assert_like_numpy("pad", np.arange(3.0), (11, 40000), mode)


def test_an_argument_that_is_a_tensor_counts_by_its_value():
    x = ms.arange(5)
    for shift in 1, 2:
        assert_same(ms.roll(x, ms.asarray(shift)), np.roll(np.arange(5), shift))
        assert_same(ms.tile(x, ms.asarray([shift])), np.tile(np.arange(5), shift))


def test_a_scalar_stays_one_under_squeeze():
    assert hash(np.squeeze(ms.asarray([1.0]).sum())) == hash(1.0)


@pytest.mark.parametrize("dtype", ["i4", "f8"])
@pytest.mark.parametrize("shape", [(40_003,), (201, 167), (9, 61, 67)])
def test_a_large_roll_fuses(engine, shape, dtype):
    x = np.random.default_rng(0).integers(0, 1000, shape).astype(dtype)
    t = ms.asarray(x)
    assert ms.explain(ms.roll(t, 1, 0) + ms.roll(t, -1, -1)).passes == 1
    for source in (
        "np.roll(x, 1, 0) + np.roll(x, -1, -1) - 2 * x", "np.roll(x, (5, -40), (0, -1))", "np.roll(x, 12345)",
        "np.roll(x[1:], 3, -1).sum(0)", "np.roll(np.roll(x * 2, 1, 0), 1, -1)", "x += np.roll(x, 1, -1)",
        "y = np.roll(x, 2, 0); x[...] = 0; x += y", "y = np.roll(x, 2, 0); y[0] = 1; x[...] = y", "np.roll(x.T, 1, 0)",
    ):  # fmt: skip
        assert_source_like_numpy(source, x=x)


def test_a_large_roll_of_foreign_memory_runs_at_once():
    x = np.arange(1 << 16)
    for _ in range(2):
        expected, rolled = np.roll(x, 1), ms.roll(ms.asarray(x, copy=False), 1)
        x += 1
        assert_same(rolled, expected)
