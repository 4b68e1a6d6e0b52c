import copy
import pickle

import numpy as np
import pytest
from checks import assert_same
from operands import address, bytes_in_use

import mshadowpy as ms

BAD_SHAPES = [((2, -1), ValueError), ((2**40, 2**40), ValueError), ((2**70,), ValueError), ((2**60 + 1, 1), ValueError),
              ((2**58,), MemoryError), ((2.5,), TypeError), ((1,) * 65, ValueError)]  # fmt: skip


def state(container):
    return container.shape, container.strides, container.capacity, address(container), container.tolist()


def test_defaults():
    container = ms.TensorContainer()
    assert isinstance(container, ms.Tensor)
    assert (container.shape, container.dtype, container.pad, container.capacity) == ((0,), np.float32, True, 0)
    assert container.device == "cpu"


def test_init_broadcasts_and_an_array_gives_its_dtype():
    assert_same(ms.TensorContainer((2, 3), 0.5), np.full((2, 3), 0.5, "f4"))
    assert_same(ms.TensorContainer((2, 2), [1, 2]), np.array([[1, 2], [1, 2]], "f4"))
    assert_same(ms.TensorContainer((2, 2), np.array([1, 2], "i2")), np.array([[1, 2], [1, 2]], "i2"))
    assert_same(ms.TensorContainer(2, ms.arange(2) + 1, dtype="u1"), np.array([1, 2], "u1"))
    assert_same(ms.TensorContainer((), 3), np.float32(3))


def test_memory_is_taken_at_first_use():
    before = bytes_in_use()
    container = ms.TensorContainer((1000, 1000))
    assert bytes_in_use() == before
    container.fill(0)
    assert bytes_in_use() == before + container.capacity


@pytest.mark.parametrize(("shape", "error"), BAD_SHAPES)
def test_a_bad_shape_or_a_failed_allocation_changes_nothing(shape, error):
    container = ms.TensorContainer((2, 3), [1, 2, 3])
    before = state(container)
    with pytest.raises(error):
        container.resize(shape)
    assert state(container) == before
    with pytest.raises(error):
        ms.TensorContainer(shape, 0)


@pytest.mark.parametrize("shape", [(1, 2), (9, 9)])
def test_a_bad_init_changes_nothing(shape):
    container = ms.TensorContainer((2, 3), [1, 2, 3])
    before = state(container)
    with pytest.raises(ValueError, match=r"\(4,\)"):
        container.resize(shape, [1, 2, 3, 4])
    assert state(container) == before


def test_resize_allocates_only_when_the_bytes_do_not_fit():
    container = ms.TensorContainer((3, 9), 0)
    first = address(container)
    for shape in [(4, 2), (3, 9), (36,), (3, 3, 4), (), (3, 12)]:
        container.resize(shape, 7)
        assert (address(container), container.capacity) == (first, 144)
        assert_same(container, np.full(shape, 7, "f4"))
    container.resize((3, 13))
    assert container.capacity == 192


@pytest.mark.parametrize(
    "change", [lambda c: c.resize((1, 2), 9), lambda c: c.resize((99, 9), 9), lambda c: c.release()]
)
@pytest.mark.parametrize(
    "keep", [lambda c: c[1], lambda c: c.numpy()[1], lambda c: c[1] + 0, lambda c: memoryview(c[1])]
)
def test_views_exports_and_expressions_keep_the_old_contents(change, keep):
    container = ms.TensorContainer((2, 3), [1, 2, 3])
    kept = keep(container)
    change(container)
    container.fill(5)
    assert kept.tolist() == [1, 2, 3]


def test_release_frees_and_leaves_a_usable_container():
    before = bytes_in_use()
    container = ms.TensorContainer((100, 100), 1, dtype="i2", pad=False)
    container.release()
    container.release()
    assert (container.shape, container.capacity, container.pad, bytes_in_use()) == ((0,), 0, False, before)
    container.resize((1, 2), 4)
    assert_same(container, np.full((1, 2), 4, "i2"))


def test_set_pad_acts_at_the_next_resize():
    container = ms.TensorContainer((2, 5), 1)
    container.set_pad(False)
    assert (container.pad, container.stride) == (False, 8)
    container.resize((2, 5))
    assert (container.stride, container.strides) == (5, (20, 4))


def test_appending_keeps_the_contents_and_seldom_moves_them():
    container, capacities = ms.TensorContainer((0, 3), dtype="f4"), set()
    for number in range(1000):
        container.append([number, 1, 2])
        capacities.add(container.capacity)
    assert len(capacities) <= 12
    assert container.stride == 4
    assert_same(container, np.array([[number, 1, 2] for number in range(1000)], "f4"))


def test_the_first_row_sets_what_was_not_given():
    neither, typed, shaped = ms.TensorContainer(), ms.TensorContainer(dtype="f8"), ms.TensorContainer((0, 2))
    for container in (neither, typed, shaped):
        container.append(np.array([1, 2], "i2"))
    assert_same(neither, np.array([[1, 2]], "i2"))
    assert_same(typed, np.array([[1, 2]], "f8"))
    assert_same(shaped, np.array([[1, 2]], "i2"))


def test_numbers_append_to_one_axis():
    container = ms.TensorContainer(dtype="u1")
    container.append(1)
    container.extend(range(2, 40))
    container.extend([])
    assert_same(container, np.arange(1, 40, dtype="u1"))


def test_extend_takes_arrays_iterables_and_the_container_itself():
    container = ms.TensorContainer((1, 2), 1)
    container.extend(np.full((1, 2), 2.0))
    container.extend(row * 2 for row in container[:])
    container.extend(container)
    container.append(container.sum(0))
    assert container[:, 0].tolist() == [1, 2, 2, 4, 1, 2, 2, 4, 18]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda c: c.append([1, 2, 3]), ValueError),
        (lambda c: c.append(1), ValueError),
        (lambda c: c.append([0.5, 1]), TypeError),
        (lambda c: c.append([1, 300]), OverflowError),
        (lambda c: c.append(["a", "b"]), TypeError),
        (lambda c: c.extend([[1, 2], [3]]), ValueError),
        (lambda c: c.extend(np.ones((2, 2))), TypeError),
        (lambda c: c.extend(ms.broadcast_to(np.int8(1), (2**54, 2))), MemoryError),
        (lambda c: c.reserve(-1), ValueError),
        (lambda c: c.reserve(2**54), MemoryError),
        (lambda c: c.reserve(2**70), ValueError),
    ],
)
def test_failed_growth_changes_nothing(call, error):
    container = ms.TensorContainer((1, 2), 1, dtype="i1")
    before = state(container)
    with pytest.raises(error):
        call(container)
    assert state(container) == before


@pytest.mark.parametrize("shape", [(0,), (0, 3), (2, 3)])
def test_reserve_makes_room_once(shape):
    container = ms.TensorContainer(shape, 1)
    container.reserve(100)
    assert container.shape == shape
    container.append([1, 1, 1])
    first = address(container)
    while len(container) < 100:
        container.append([1, 1, 1])
    assert (address(container), container.sum()) == (first, 300)


def test_an_expression_keeps_the_rows_that_it_was_written_with():
    container = ms.TensorContainer((1, 2), 1)
    totals = []
    for _ in range(9):
        totals.append(container.sum())
        container.append([1, 1])
    assert totals == list(range(2, 20, 2))


def test_flat_to_2d_is_a_view_of_the_rows():
    container = ms.TensorContainer((2, 3, 5), 0)
    rows = container.flat_to_2d()
    rows[4] = 1
    assert (rows.shape, rows.strides, container[1, 1].tolist()) == ((6, 5), (32, 4), [1] * 5)
    assert container[0, 0].flat_to_2d().shape == (1, 5)
    with pytest.raises(ValueError, match="without a copy"):
        container[:, :2].flat_to_2d()


@pytest.mark.parametrize("duplicate", [ms.TensorContainer.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
@pytest.mark.parametrize("pad", [True, False])
def test_a_copy_is_a_container_of_its_own(duplicate, pad):
    container = ms.TensorContainer((2, 5), 1, dtype="i4", pad=pad)
    other = duplicate(container)
    container.fill(0)
    assert (type(other), other.pad, other.strides) == (ms.TensorContainer, pad, container.strides)
    assert_same(other, np.ones((2, 5), "i4"))


def test_in_place_operators_keep_the_container_and_its_memory():
    container = same = ms.TensorContainer((2, 5), 1)
    first = address(container)
    container += container * 2
    assert container is same
    assert (address(container), container[1, 4]) == (first, 3)
    assert type(container + 1) is ms.Tensor


def test_an_unknown_device_or_dtype_is_refused():
    with pytest.raises(ValueError, match="abacus"):
        ms.TensorContainer((1,), device="abacus")
    with pytest.raises(TypeError, match="object"):
        ms.TensorContainer((1,), dtype=object)
