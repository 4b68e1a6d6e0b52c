import gc
import os
from importlib.util import find_spec

import numpy as np
import pytest
from checks import BFLOAT16, REALS, assert_same, run_python
from operands import address

import mshadowpy as ms


class Other:
    """An array of some other library, from before DLPack had versions."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


@pytest.mark.parametrize("dtype", [*REALS, BFLOAT16, np.dtype("c8")], ids=str)
def test_a_round_trip_shares_memory_and_keeps_strides(dtype):
    t = ms.TensorContainer((3, 5), np.arange(15).reshape(3, 5).astype(dtype)).T
    back = ms.from_dlpack(Other(t))
    assert (address(back), back.strides) == (address(t), t.strides)
    assert_same(back, t)


def test_a_consumers_write_reaches_no_expression_that_was_written_before_it():
    t = ms.asarray(np.ones(1000))
    before = t + 1
    shared = np.from_dlpack(t)
    during = t + 2
    shared[:] = 5
    assert (before[0], during[0], t[0]) == (2, 3, 5)
    del shared
    assert (t + 1).pending


def test_a_capsule_that_nobody_takes_releases_the_tensor():
    t = ms.asarray(np.ones(1000))
    capsule = t.__dlpack__()
    assert not (t + 1).pending
    del capsule
    assert (t + 1).pending


def test_a_producers_write_reaches_no_expression_that_was_written_before_it():
    array = np.ones(1000)
    t, copied = ms.from_dlpack(array), ms.from_dlpack(array, copy=True)
    doubled = t * 2
    array[:] = 5
    assert (t[0], copied[0], doubled[0]) == (5, 1, 2)


def test_an_export_outlives_its_tensor():
    container = ms.TensorContainer((1000,), 3.0)
    array = np.from_dlpack(container)
    container.release()
    gc.collect()
    ms.full(1000, 9, ms.float32).eval()
    assert (array == 3).all()


def test_a_read_only_tensor_is_shared_only_with_a_consumer_that_can_be_told():
    t = ms.broadcast_to(ms.asarray([1.0, 2.0]), (3, 2))
    shared = np.from_dlpack(t)
    assert (shared.ctypes.data, shared.flags.writeable) == (address(t), False)
    assert np.from_dlpack(Other(t)).ctypes.data != address(t)
    with pytest.raises(BufferError):
        t.__dlpack__(copy=False)


def test_a_copy_or_a_scalar_is_not_shared():
    t = ms.asarray([1.0, 2.0])
    total = t.sum()
    np.from_dlpack(t, copy=True)[...] = 0
    np.from_dlpack(total)[...] = 0
    assert (t[0], total) == (1, 3)


def test_a_tensor_is_imported_as_a_view_that_still_fuses():
    t = ms.asarray(np.ones(1000))
    view = ms.from_dlpack(t)
    assert (view * 2).pending
    view[0] = 7
    assert t[0] == 7


@pytest.mark.parametrize("name", ["float32", "int64", "bfloat16"])
def test_pytorch_shares_memory_both_ways(name):
    torch = pytest.importorskip("torch")
    t = ms.TensorContainer((3, 5), 1, dtype=getattr(ms, name))
    before = t + t
    theirs = torch.from_dlpack(t)
    assert (theirs.data_ptr(), theirs.dtype) == (address(t), getattr(torch, name))
    theirs.mul_(4)
    assert (t[2, 4], before[2, 4]) == (4, 2)

    theirs = torch.arange(6).reshape(2, 3).to(getattr(torch, name)).T
    ours = ms.from_dlpack(theirs)
    assert address(ours) == theirs.data_ptr()
    assert_same(ours, np.arange(6).reshape(2, 3).astype(getattr(ms, name)).T)


def test_jax_shares_memory_both_ways():
    if find_spec("jax") is None:
        pytest.skip("JAX is not installed")
    # In another process, because JAX makes every later fork in its own warn.
    code = """
        import jax.numpy as jnp
        for dtype in (ms.float32, ms.bfloat16):
            t = ms.asarray(np.arange(64).astype(dtype)) * 2
            theirs = jnp.from_dlpack(t)
            squares = jnp.square(theirs).block_until_ready()
            ours = ms.from_dlpack(squares)
            assert theirs.unsafe_buffer_pointer() == t.numpy().ctypes.data
            assert squares.unsafe_buffer_pointer() == ours.numpy().ctypes.data
            print(ours.dtype, ms.array_equal(ours, t * t))
    """
    assert run_python(code, os.environ | {"JAX_PLATFORMS": "cpu"}).split() == ["float32", "True", "bfloat16", "True"]
