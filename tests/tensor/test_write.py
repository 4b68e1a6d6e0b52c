"""An expression has the value that its operands had when it was written."""

import io
import operator

import numpy as np
import pytest
from checks import assert_same
from differential import assert_like_numpy
from operands import bytes_in_use, ramp

import mshadowpy as ms

WRITES = [
    "x[...] = 9", "x[1] = 9", "x[1, 2] = 9", "x[[0, 2]] = 9", "x[x > 2] = 9", "x += 1", "x **= 2", "x @= x",
    "x.fill(9)", "x.T[0] -= 1", "x.reshape(-1)[3:] = 9", "x.flat[2] = 9", "x.flat = 9", "x.real = 9",
    "x[:, ::-1].sort()", "x.put(0, 9)", "x.view('i8')[0] = 0", "np.add(x, 1, out=x)",
    "np.add(x, 1, out=x, where=x > 2)", "np.copyto(x, 9)", "np.fill_diagonal(x, 9)", "np.add.at(x, [0, 0], 1)",
    "np.cumsum(x, 0, out=x)", "x.clip(2, 4, out=x)", "x.sum(0, None, x[0])", "np.matmul(x, x, out=x)",
    "np.split(x, 3)[1][...] = 9", "np.putmask(x, x > 2, 9)",
]  # fmt: skip


def allocated_by(action):
    """The bytes that `action` took from the pool, whether or not it gave them back."""
    action()
    ms.empty_cache()
    before = bytes_in_use()
    action()
    return sum(ms.memory_info()) - before


@pytest.mark.parametrize("write", WRITES)
def test_held_expressions_ignore_a_later_write(write):
    def run(x):
        held = [x * 2, (x + 1)[::-1, 0], x.sum(), x - x.max(0), x.copy(), x.T.astype("f4"), x[1, 2], x.T.ravel()]
        held.append(held[0] + held[1])
        exec(write, {"np": np, "x": x})
        return [x, *held]

    array = np.arange(9.0).reshape(3, 3)
    for actual, expected in zip(run(ms.asarray(array)), run(array), strict=True):
        assert_same(actual, expected)


def test_writes_through_exports_are_ignored_too():
    x = ramp(3.0)
    first = x + 1
    x.numpy(writable=True)[0] = 9
    second = x + 1
    io.BytesIO(bytes(24)).readinto(x)
    assert (first.tolist(), second.tolist(), x.tolist()) == ([1, 2, 3], [10, 2, 3], [0, 0, 0])


def test_a_write_leaves_unrelated_expressions_pending():
    x, y = ramp(3.0), ramp(3.0)
    reads_x, reads_y = x + 1, y + 1
    x += y
    assert (reads_x.pending, reads_y.pending) == (False, True)


@pytest.mark.parametrize("count", [3, 9, 100])
def test_any_number_of_readers(count):
    x = ramp(40.0)
    readers = [x + number for number in range(count)]
    x[...] = readers[0] * readers[1]
    assert [reader[2].item() for reader in readers] == list(range(2, count + 2))
    assert x[2] == 6


def test_a_pending_tensor_can_be_viewed_and_written():
    x = ramp(4.0)
    y = x * 2
    view, reader = y[1:], y + 1
    assert view.pending
    view[0] = -1
    y += 1
    assert (x.tolist(), y.tolist()) == ([0, 1, 2, 3], [1, 0, 5, 7])
    assert (view.tolist(), reader.tolist()) == ([0, 5, 7], [1, 3, 5, 7])


def test_updating_a_pending_tensor_stays_lazy_and_spares_its_readers():
    y = alias = ramp(3.0) * 2
    reader = y + 0
    y += 1
    assert y is alias
    assert y.pending
    assert (y.tolist(), reader.tolist()) == ([1, 3, 5], [0, 2, 4])


def test_a_gradient_step_allocates_nothing(engine):
    rng = np.random.default_rng(0)
    weights, gradient = rng.normal(size=(2, 513, 301)).astype("f4")
    w, g = ms.TensorContainer(weights.shape, weights), ms.TensorContainer(gradient.shape, gradient)

    def step(w=w, g=g):
        w -= 0.1 * (g + 0.01 * w)

    assert allocated_by(step) == 0
    step(weights, gradient)
    step(weights, gradient)
    assert_same(w, weights)


@pytest.mark.parametrize(
    "write",
    ["x[...] = x * y + 1", "x[1:] += y[1:] * x[1:]", "x[:50] = x[50:]", "np.multiply(x, y, out=x)",
     "x -= x.mean(1, keepdims=True)", "x[...] = y.T", "ms.assign([x, y], [x + y, x - y])"],
)  # fmt: skip
def test_writes_that_need_no_buffer(tier, write):
    names = {"ms": ms, "np": np, "x": ms.ones((100, 100)).eval(), "y": ms.ones((100, 100)).eval()}
    assert allocated_by(lambda: exec(write, names)) < 1000


def test_an_assigned_value_is_read_back_until_either_changes():
    x = ramp(1000.0)
    value = x * 2
    before = bytes_in_use()
    x[...] = value
    assert bytes_in_use() == before
    x += 1
    assert (value[3], x[3]) == (6, 7)
    value = x * 2
    x[...] = value
    value[3] = 0
    assert (value[4], x[3]) == (18, 14)


@pytest.mark.parametrize("write", [operator.isub, lambda x, y: x.__isub__(y), lambda x, y: x.__setitem__(..., y)])
def test_a_sole_reference_held_by_a_container_is_no_temporary(write):
    x = ramp(3, dtype="f4")
    pair = (x, x.astype("f8") * 2)
    write(*pair)
    assert pair[1].tolist() == [0, 2, 4]


def test_a_named_right_hand_side_and_the_parts_of_a_temporary_survive():
    x = ramp(3.0)
    named, listed = x * 2, [x * 3]
    x -= named
    x -= listed[0]
    part = x * 2
    x -= part[...]
    other = x * 2
    x -= other + 1
    assert [t[1].item() for t in (named, listed[0], part, other, x)] == [2, 3, -8, 8, -5]


@pytest.mark.parametrize("side", [4, 301])
@pytest.mark.parametrize(
    "write",
    ["x[...] = x.T", "x += x.T", "x[...] = x[::-1, ::-1]", "x[1:] += x[:-1]", "x[:, :-1] = x[:, 1:] * 2", "x -= x[0]",
     "x *= x[:, 1:2]", "x[0] = x.sum(0)", "x -= x.max()", "x -= x.min(0)", "x[...] = x.sum(1)", "x[::2] = x[::-2] + 1",
     "x[1:] += np.asarray(x)[:-1]", "x.view('i4')[:, :len(x)] = x", "np.subtract(x.T, x, out=x)", "x[x.T > 5] = 0"],
)  # fmt: skip
def test_overlapping_writes_read_first(engine, write, side):
    assert_like_numpy(write, x=np.arange(side * side).reshape(side, side) % 1009)


def test_overlap_is_judged_on_every_call(tier):
    array = np.arange(300.0)
    x = ms.asarray(array)
    for start in (200, 100, 99, 150, 101, 200):
        for each in (x, array):
            each[100:200] += each[start : start + 100]
        assert_same(x, array)


@pytest.mark.parametrize(
    "write",
    [
        "i += 0.5", "i /= 2", "i += 300", "i[...] = 300", "i[0] = [1, 2]", "i[0] += i", "i[...] = 2.9",
        "i[0, 0] = np.nan", "i[0] = np.int64(300)", "i[...] = np.float64('nan')", "i[i > 1] = 300", "i[i > 1] = 1.5",
        "i **= -1", "i **= i - 1", "x[...] = 1j", "x[0, 0] = [1, 2]", "x[...] = x[None] + 1", "x[5] = 1",
        "x[[0, 5]] = 1", "x += i", "i += i.astype('i8')", "np.broadcast_to(x, (2, 2, 3))[0] = 1", "x.sum()[...] = 1",
        "del x[0]", "x[:0] = x[:0] + 1", "x[0] = 'a'", "x.imag = 1",
    ],
)  # fmt: skip
def test_a_write_does_what_numpys_does_or_raises_its_error(write):
    i = np.arange(6, dtype="i1").reshape(2, 3)
    assert_like_numpy(write, x=i.astype("f4"), i=i)


def test_assign_reads_every_value_before_any_write(tier):
    a, b, c = ramp(3.0), ramp(3.0) + 10, ms.zeros(())
    ms.assign([a, b, c], [b, a * 2, a.sum()])
    assert (a.tolist(), b.tolist(), c.item()) == ([10, 11, 12], [0, 2, 4], 3)
    ms.assign([a[:2], a[1:]], [a[1:], a[:2]])
    assert a.tolist() == [11, 10, 11]


def test_assign_rotates_more_tensors_than_one_pass_holds():
    tensors = [ms.full(5, number).eval() for number in range(40)]
    ms.assign(tensors, [tensor + 100 for tensor in tensors[1:] + tensors[:1]])
    assert [tensor[0].item() for tensor in tensors] == [*range(101, 140), 100]


@pytest.mark.parametrize(
    ("second", "values", "error"),
    [(ms.zeros(2), [1, [1, 2, 3]], ValueError), (ms.zeros(2), [1], ValueError), (np.zeros(2), [1, 1], TypeError),
     (ms.broadcast_to(0, (2,)), [1, 1], ValueError), (ms.zeros(2, "u1"), [1, 300], OverflowError),
     (ms.empty(2**58, "u1"), [1, 1], MemoryError)],
    ids=["shape", "count", "ndarray", "read-only", "range", "memory"],
)  # fmt: skip
def test_a_failed_assign_writes_nothing(second, values, error):
    first = ms.zeros(2).eval()
    with pytest.raises(error):
        ms.assign([first, second], values)
    assert first.tolist() == [0, 0]
