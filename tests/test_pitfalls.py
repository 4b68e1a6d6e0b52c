"""Forty kinds of fault that users of fused and compiled array libraries have reported.

Many appear only on a threaded or vectorised path, so inputs run as written and tiled to a large odd length.
"""

import gc
import io
import itertools
import os
import signal
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_same, run_python
from operands import bytes_in_use

import mshadowpy as ms
from mshadowpy._runtime import jit, plans

nan, inf = np.nan, np.inf


class Tiling:
    """Repeats inputs and expected results along their last axis."""

    def __init__(self, times):
        self.times = times

    def __call__(self, values, dtype=None):
        return ms.asarray(self.array(values, dtype))

    def array(self, values, dtype=None):
        return np.tile(np.array(values, dtype), self.times)

    def check(self, actual, values, dtype=None):
        assert_same(actual, self.array(values, dtype))


@pytest.fixture(params=[1, 50_001], ids=["as written", "tiled"])
def tile(request, engine):
    return Tiling(request.param)


def test_01_a_python_scalar_does_not_widen_float32(tile):
    x = tile([1.5, 3], "f4")
    tile.check(x * (0.5 * 3.0), [2.25, 4.5], "f4")
    tile.check(x**2, [2.25, 9], "f4")
    tile.check(x * np.float64(2), [3, 6], "f8")


@pytest.mark.parametrize("size", [3, 2**20 + 1])
def test_02_the_dtype_does_not_depend_on_the_size(engine, size):
    assert_same(ms.ones(size, "f4").eval() + np.float32(2), np.full(size, 3, "f4"))


def test_03_narrow_integers_wrap_inside_a_fused_loop(tile):
    u = tile([200, 90], "u1")
    tile.check((u + u).astype("i4"), [144, 180], "i4")
    assert_same(u.sum(), np.uint64(290 * tile.times))
    with pytest.raises(OverflowError):
        u + 300


def test_04_signed_and_unsigned_are_not_compared_as_floats(tile):
    tile.check(tile([2**53 + 1], "u8") > tile([2**53], "i8"), [True])


def test_05_bool_arithmetic(tile):
    m = tile([True, False])
    tile.check((m + m).view("u1"), [1, 0], "u1")
    assert_same(m.sum(), np.int64(tile.times))
    with pytest.raises(TypeError):
        m - m


def test_06_a_float_exponent_is_no_integer(tile):
    np.testing.assert_array_max_ulp((tile([4, 5]) ** -1.0).numpy(), tile.array([0.25, 0.2]), 0)
    with pytest.raises(ValueError, match="negative"):
        tile([4, 5]) ** -1


def test_07_division_takes_pythons_signs(tile):
    a, b = tile([-7, 7]), tile([3, -3])
    tile.check(a % b, [2, -2])
    tile.check(a // b, [-3, -3])


def test_08_a_zero_divisor_gives_zero(tile):
    for zero in (0, tile([0, 0])):
        tile.check(tile([9, -9]) // zero, [0, 0])
        tile.check(tile([9, -9]) % zero, [0, 0])


def test_09_the_smallest_integer_over_minus_one(tile):
    for divisor in (-1, tile([-1])):
        tile.check(tile([-(2**63)]) // divisor, [-(2**63)])
        tile.check(tile([-(2**63)]) % divisor, [0])


def test_10_oversized_and_unsigned_shifts(tile):
    i = tile([3, -3], "i4")
    tile.check(i << 40, [0, 0], "i4")
    tile.check(i >> 40, [0, -1], "i4")
    tile.check(tile([3], "u8") << 2, [12], "u8")


def test_11_a_nan_is_not_dropped(tile):
    x = tile([1, nan, 4])
    tile.check(ms.maximum(x, 2), [2, nan, 4])
    assert_same(x.max(), nan)
    assert_same(x.argmax(), 1)


def test_12_values_are_not_assumed_finite(tile):
    x = tile([nan, inf, 1])
    tile.check(ms.isnan(x), [True, False, False])
    tile.check(x - x, [nan, nan, 0])


def test_13_adding_zero_is_not_folded_away(tile):
    z = tile([-0.0])
    tile.check(1 / (z + 0.0), [inf])
    tile.check(1 / z, [-inf])


def test_14_no_fused_multiply_add(tile):
    x, y = tile([0.1]), tile([0.1])
    tile.check(x * x - y * y, [0.0])


def test_15_subnormals_are_not_flushed(tile):
    x = tile([1e-42], "f4")
    tile.check(x > 0, [True])
    np.testing.assert_array_max_ulp(ms.log(x).numpy(), tile.array([-96.708046], "f4"), 2)


def test_16_a_long_sum_is_accurate(engine):
    for x in (ms.full(10**6, 0.1, "f4"), ms.full(10**6, 0.1, "f4").eval()):
        np.testing.assert_array_max_ulp(x.sum().numpy(), np.float32(100000.01), 4)


def test_17_reductions_of_an_empty_array(tile):
    e = ms.ones((0, 4 * tile.times))
    assert e.sum(1).shape == (0,)
    tile.check(e.sum(0), [0.0] * 4)
    with pytest.raises(ValueError, match="zero-size"):
        e.max(0)


def test_18_a_reduction_along_an_axis_of_length_one(tile):
    r = tile([[5, 6, 7]])
    tile.check(r.sum(0), [5, 6, 7])
    assert_same(r.sum(-1), [18 * tile.times])


def test_19_an_inner_reduction_runs_once(tile):
    x = tile([1.0, 2, 6])
    assert str(ms.explain(x - x.mean())).count(f"over ({x.size},)") == ms.explain(x - x.mean()).passes <= 2
    tile.check(x - x.mean(), [-2.0, -1, 3])


def test_20_an_output_is_no_scratch_while_it_is_an_input(tile):
    x, y = tile([2.0, 4]), tile([1.0, 3])
    y[:] = x * 10 + x - y
    tile.check(y, [21.0, 41])


def test_21_an_output_overlaps_an_input_at_an_offset(tile):
    x = tile([1, 2, 3, 4])
    x[1:] += x[:-1]
    assert x[0] == 1
    x[0] = 5
    tile.check(x, [5, 3, 5, 7])


def test_22_negative_and_transposed_strides(tile):
    m, array = tile([[0, 1, 2], [3, 4, 5]]), tile.array([[0, 1, 2], [3, 4, 5]])
    assert_same(m[::-1, ::2] * 2, array[::-1, ::2] * 2)
    assert_same(m.T + 1, array.T + 1)


@pytest.mark.parametrize("copy", [None, False])
def test_23_unaligned_data(tile, copy):
    field = tile.array([(0, -1.5), (0, 2.5)], "u1,f8")["f1"]
    assert field.strides == (9,)
    tile.check(abs(ms.asarray(field, copy=copy)), [1.5, 2.5])


def test_24_foreign_byte_order(tile):
    swapped = tile.array([1, 2], np.dtype("f8").newbyteorder())
    tile.check(ms.asarray(swapped) + 1, [2.0, 3])
    tile.check(tile([1.0, 1]) + swapped, [2.0, 3])
    assert_same(ms.sum(swapped), 3.0 * tile.times)


def test_25_zero_size_broadcasting_and_0d_operands(tile):
    assert (ms.ones((3 * tile.times, 1)) + ms.ones(0)).eval().shape == (3 * tile.times, 0)
    assert_same(ms.asarray(2.0) * 3, 6.0)


def test_26_sizes_beyond_32_bits(tier):
    x = ms.broadcast_to(np.uint8(1), (2**31 + 5,))
    assert (x.size, x.sum()) == (2147483653, 2147483653)


def test_26_offsets_beyond_32_bits(tier):
    ends = ms.empty(2**31 + 5, "u1")[:: 2**31 + 4]  # pages that are never touched cost nothing
    ends[...] = [1, 2]
    assert ((ends * 2).tolist(), ends[::-1][0], ends[1:].offset) == ([2, 4], 2, 2**31 + 4)


def test_27_no_limit_on_operands_or_depth(engine):
    for size in (2, 5001):
        assert_same(sum(ms.asarray(np.full(size, number)) for number in range(1000)), np.full(size, 499500))


def test_28_an_invalid_expression_fails_on_its_own_line(tile):
    with pytest.raises(ValueError, match="broadcast"):
        tile([1.0] * 3) + tile([1.0] * 4)
    with pytest.raises(TypeError):
        tile([1.0] * 3) & tile([1.0] * 3)


def test_29_an_operand_changes_or_is_freed_before_it_is_read(tile):
    a, b = tile([1.0, 2]), tile([1.0, 2])
    changed, freed = a * 2, b * 2
    a[0] = 9
    del b
    tile([7.0, 7])
    tile.check(changed, [2.0, 4])
    tile.check(freed, [2.0, 4])


def test_30_one_expression_from_several_threads(tile):
    def work(number):
        x = tile([number, 2.0])
        return [(x * 2 + 1).eval() for _ in range(4)][-1]

    with ThreadPoolExecutor(8) as pool:
        for number, result in enumerate(pool.map(work, range(8))):
            tile.check(result, [2 * number + 1.0, 5])


def test_31_evaluating_from_a_finalizer_that_an_evaluation_runs(tile):
    x, seen = tile([1, 2]), []
    memory = tile.array([1, 1])
    weakref.finalize(memory, lambda: seen.append((x + 1).eval()))
    pending = np.apply_over_axes(lambda *_, held=[memory]: held.pop(), x, 0) + x
    del memory
    tile.check(pending, [2, 3])
    tile.check(*seen, [2, 3])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_31_evaluating_from_a_signal_handler_during_a_pass(threads):
    x, seen = ms.ones(100_001).eval(), []
    long = ms.logaddexp(x[:100, None], x).max(1)
    before = signal.signal(signal.SIGALRM, lambda *_: seen.append((x + 1).sum().item()))
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    try:
        long.eval()
        while not seen:
            (x + 1).eval()
    finally:
        signal.signal(signal.SIGALRM, before)
    assert seen == [200_002]
    assert_same(long, np.full(100, np.logaddexp(1, 1)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_32_a_child_does_not_hang_after_fork(tile):
    x = tile([1.0, 2])
    expected = (x + 1).tobytes()
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(60)
            status = int((x + 1).tobytes() != expected)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_33_no_threads_at_import_and_none_beyond_the_limit():
    code = """
        import os

        print(len(os.listdir("/proc/self/task")))
        ms.set_num_threads(2)
        ms.ones(10**7).sum().eval()
        print(len(os.listdir("/proc/self/task")))
    """
    assert run_python(code, os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}).split() == ["1", "2"]


def test_34_a_kernel_cache_that_is_raced_for_or_cut_short(tmp_path):
    code = """
        from mshadowpy._runtime import plans

        plans.force_tier("compiler")
        print((ms.ones(10**6).eval() * 2 + 1).sum())
    """

    def run(threads):
        return run_python(code, os.environ | {"MSHADOWPY_CACHE_DIR": str(tmp_path), "MSHADOWPY_NUM_THREADS": threads})

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(run, "12345678")) == {"3000000.0"}
    entries = {entry: entry.read_bytes() for entry in tmp_path.iterdir()}
    assert entries
    for entry, data in entries.items():
        entry.write_bytes(data[: len(data) // 2])
    assert run("3") == "3000000.0"
    assert {entry: entry.read_bytes() for entry in tmp_path.iterdir()} == entries


def test_35_thousands_of_expressions_take_bounded_memory(monkeypatch):
    engines, kernel_routine = [], jit.kernel_routine

    def watch(address, engine, *others):
        engines.append(weakref.ref(engine))
        return kernel_routine(address, engine, *others)

    def heat(build):
        for _ in range(1000):
            build().eval()

    monkeypatch.setattr(jit, "kernel_routine", watch)
    plans.force_tier(None)
    x = ms.asarray([1, 2, 3])
    heat(lambda: x * x - x)
    heat(lambda: x * x + x)
    before = bytes_in_use()
    for steps in itertools.product([ms.add, ms.subtract, ms.multiply, ms.maximum, ms.bitwise_xor], repeat=5):
        y = x
        for step in steps:
            y = step(y, x)
        y.eval()
        assert (x * x + x).tolist() == [2, 6, 12]
    del y
    gc.collect()
    assert [engine() is not None for engine in engines] == [False, True]
    assert plans.plan_count() <= 1024
    assert bytes_in_use() <= before


def test_36_no_cache_keeps_an_array_alive(tile):
    out, operand = np.empty(3 * tile.times), tile.array([1.0] * 3)
    references = [weakref.ref(out), weakref.ref(operand)]
    np.add(tile([1.0] * 3), operand, out=out)
    assert (out == 2).all()
    del out, operand
    assert [reference() for reference in references] == [None, None]


def test_37_a_view_outlives_a_resize(tile):
    a = ms.TensorContainer(4 * tile.times, tile([0, 1, 2, 3]))
    v = a[1:]
    a.resize(99 * tile.times, 7)
    assert_same(v, tile.array([0, 1, 2, 3])[1:])


def test_38_a_failed_resize_keeps_the_shape(tile):
    a = ms.TensorContainer(4 * tile.times, 1, dtype="i4")
    with pytest.raises(MemoryError):
        a.resize(2**58)
    tile.check(a, [1] * 4, "i4")


def test_39_a_file_holds_logical_order(tile):
    x, stream = tile([[0, 1, 2], [3, 4, 5]]).T, io.BytesIO()
    x.save_binary(stream)
    ms.save(stream, x)
    stream.seek(0)
    container = ms.TensorContainer(dtype=x.dtype)
    container.load_binary(stream, ndim=2)
    for loaded in (container, ms.load(stream)):
        tile.check(loaded.T, [[0, 1, 2], [3, 4, 5]])


def test_40_a_truncated_file_gives_both_sizes(tile):
    x, stream, container = tile(range(6), "f8"), io.BytesIO(), ms.TensorContainer(1, dtype="f8")
    x.save_binary(stream)
    with pytest.raises(ValueError, match=f"{x.nbytes}.*{x.nbytes - 3}|{x.nbytes:,}.*{x.nbytes - 3:,}"):
        container.load_binary(io.BytesIO(stream.getvalue()[:-3]))
    with pytest.raises(EOFError):
        container.load_binary(io.BytesIO())
