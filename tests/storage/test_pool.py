import gc
import re
import time
from pathlib import Path

import pytest
from operands import address, bytes_in_use, ramp

import mshadowpy as ms

SUMMARY = Path("/proc/self/smaps_rollup")


@pytest.mark.parametrize("size", [1, 63, 65, 1000, (1 << 20) - 1, 1 << 20, (1 << 24) + 1])
def test_a_buffer_is_aligned_counted_and_reused(size):
    gc.collect()
    ms.empty_cache()
    before = bytes_in_use()
    tensor = ms.empty(size, "u1")
    first = address(tensor)
    assert (first % 64, bytes_in_use()) == (0, before + size)
    del tensor
    assert bytes_in_use() == before
    assert size <= ms.memory_info().cached <= 1.25 * size + 64
    assert address(ms.empty(size, "u1")) == first
    ms.empty_cache()
    assert ms.memory_info().cached == 0


def test_buffers_of_neighbouring_sizes_do_not_overlap():
    sizes = [base + step for base in (64, 512, 640, 4096, 1 << 20) for step in (-1, 0, 1)] * 2
    for _ in range(2):
        tensors = [ms.full(size, number, "u1").eval() for number, size in enumerate(sizes)]
        assert all((tensor.numpy() == number).all() for number, tensor in enumerate(tensors))
        sizes.reverse()


@pytest.mark.parametrize(("size", "count", "limit"), [(1 << 19, 200, 1 << 25), (1 << 26, 24, 1 << 30)])
def test_the_pool_is_bounded(size, count, limit):
    ms.empty_cache()
    arrays = [ms.empty(size, "u1").numpy() for _ in range(count)]
    del arrays
    assert 0 < ms.memory_info().cached <= limit
    ms.empty_cache()


def test_a_buffer_that_stays_idle_goes_back_to_the_system():
    ms.empty_cache()
    ms.empty(1 << 23, "u1").numpy()
    time.sleep(2.1)
    ms.empty(1 << 20, "u1").numpy()
    assert ms.memory_info().cached == 1 << 20


def offered_bytes():
    return int(re.search(r"LazyFree: *(\d+)", SUMMARY.read_text())[1]) << 10


@pytest.mark.skipif(not SUMMARY.exists(), reason="needs Linux")
def test_the_system_may_take_a_large_buffer_only_while_it_is_idle():
    ms.empty_cache()
    before, size = offered_bytes(), 1 << 25
    ms.full(size, 1, "u1").eval()
    reused = ms.full(size, 2, "u1").eval()
    time.sleep(0.3)
    assert offered_bytes() < before + size / 2
    del reused
    deadline = time.monotonic() + 30
    while offered_bytes() < before + size / 2:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_tensor_that_cannot_be_allocated_stays_pending():
    x = ramp(2.0)
    before = bytes_in_use()
    huge = ms.broadcast_to(x, (2**55, 2)) + 1
    with pytest.raises(MemoryError, match="bytes"):
        huge.eval()
    assert huge.pending
    assert bytes_in_use() == before
    assert (x + 1).tolist() == [1, 2]


def test_a_write_fails_whole_if_a_reader_cannot_be_allocated():
    x = ramp(2.0)
    huge = ms.broadcast_to(x, (2**55, 2)) + 1
    with pytest.raises(MemoryError):
        x += 1
    assert (x.tolist(), huge.pending) == ([0, 1], True)
