"""The pools of device and pinned memory, and the cost of a pass that has run before."""

import gc
import sys

import numpy as np
import pytest

import mshadowpy as ms
from mshadowpy._runtime import plans, recipes

MB = 1 << 20


@pytest.fixture
def small_gpu(simulated, cuda):
    """A GPU with 8 MB free."""
    gc.collect()
    ms.empty_cache()
    capacity = simulated.setting("capacity")
    usual, capacity.value = capacity.value, simulated.setting("allocated").value + 8 * MB
    yield cuda
    capacity.value = usual


def filled(size_bytes, device):
    return ms.asarray(np.ones(size_bytes, "u1"), device=device)


@pytest.mark.parametrize("place", ["cuda:0", "cpu_pinned"])
def test_memory_is_counted_kept_and_given_back(cuda, place):
    gc.collect()
    ms.empty_cache()
    before = ms.memory_info(place).in_use
    x = filled(MB, place)
    assert ms.memory_info(place) == (before + MB, 0)
    del x
    assert ms.memory_info(place) == (before, MB)
    x = filled(MB - 100, place)
    assert ms.memory_info(place) == (before + x.size, 0)
    del x
    ms.empty_cache()
    assert ms.memory_info(place) == (before, 0)


def test_a_loop_neither_allocates_nor_waits_and_runs_no_python(simulated, cuda):
    w, g = ms.TensorContainer((30, 70), 1, device=cuda), ms.ones((30, 70), "f4", device=cuda).eval()
    calls = []
    for round in range(12):
        if round == 2:
            before = simulated.counts()
            sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
        w -= 0.1 * (g + 0.01 * w)
        (w * w).sum(1).eval()
    sys.setprofile(None)
    assert calls == []
    assert simulated.counts() == before | {"launches": before["launches"] + 20}


def test_memory_is_given_back_only_when_its_work_is_done(cuda):
    x = filled(3000, cuda)
    doubled = (x * 2).eval()
    del x
    ms.empty_cache()
    assert doubled.tolist() == [2] * 3000


def test_a_full_device_empties_the_pool_before_it_fails(small_gpu):
    filled(5 * MB, small_gpu)
    assert ms.memory_info(small_gpu).cached == 5 * MB
    x = filled(6 * MB, small_gpu)
    assert ms.memory_info(small_gpu).cached == 0
    with pytest.raises(MemoryError, match=r"3,145,728 bytes on cuda:0.*pool emptied.*2,097,152 are free"):
        filled(3 * MB, small_gpu)
    assert x[-1].item() == 1


def test_after_running_out_a_tensor_is_pending_and_a_container_unchanged(small_gpu):
    ballast, container = filled(7 * MB, small_gpu), ms.TensorContainer((2, 3), 5, device=small_gpu)
    result = ms.full(MB // 4, 2.0, device=small_gpu) + container[0, 0]
    for grow in (result.eval, lambda: container.resize((MB, 1)), lambda: container.reserve(MB)):
        with pytest.raises(MemoryError):
            grow()
    assert result.pending
    assert container.tolist() == [[5] * 3] * 2
    del ballast
    assert result.eval()[-1].item() == 7


@pytest.mark.parametrize("place", ["cuda:0", "cpu_pinned"])
def test_an_absurd_size_is_a_memory_error(cuda, place):
    with pytest.raises(MemoryError, match=place):
        ms.empty(2**62, "u1", device=place).fill(0)


def test_idle_memory_is_bounded(simulated, cuda):
    capacity = simulated.setting("capacity").value
    for size_bytes in range(capacity // 16, capacity // 4, capacity // 64):
        ms.empty(size_bytes, "u1", device=cuda)[0] = 1
        assert ms.memory_info(cuda).cached <= capacity // 4 + 1.1 * size_bytes
    ms.empty_cache()


def test_a_dropped_kernel_is_unloaded_after_its_last_launch(simulated, cuda):
    result = (filled(100, cuda) + 2).eval()
    assert simulated.counts()["modules"] > 0
    plans.force_tier(None)
    recipes.drop_void_recipes()
    assert simulated.counts()["modules"] == 0
    assert result.tolist() == [3] * 100
