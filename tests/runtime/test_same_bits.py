"""One program gives the same bits however it is run."""

import numpy as np
import pytest
from operands import LAYOUTS
from targets import use_avx512_kernels

import mshadowpy as ms
from mshadowpy._runtime import jit, plans, programs

CASES = [((70001,), 0, "f4"), ((9001, 3), 0, "f4"), ((9001, 3), 1, "f8"), ((301, 257), 0, "f4"), ((301, 257), 1, "f8"),
         ((5, 20001), 1, "f4"), ((7, 600, 9), 1, "f4"), ((9, 31, 67), (0, 2), "f4")]  # fmt: skip


def results(x, axis, step=lambda tensor: tensor):
    """Reductions and math, with `step` applied to each intermediate."""
    e = step(ms.exp(step(x - step(x.max(axis, keepdims=True)))))
    tensors = [e / step(e.sum(axis, keepdims=True)), step(x * x - 0.3).sum(axis), x.var(axis)]
    return [tensor.tobytes() for tensor in ms.eval(*tensors)]


@pytest.fixture(params=CASES, ids=str)
def case(request):
    """An array, an axis, and what the executor gives on one thread."""
    shape, axis, dtype = request.param
    array = np.random.default_rng(0).normal(size=shape).astype(dtype)
    threads = ms.get_num_threads()
    ms.set_num_threads(1)
    plans.force_tier("executor")
    yield array, axis, results(ms.asarray(array), axis)
    plans.force_tier(None)
    ms.set_num_threads(threads)


@pytest.mark.parametrize("name", ["executor", "compiler"])
def test_on_any_tier_and_number_of_threads(case, name):
    array, axis, expected = case
    plans.force_tier(name)
    for threads in (1, 2, 3, 16):
        ms.set_num_threads(threads)
        assert results(ms.asarray(array), axis) == expected


def test_fused_or_stored(case):
    array, axis, expected = case
    assert results(ms.asarray(array), axis, ms.eval) == expected
    assert results(ms.asarray(array * 2) / 2, axis) == expected


@pytest.mark.parametrize("layout", ["padded", "strided", "reversed", "unaligned"])
def test_in_any_layout_with_the_same_order_of_axes(case, layout):
    array, axis, expected = case
    assert results(LAYOUTS[layout](array), axis) == expected


def test_compiled_on_padded_rows(case):
    array, axis, expected = case
    plans.force_tier("compiler")
    assert results(LAYOUTS["padded"](array), axis) == expected


def test_with_narrower_vectors(case, monkeypatch):
    array, axis, expected = case
    host = programs.compiler().target
    narrow = jit.Compiler(host._replace(vector_bytes=host.vector_bytes // 2))
    monkeypatch.setattr(programs, "compiler", lambda: narrow)
    plans.force_tier("compiler")
    assert results(ms.asarray(array), axis) == expected


def test_with_the_kernels_of_avx512(case, monkeypatch):
    array, axis, expected = case
    use_avx512_kernels(monkeypatch)
    assert results(ms.asarray(array), axis) == expected


def test_on_the_first_call_and_the_thousandth():
    plans.force_tier(None)
    x = ms.asarray(np.random.default_rng(0).normal(size=(9, 67)))
    first = results(x, 1)
    assert all(results(x, 1) == first for _ in range(1000))
