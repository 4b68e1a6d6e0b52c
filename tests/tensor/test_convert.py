"""Conversions, and foreign memory: that which someone else can write."""

import array
import gc
import mmap

import numpy as np
import pytest
from checks import DTYPES, assert_same, awkward_values
from operands import address, ramp

import mshadowpy as ms

USES = [lambda x: x + 1, lambda x: x.sum(), lambda x: x.var(), lambda x: x.argmax(), lambda x: x.copy(), lambda x: x**3,
        lambda x: x.astype("f4"), lambda x: x[::-1].ravel(), lambda x: np.where(x > 1, x, 0), lambda x: x[1],
        lambda x: x.clip(1, 2), lambda x: np.full_like(x, x[::-1]), lambda x: x[:, None] * x[:9]]  # fmt: skip


def shared(size):
    memory = np.arange(float(size))
    return ms.asarray(memory, copy=False), memory


def exported(size):
    tensor = ramp(float(size))
    return tensor, tensor.numpy(writable=True)


def mapped(size):
    memory = np.frombuffer(mmap.mmap(-1, 8 * size))
    memory[:] = range(size)
    return ms.asarray(memory, copy=False), memory


def flagged_read_only(size):
    memory = np.arange(float(size))
    view = memory[:]
    view.flags.writeable = False
    return ms.asarray(view, copy=False), memory


@pytest.mark.parametrize("size", [3, 1000])
@pytest.mark.parametrize("make", [shared, exported, mapped, flagged_read_only])
def test_foreign_memory_is_never_left_in_a_pending_expression(make, size):
    tensor, memory = make(size)
    results = [use(tensor) for use in USES]
    memory[:] = -5
    assert tensor[0] == -5
    for result, use in zip(results, USES, strict=True):
        np.testing.assert_allclose(result, use(np.arange(float(size))))


@pytest.mark.parametrize("size", [3, 1000])
def test_nor_is_a_bare_ndarray(size):
    memory, x, target = np.ones(size), ms.zeros(size), ms.empty(size)
    total = ms.zeros(size)
    total += memory
    target[...] = memory
    results = [x + memory, memory + x, ms.abs(memory), ms.where(x, 0, memory), ms.mean(memory), total, target]
    results += [ms.broadcast_to(memory, (2, size)), ms.full(size, memory), ms.asarray(memory), ms.array(memory)]
    memory[:] = 9
    assert [result.max().item() for result in results] == [1] * len(results)


def test_a_small_foreign_operand_is_copied_and_a_large_one_runs_at_once():
    x = ms.ones((100, 100))
    assert (x + np.ones(100)).pending
    assert not (x + np.ones((100, 100))).pending


def test_a_block_is_foreign_only_while_its_writable_export_lives():
    x = ramp(1000.0)
    part = x.numpy(writable=True)[5:]
    assert not (x + 1).pending
    del part
    assert (x + 1).pending


def test_a_value_assigned_to_foreign_memory_is_not_read_back():
    target, memory = shared(100)
    value = ramp(100.0) + 1
    target[...] = value
    memory[:] = 0
    assert value[0] == 1


def test_two_imports_of_one_array_overlap():
    first, memory = shared(1000)
    first[1:] = ms.asarray(memory, copy=False)[:-1]
    assert memory.tolist() == [0, *range(999)]


def test_an_ndarray_is_updated_in_place_by_a_tensor():
    memory = same = np.ones(1000)
    memory += ramp(1000.0) * 2
    assert memory is same
    assert memory[3] == 7


@pytest.mark.parametrize("export", [ms.Tensor.numpy, np.asarray, lambda x: np.asarray(memoryview(x))])
def test_an_export_is_a_live_read_only_view_that_keeps_its_block(export):
    x = ms.TensorContainer((2, 3), 1)
    view, snapshot = export(x), np.array(x)
    x += 1
    assert (view.strides, view.flags.writeable, view.ctypes.data) == (x.strides, False, address(x))
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    del x
    gc.collect()
    ms.TensorContainer((2, 3), 9)
    assert (view.sum(), snapshot.sum(), snapshot.flags.writeable) == (12, 6, True)


def test_a_read_only_tensor_has_no_writable_export():
    tensor, _ = flagged_read_only(3)
    with pytest.raises(ValueError, match="read-only"):
        tensor.numpy(writable=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_goes_in_and_out(dtype):
    values = awkward_values(dtype)
    assert_same(ms.asarray(values), values)
    assert np.array(ms.asarray(values)).dtype == ms.asarray(values).numpy().dtype == dtype


@pytest.mark.parametrize(
    "source", [1, 2.5, True, 1j, [], [[1, 2.5]], range(3), array.array("h", [1, 2]), np.float16(3)]
)
def test_asarray_takes_what_numpys_does(source):
    assert_same(ms.asarray(source), np.asarray(source))


def test_asarray_copies_only_as_told():
    x = ramp(3.0)
    assert ms.asarray(x) is ms.asarray(x, "f8", copy=False) is x
    copies = [ms.asarray(x, copy=True), ms.array(x), ms.asarray(x, "f4")]
    x.fill(0)
    assert [copy.tolist() for copy in copies] == [[0, 1, 2]] * 3
    assert ms.asarray(np.ones((2, 3)), order="F").strides == (8, 16)
    for source, dtype in (([1], None), (x, "f4"), (np.ones(2, ">f8"), None)):
        with pytest.raises(ValueError, match="copy"):
            ms.asarray(source, dtype, copy=False)


@pytest.mark.parametrize("source", [["a"], [None], np.zeros(2, "M8[s]"), np.zeros(2, "i4,f4"), [2**70]], ids=str)
def test_only_numbers_become_tensors(source):
    with pytest.raises(TypeError, match="numbers"):
        ms.asarray(source)


def test_a_cast_to_the_other_byte_order_gives_its_bytes():
    swapped = np.dtype("i4").newbyteorder()
    assert ramp(3).astype(swapped).tobytes() == np.arange(3, dtype=swapped).tobytes()
