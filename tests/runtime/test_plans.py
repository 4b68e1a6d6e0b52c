"""The cache of plans, and the move from the executor to the compiler."""

import itertools
import os
import signal
import threading

import numpy as np
import pytest
from checks import assert_same, run_python
from operands import ramp

import mshadowpy as ms
from mshadowpy._runtime import plans, programs


@pytest.fixture
def builds(monkeypatch):
    """For each program that is built, whether it was compiled."""
    plans.force_tier(None)
    log, build = [], programs.build
    monkeypatch.setattr(programs, "build", lambda plan, fuse: log.append(fuse) or build(plan, fuse))
    return log


def test_a_plan_depends_on_no_scalar_and_no_size(tier):
    arrays = [np.arange(float(size)) for size in (100, 101, 5000)]
    tensors = [ms.asarray(array) for array in arrays]
    plans.force_tier(tier)
    for (x, array), scalar in itertools.product(zip(tensors, arrays, strict=True), (0, 1, -0.0, 2.5, np.nan)):
        assert_same(x * scalar + x, array * scalar + array)
    assert plans.plan_count() == 1


def test_a_pass_is_compiled_once_it_has_run_often(builds):
    x = ramp(100)
    for _ in range(10):
        (x * x + x).eval()
    assert builds == [False]
    for _ in range(2000):
        (x * x + x).eval()
    for thread in threading.enumerate():  # there is one if this process was held up
        if thread.name == "mshadowpy-compiler":
            thread.join()
    assert builds == [False, True]


def test_a_very_long_pass_is_compiled_before_it_runs(builds):
    x = ramp(1 << 14, "f4")
    assert (x[:, None] - x).max(1)[-1] == x.size - 1
    assert builds[0]


def test_an_interrupted_compilation_leaves_the_tensor_pending(monkeypatch, tier):
    def interrupt(plan, fuse):
        raise KeyboardInterrupt

    x = ramp(3)
    result = x * x + 1
    with monkeypatch.context() as patch:
        patch.setattr(programs, "build", interrupt)
        with pytest.raises(KeyboardInterrupt):
            x += result
    assert result.pending
    assert (x.tolist(), result.tolist()) == ([0, 1, 2], [1, 2, 5])


def test_everything_runs_without_llvmlite():
    code = """
        import math, sys

        sys.modules["llvmlite"] = None
        array = np.linspace(0.1, 2, 100_001, dtype="f4")
        x = ms.asarray(array)
        for _ in range(300):
            y = (x * x + x).eval()
        assert np.array_equal(y, array * array + array)
        assert np.array_equal(ms.exp(x) + x**5, np.exp(array) + array**5)
        assert np.allclose(ms.erf(x)[::1000], [math.erf(value) for value in array[::1000]])
        print(x[1:].reshape(100, -1).T.copy().sum(0).tobytes().hex())
    """
    x = ms.asarray(np.linspace(0.1, 2, 100_001, dtype="f4"))
    assert run_python(code) == x[1:].reshape(100, -1).T.copy().sum(0).tobytes().hex()


def test_the_debug_variable_shows_passes_and_then_ir():
    code = """
        import contextlib, sys

        with contextlib.redirect_stderr(sys.stdout):
            ms.exp(ms.ones(9) * 2).eval()
    """
    plain, detailed = (run_python(code, os.environ | {"MSHADOWPY_DEBUG": level}) for level in "12")
    assert ("multiply" in plain, "define void" in plain, "define void" in detailed) == (True, False, True)


MINOR_PASS = """
    import os, threading, time
    from mshadowpy._runtime import programs
    from mshadowpy._runtime.recipes import recipe_uses

    builders, build = [], programs.build
    programs.build = lambda plan, fuse: builders.append((fuse, threading.current_thread().name)) or build(plan, fuse)
    array = np.arange(100.0)
    x = ms.asarray(array)

    def run_among_other_work(until):
        while not until():
            time.sleep(0.0003)
            assert np.array_equal(x * x + x, array * array + array)
"""


def test_a_pass_that_is_a_small_part_of_a_program_is_compiled_in_the_background():
    code = """
    run_among_other_work(recipe_uses)
    print(builders)
    """
    assert run_python(MINOR_PASS + code) == str([(False, "MainThread"), (True, "mshadowpy-compiler")])


def test_a_pass_is_compiled_once_however_many_threads_find_it_due():
    code = """
    from concurrent.futures import ThreadPoolExecutor
    from mshadowpy._runtime import background

    submit = background.submit
    background.submit = lambda job: time.sleep(0.05) or submit(job)
    (x * x + x).eval()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_among_other_work, [recipe_uses] * 4))
    for thread in set(threading.enumerate()) - {threading.main_thread()}:
        thread.join()
    print([fuse for fuse, _ in builders])
    """
    assert run_python(MINOR_PASS + code) == "[False, True]"


def test_what_fails_in_the_background_is_done_by_the_caller():
    code = """
    logged = programs.build
    programs.build = lambda *given: logged(*given) if threading.current_thread() is threading.main_thread() else 1 / 0
    run_among_other_work(recipe_uses)
    print(builders)
    """
    assert run_python(MINOR_PASS + code) == str([(False, "MainThread"), (True, "MainThread")])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_can_fork_or_end_while_a_pass_is_being_compiled():
    code = """
    run_among_other_work(lambda: len(builders) > 1)
    if child := os.fork():
        print(os.waitpid(child, 0)[1])
    else:
        run_among_other_work(recipe_uses)
        os._exit(0)
    """
    assert run_python(MINOR_PASS + code) == "0"
    assert run_python(MINOR_PASS + "    run_among_other_work(lambda: len(builders) > 1)") == ""


def test_llvm_is_entered_only_under_the_lock_that_a_fork_waits_for_and_where_no_handler_runs():
    code = """
        import gc, threading
        from llvmlite.binding import ffi
        from mshadowpy._runtime import plans
        from mshadowpy._runtime.llvm_lock import compiling

        held, main = set(), threading.get_ident()
        is_sheltered = lambda: compiling._is_owned() and threading.get_ident() != main
        ffi.register_lock_callback(lambda: held.add(is_sheltered()), lambda: None)
        for _ in range(2):  # the second round frees the first one's code
            plans.force_tier("compiler")
            ms.exp(ms.ones(99) * 2).eval()
        gc.collect()
        print(held)
    """
    assert run_python(code, os.environ | {"MSHADOWPY_CACHE_DIR": ""}) == "{True}"


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals")
@pytest.mark.parametrize("goes_on", [False, True])
@pytest.mark.parametrize("entry", [1, 3, 9, 14])
def test_ctrl_c_while_llvm_is_at_work(entry, goes_on):
    code = f"""
        import itertools, signal, threading
        from llvmlite.binding import ffi

        (ms.sin(ms.ones(9))).eval()
        entries, main, y = itertools.count(1), threading.get_ident(), ms.exp(ms.zeros(9))
        interrupt = lambda: next(entries) == {entry} and signal.pthread_kill(main, signal.SIGINT)
        ffi.register_lock_callback(interrupt, lambda: None)
        try:
            y.eval()
        except KeyboardInterrupt:
            print(y.pending)
        if {goes_on}:
            thread = threading.Thread(target=y.eval)
            thread.start(), thread.join()
            assert y.sum() == 9
    """
    assert run_python(code, os.environ | {"MSHADOWPY_CACHE_DIR": ""}, timeout=30) == "True"
