import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from checks import assert_same, run_python
from operands import ramp

import mshadowpy as ms

SIZE = 300_001
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
COUNT = """
    import os

    def count():
        return len(os.listdir("/proc/self/task"))
"""


def environment(**variables):
    return {name: value for name, value in os.environ.items() if not name.endswith("NUM_THREADS")} | variables


@contextmanager
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


def together(*jobs):
    with eager_switching(), ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def test_threads_that_need_one_block_all_get_it(engine):
    for _ in range(10):
        pending = ms.sqrt(ramp(SIZE, "f8")) + 1
        arrays = together(*[pending.numpy] * 6)
        assert len({array.ctypes.data for array in arrays}) == 1
        assert_same(pending, np.sqrt(np.arange(SIZE)) + 1)


def test_a_pass_never_sees_half_of_a_write(engine):
    x = ms.zeros(SIZE, "i4").eval()

    def write(x=x):
        for _ in range(50):
            x += 1

    def read():
        return [np.ptp((x + 0).numpy()) for _ in range(50)]

    _, _, *spreads = together(write, write, read, read)
    assert spreads == [[0] * 50] * 2
    assert_same(x, np.full(SIZE, 100, "i4"))


def test_a_container_can_be_resized_while_other_threads_read_it(threads):
    container = ms.TensorContainer((SIZE,), 0)

    def resize():
        for number in range(60):
            container.resize((SIZE + 999 * (number % 7),), number)

    def read():
        return [np.ptp((container * 2).numpy()) for _ in range(60)]

    assert together(resize, read, read)[1:] == [[0] * 60] * 2


def test_threads_plan_and_compile_at_once(tier):
    def job(depth):
        x = ramp(999)
        for _ in range(depth):
            x = (x ^ depth) ^ depth
        return x.sum().item()

    assert together(*(lambda depth=depth: job(depth % 3 + 1) for depth in range(9))) == [999 * 499] * 9


@linux_only
def test_workers_start_only_when_needed_and_within_the_limit():
    code = """
    import sys

    before = count()
    (ms.ones(16) + 1).eval()
    print(before, count(), "llvmlite" in sys.modules, ms.get_num_threads())
    held = (ms.ones(10**7) + 1).eval()  # freeing it would start the pool's own thread
    print(count())
    """
    limits = environment(MSHADOWPY_NUM_THREADS="3", OMP_NUM_THREADS="1")
    assert run_python(COUNT + code, limits).split() == ["1", "1", "False", "3", "3"]


@linux_only
def test_affinity_is_obeyed():
    code = """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    before = count()
    held = (ms.ones(10**7) + 1).eval()
    print(ms.get_num_threads(), count() - before)
    """
    assert run_python(COUNT + code, environment()) == "1 0"


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (-1, ValueError), (1.5, TypeError), (None, TypeError)])
def test_a_bad_number_of_threads_changes_nothing(threads, count, error):
    with pytest.raises(error):
        ms.set_num_threads(count)
    assert ms.get_num_threads() == threads


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_evaluates_and_compiles_though_the_parent_was_busy():
    code = """
        import os, signal, threading
        from mshadowpy._runtime import plans

        plans.force_tier("compiler")
        ms.set_num_threads(4)
        x, done = ms.ones(10**6).eval(), threading.Event()

        def keep_busy():
            depth = 0
            while not done.is_set():
                depth, y = depth % 40 + 1, x
                for _ in range(depth):
                    y = y + 1
                y.eval()

        thread = threading.Thread(target=keep_busy)
        thread.start()
        for _ in range(6):
            (x * 2).eval()
            if (child := os.fork()) == 0:
                signal.alarm(60)
                x -= 3
                os._exit(int((x * x).sum()) // 10**6)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        done.set()
        thread.join()
    """
    assert run_python(code, environment(MSHADOWPY_CACHE_DIR="")).split() == ["4"] * 6
