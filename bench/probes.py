"""The measurements behind `bench.overheads`. Each is run in a new process, and imports only what it measures."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np

from bench import machine
from bench.check import fault
from bench.engines import ENGINES, Case
from bench.suites import load_suite
from bench.timing import BATCHES, REST_SECONDS, Call
from bench.workload import Array, Draw, Namespace, Workload, f32, f64, vectors, workload


def _our_call(chosen: Workload, size: int) -> tuple[Call, Case]:
    case = Case.draw(chosen, size)
    (call,) = ENGINES["mshadowpy"].start()(case)
    return call, case


def _checked_seconds(call: Call, expected: list[Array], size: int) -> float:
    seconds = min(call.batches(size))
    if wrong := fault(call.once()[0], expected, True):
        raise RuntimeError(f"wrong result: {wrong}")
    return seconds


def small_call_seconds() -> tuple[float, float]:
    """`a*b+c` on 16 elements, built and evaluated: mshadowpy's time and NumPy's."""
    import mshadowpy as ms

    arrays = dict(zip("abc", vectors(f64, 3)(Draw(16)), strict=True))
    ours = Call("result = (a*b + c).eval()", {name: ms.asarray(x) for name, x in arrays.items()})
    theirs = Call("result = a*b + c", arrays)
    expected = [theirs.once()[0]]
    # In turns, so that a noisy moment does not fall on one side only.
    rounds = [[_checked_seconds(call, expected, 16) for call in (ours, theirs)] for _ in range(3)]
    return min(seconds for seconds, _ in rounds), min(seconds for _, seconds in rounds)


@dataclass
class Growth:
    pool_bytes: int  # in use and cached
    peak_resident_bytes: int | None  # None where the system cannot restart the count of the peak


def _growth(action: Callable[[], Any]) -> Growth:
    """The memory that `action` takes, with its result still held, starting from an empty cache."""
    import mshadowpy as ms

    def pool_bytes() -> int:
        info = ms.memory_info()
        return info.in_use + info.cached

    def resident_bytes(field: str) -> int:
        return int(machine.proc_field("/proc/self/status", field).split()[0]) * 1024

    ms.empty_cache()
    try:
        Path("/proc/self/clear_refs").write_text("5")  # Linux restarts this process's peak from its present size
        resident = resident_bytes("VmRSS")
    except OSError:
        resident = None
    pool = pool_bytes()
    _held = action()
    return Growth(pool_bytes() - pool, None if resident is None else resident_bytes("VmHWM") - resident)


def update_growth(size: int) -> Growth:
    """Ten steps of `w -= lr * (g + wd * w)`, once they are compiled."""
    import mshadowpy as ms

    weights, gradient = vectors(f32, 2)(Draw(size))
    container, g = ms.TensorContainer(weights.shape, weights), ms.asarray(gradient)

    def descend(w: Array, g: Array, lr: float = 0.1, wd: float = 0.01) -> None:
        for _ in range(10):
            w -= lr * (g + wd * w)

    descend(container, g)
    growth = _growth(lambda: descend(container, g))
    descend(weights, gradient)
    descend(weights, gradient)
    if wrong := fault(container, [weights], exact=True):
        raise RuntimeError(f"wrong result: {wrong}")
    return growth


def scratch_growth(name: str, size: int) -> Growth:
    """A gauntlet workload's memory beyond its outputs, once it is compiled."""
    call, case = _our_call(load_suite("gauntlet")[name], size)
    for _ in range(3):
        call.once()
    growth = _growth(call.once)
    output_bytes = sum(x.nbytes for x in case.expected)
    resident = growth.peak_resident_bytes
    return Growth(growth.pool_bytes - output_bytes, None if resident is None else resident - output_bytes)


@workload(vectors(f32), exact=True)
def scale(xp: Namespace, x: Array) -> Array:
    return 3 * x


@workload(vectors(f64, 2), exact=True)
def triad(xp: Namespace, a: Array, b: Array) -> Array:
    return a + 3 * b


def _numba_copy() -> Callable[[Array, Array], None]:
    import numba

    @numba.njit(parallel=True)
    def copy(target: Array, source: Array) -> None:
        for i in numba.prange(source.size):
            target[i] = source[i]

    return copy


def _numpy_copy(pool: Executor, target: Array, source: Array) -> None:
    """`np.copyto` releases the GIL, and reaches libc's streaming stores."""
    threads = machine.cores()
    parts = [slice(source.size * i // threads, source.size * (i + 1) // threads) for i in range(threads)]
    others = [pool.submit(np.copyto, target[part], source[part]) for part in parts[1:]]
    np.copyto(target[parts[0]], source[parts[0]])
    for other in others:
        other.result()


def bytes_per_second(name: str, size: int) -> tuple[float, float]:
    """A memory-bound workload's, and the best copy loop's. Each input is read once, and each output written once.

    The copies move as many bytes, so that a cache holds as much of them; and take turns with it, since the bandwidth of
    a shared machine changes from one second to the next.
    """
    chosen = {**load_suite("gauntlet"), "scale": scale, "triad": triad}[name]
    ours, case = _our_call(chosen, size)
    moved_bytes = sum(x.nbytes for x in case.inputs + case.expected)
    source = Draw(size).uniform(f32, moved_bytes // 8)
    arrays = {"source": source, "target": np.empty_like(source)}
    with ThreadPoolExecutor(machine.cores()) as pool:
        loops = [partial(_numpy_copy, pool), *([_numba_copy()] if find_spec("numba") else [])]
        copies = [Call("copy(target, source); result = target", {"copy": loop, **arrays}) for loop in loops]
        batches = [call.warmed_up(size) for call in (ours, *copies)]
        seconds = np.empty((2 * BATCHES, len(batches)))
        for turn, which in np.ndindex(seconds.shape):
            sleep(REST_SECONDS)
            seconds[turn, which] = batches[which]()
    if wrong := fault(ours.once()[0], case.expected, chosen.exact) or fault(arrays["target"], [source], True):
        raise RuntimeError(f"wrong result: {wrong}")
    return moved_bytes / seconds[:, 0].min(), moved_bytes / seconds[:, 1:].min()


def first_call_seconds(name: str, size: int) -> tuple[float, float]:
    """The first evaluation in a process, and the most that any of the early calls took beyond a warm one.

    The second catches the compile wherever the engine puts it: in the first call, or after some number of them.
    """
    import llvmlite.binding  # noqa: F401  # the target leaves out its import

    call, _ = _our_call(load_suite("gauntlet")[name], size)
    seconds, deadline = [], perf_counter() + 0.3
    while len(seconds) < 20 or perf_counter() < deadline:
        seconds.append(call.once()[1])
    return seconds[0], max(seconds) - min(seconds)
