"""Kernels touch the elements of their operands and no byte more, whatever the step and the length of a row."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from checks import assert_same, random_array
from targets import use_avx512_kernels, use_narrow_kernels

import mshadowpy as ms
from mshadowpy._runtime import plans

LENGTHS = [1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 34, 63, 64, 65, 66, 100, 127, 128, 129, 130, 257]
PAGES = 8

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


@pytest.fixture
def fenced():
    """Bytes with a page on each side that faults when it is touched."""
    memory = np.frombuffer(mmap.mmap(-1, (PAGES + 2) * mmap.PAGESIZE), np.uint8)
    for page in (0, PAGES + 1):
        address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return memory[mmap.PAGESIZE : -mmap.PAGESIZE]


def at_each_fence(elements, length, step):
    span = (length - 1) * abs(step) + 1
    return elements[:span][::step], elements[-span:][::step]


@pytest.mark.parametrize("step", [1, -1, 2, 3, 4, 5])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("kernels", ["executor", "compiler", "avx512", "narrow"])
def test_loads_and_stores_stay_inside_their_operands(kernels, monkeypatch, request, fenced, dtype, step):
    request.addfinalizer(lambda: plans.force_tier(None))
    foreign = {"avx512": use_avx512_kernels, "narrow": use_narrow_kernels}
    foreign[kernels](monkeypatch) if kernels in foreign else plans.force_tier(kernels)
    elements = fenced.view(dtype)
    elements[...] = random_array(np.random.default_rng(0), elements.shape, dtype)
    for length in LENGTHS:
        for array in at_each_fence(elements, length, step):
            tensor = ms.asarray(array, copy=False)
            assert_same(tensor + tensor, array + array)
            assert_same(tensor.astype("f4") + 1, array.astype("f4") + 1)
            assert_same(tensor.max(), array.max())

            expected = elements.copy()
            offset = array.ctypes.data - elements.ctypes.data
            np.ndarray(array.shape, dtype, expected, offset, array.strides)[...] += 1
            tensor += 1
            np.testing.assert_array_equal(elements, expected)


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_a_row_that_ends_within_a_vector_is_written_once(engine, dtype):
    for width in (*range(2, 72), 127, 128, 129, 255, 256, 257, 300):
        array = random_array(np.random.default_rng(0), (20, width + 3), dtype)
        tensor = ms.asarray(array)
        assert_same(tensor[:, 1:-2] * 2 + tensor[:, 2:-1], array[:, 1:-2] * 2 + array[:, 2:-1])
        for each in (array, tensor):
            each[:, 1:-2] *= 3
            each[::2, 1:] += each[1::2, :1]
            each[:, ::2] += 1
            held = each[1:, 1:] * 2  # which the next write stores on its way
            each[1:, 1:] -= 1
            each[1:, 1:] += held
        assert_same(tensor, array)


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_a_long_chain_on_one_operand(engine, dtype):
    def chain(x):
        total = x
        for number in range(8):
            total = total * x + number
        return total

    for length in LENGTHS:
        array = random_array(np.random.default_rng(0), 3 * length, dtype)
        tensor = ms.asarray(array)
        assert_same(chain(tensor), chain(array))
        tensor[...] = chain(tensor)
        assert_same(tensor, chain(array))


@pytest.mark.parametrize("row", [2, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_woven_points_stay_inside_their_operands(tier, fenced, dtype, row):
    elements = fenced.view(dtype)
    for count in range(12, 50):
        for points in at_each_fence(elements, count * row, 1):
            elements[...] = 1
            tensor = ms.asarray(points.reshape(count, row), copy=False)
            tensor *= ms.full((count, 1), 3, dtype).eval()
            assert points.min() == 3 and elements.sum() == elements.size + 2 * points.size


def neighbours(x):
    return x[..., :-2] + x[..., 1:-1] * x[..., 2:]


@pytest.mark.parametrize("dtype", ["f4", "i8"])
@pytest.mark.parametrize("kernels", ["compiler", "avx512"])
def test_stencils_read_no_line_beyond_their_rows(kernels, monkeypatch, request, fenced, dtype):
    request.addfinalizer(lambda: plans.force_tier(None))
    use_avx512_kernels(monkeypatch) if kernels == "avx512" else plans.force_tier(kernels)
    elements = fenced.view(dtype)
    elements[...] = np.random.default_rng(0).integers(0, 99, elements.shape)
    fused = ms.fuse(neighbours)
    for length in range(3, 270):
        for array in (*at_each_fence(elements, length, 1), elements[-3 * length :].reshape(3, -1)):
            np.testing.assert_array_equal(fused(array), neighbours(array))


def cross(x):
    return x[1:-1, 1:-1] - 2 * x[:-2, 1:-1] + 3 * x[2:, 1:-1] + x[1:-1, :-2] * x[1:-1, 2:]


def box(x):
    rows, cols = x.shape[0] - 2, x.shape[1] - 2
    return sum((3 * i + j + 1) * x[i : i + rows, j : j + cols] for i in range(3) for j in range(3))


def beside_broadcasts(x):
    return (x[:-3, 2:] < x[1:-2, 2:]) ^ (x[2:-1, 2:] * x[0, 2:] > x[3:, 2:] * x[3:, :1])


@pytest.mark.parametrize("dtype", ["u1", "f4", "i8"])
@pytest.mark.parametrize("stencil", [cross, box, beside_broadcasts])
@pytest.mark.parametrize("kernels", ["compiler", "narrow"])
def test_stencils_that_hand_loads_down_their_rows(kernels, stencil, monkeypatch, request, fenced, dtype):
    request.addfinalizer(lambda: plans.force_tier(None))
    use_narrow_kernels(monkeypatch) if kernels == "narrow" else plans.force_tier(kernels)
    elements = fenced.view(dtype)
    elements[...] = np.random.default_rng(0).integers(0, 99, elements.shape)
    fused = ms.fuse(stencil)
    for rows in (4, 18, 19, 37):
        for cols in (*range(3, 21), 33, 34, 35, 66, 67, 103):
            for array in at_each_fence(elements, rows * cols, 1):
                for matrix in (array.reshape(rows, cols), array.reshape(rows, cols)[::-1]):
                    np.testing.assert_array_equal(fused(matrix), stencil(matrix))
