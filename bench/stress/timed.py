"""Scenarios that compare times, so they need an idle machine and are no tests."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter, sleep
from typing import Any

import numpy as np

import mshadowpy as ms

MUCH_SLOWER = 1.3


def _seconds(call: Callable[[], object], calls: int) -> float:
    start = perf_counter()
    for _ in range(calls):
        call()
    return (perf_counter() - start) / calls


def _pass(x: ms.Tensor) -> ms.Tensor:
    return (ms.exp(x) * x + 1).eval()


def busy_core(scale: float) -> str:
    """While another process holds a core, the mean time on all threads must not be much more than on one."""
    cores, ratios = sorted(os.sched_getaffinity(0)), {}
    hog = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        os.sched_setaffinity(hog.pid, cores[-1:])
        for size in (10**5, 10**6, 10**7):
            x = ms.ones(size, "f4").eval()
            times: dict[int, list[float]] = {1: [], len(cores): []}
            for _ in range(6):
                for threads, found in times.items():
                    ms.set_num_threads(threads)
                    found.append(_seconds(partial(_pass, x), 10**8 // size))
            ratios[size] = sum(times[len(cores)][1:]) / sum(times[1][1:])
    finally:
        hog.kill()
        hog.wait()
    line = ", ".join(f"{ratio:.2f} at {size:.0e}" for size, ratio in ratios.items())
    assert max(ratios.values()) < MUCH_SLOWER, line
    return f"time on {len(cores)} threads over that on one: {line}"


def blas(scale: float) -> str:
    """A matrix product right after a threaded pass, beside one after a pass that woke no worker."""
    x, ratios, threads = ms.ones(10**6, "f4").eval(), {}, ms.get_num_threads()
    for side in (128, 512):
        matrix = np.ones((side, side))
        times: dict[int, list[float]] = {1: [], threads: []}
        for _ in range(10):
            for count, found in times.items():
                ms.set_num_threads(count)
                sleep(0.001)
                for _ in range(15):
                    (x * 2 + 1).eval()
                    found.append(_seconds(partial(np.matmul, matrix, matrix), 1))
        ratios[side] = statistics.median(times[threads]) / statistics.median(times[1])
    line = ", ".join(f"{ratio:.2f} at side {side}" for side, ratio in ratios.items())
    assert max(ratios.values()) < MUCH_SLOWER, line
    return f"time of a product after our workers ran, over that after they did not: {line}"


def _stencil(count: int) -> Any:
    u = ms.ones(1000)
    for _ in range(count):
        u = (ms.roll(u, 1) + ms.roll(u, -1)) / 2
    return u.eval()


def _appends(count: int) -> Any:
    log = ms.TensorContainer()
    for number in range(count):
        log.append([number, 1.0])
    return log


def _readers(count: int) -> Any:
    x = ms.ones(9).eval()
    readers = [x + number for number in range(count)]
    x += 1
    return readers


def _softmax(count: int) -> Any:
    return ms.nn.softmax(ms.ones((count, 1001), "f4").eval()).eval()


def _centred(count: int) -> Any:
    x = ms.ones(count).eval()
    return (x - x.mean()).eval()


GROWING: dict[str, tuple[Callable[[int], Any], int]] = {
    "stencil steps": (_stencil, 1000),
    "appends": (_appends, 10_000),
    "readers of one write": (_readers, 3000),
    "terms of a sum": (lambda count: sum((ms.full(9, number) for number in range(count)), ms.zeros(9)).eval(), 3000),
    "tensors in one eval": (lambda count: ms.eval(*(ms.ones(9) * number for number in range(count))), 3000),
    "pieces of a join": (lambda count: ms.concatenate([ms.ones(99) * number for number in range(count)]).eval(), 3000),
    "rows of a softmax": (_softmax, 10_000),
    "elements less their mean": (_centred, 5_000_000),
}


def linear_growth(scale: float) -> str:
    """Ten times the work must take about ten times the time and memory. Quadratic growth would give a hundred."""
    ratios = {}
    for name, (work, count) in GROWING.items():
        costs = []
        for size in (count, 10 * count):
            seconds = min(_seconds(partial(work, size), 1) for _ in range(3))
            before, result = ms.memory_info().in_use, work(size)
            costs.append((seconds, ms.memory_info().in_use - before))
            del result
        ratios[name] = [large / small for small, large in zip(*costs, strict=True)]
    line = "; ".join(f"{name} {time:.0f} and {memory:.0f}" for name, (time, memory) in ratios.items())
    assert max(map(max, ratios.values())) < 25, line
    return f"time and memory at ten times the size: {line}"
