"""Time the gauntlet on a GPU beside CuPy, PyTorch and JAX. The exit status is 1 if mshadowpy failed on any case.

Each engine has its own process. A batch of calls is queued and then waited for, so a small case measures the host's
time for a call, and a large one the GPU's. The copy ceiling is the most bytes a second that any engine negates.
Small results are checked against NumPy's. Large inputs are drawn on the GPU; mshadowpy's results are then checked
against its own on the CPU, and the peers' against mshadowpy's.
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import ceil
from time import perf_counter
from timeit import Timer
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

import mshadowpy as ms
from bench import engines
from bench.check import as_tuple, fault
from bench.engines import Case
from bench.report import Table
from bench.results import size_label, time_label
from bench.suites import load_suite
from bench.timing import BATCH_SECONDS, BATCHES, Call
from bench.workload import Array, Draw, Namespace, Workload, f32, vectors, workload

WORKLOADS = list(load_suite("gauntlet").values())
SIZES = (10**3, 10**5, 10**7, 2**28)
LARGEST_FOR_NUMPY = 10**5
OURS = "mshadowpy"


@workload(vectors(f32), exact=True)
def ceiling(xp: Namespace, x: Array) -> Array:
    return -x


class Engine(NamedTuple):
    prepare: Callable[[Case], Call]  # the inputs are mshadowpy's tensors, on the device
    wait: Callable[[Any], Any]  # given the last result
    free_memory: Callable[[], Any]


class DeviceDraw(Draw):
    """Inputs that are drawn on a device. The host would take seconds for each."""

    def __init__(self, size: int, device: str) -> None:
        self.size, self._device, self._rng = size, device, ms.random.default_rng(size)

    def uniform(self, dtype: DTypeLike, *shape: int) -> Array:
        return (self._rng.random(shape, dtype, device=self._device) + 0.25).eval()

    def integers(self, dtype: DTypeLike, low: int, high: int, *shape: int) -> Array:
        return self._rng.integers(low, high, shape, dtype, device=self._device).eval()


class Timing(NamedTuple):
    seconds: float = 0.0
    first_seconds: float = 0.0
    moved_bytes: int = 0  # the inputs and results, once each
    failure: str = ""


def _call(function: Callable[..., Any], arrays: list[Any], template: str = "result = f({})", **names: Any) -> Call:
    bound = {f"a{number}": array for number, array in enumerate(arrays)}
    return Call(template.format(", ".join(bound)), {"f": function, **bound, **names})


def _mshadowpy(device: str) -> Engine:
    (ms.ones(8, device=device) + 1).tolist()  # starting CUDA and LLVM is no part of a first call

    def prepare(case: Case) -> Call:
        template = "result = finish(*f({}))" if case.several else "result = f({}).eval()"
        return _call(case.workload.function, [ms, *case.inputs], template, finish=ms.eval)

    return Engine(prepare, lambda _: ms.synchronize(device), ms.empty_cache)


def _cupy(device: str, fused: bool) -> Engine:
    import cupy

    cupy.cuda.Device(int(device.partition(":")[2] or 0)).use()
    (cupy.ones(8) + 1).get()

    def prepare(case: Case) -> Call:
        def function(*arrays: Array) -> Any:
            return case.workload.function(cupy, *arrays)

        arrays = [cupy.from_dlpack(x).copy() for x in case.inputs]
        return _call(cupy.fuse(function), arrays) if fused else _call(case.workload.function, [cupy, *arrays])

    return Engine(prepare, lambda _: cupy.cuda.Device().synchronize(), cupy.get_default_memory_pool().free_all_blocks)


def _torch(device: str, name: str) -> Engine:
    calls_for = engines.ENGINES[name].start()
    import torch

    def prepare(case: Case) -> Call:
        return calls_for(Case(case.workload, list(map(torch.from_dlpack, case.inputs)), case.expected))[0]

    torch.ones(8, device=device)
    return Engine(prepare, lambda _: torch.cuda.synchronize(device), torch.cuda.empty_cache)


def _jax(device: str) -> Engine:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    jax.config.update("jax_enable_x64", True)
    (jax.numpy.from_dlpack(ms.ones(8, device=device)) + 1).block_until_ready()

    def prepare(case: Case) -> Call:
        arrays = jax.block_until_ready([jax.numpy.from_dlpack(x).copy() for x in case.inputs])
        return _call(jax.jit(partial(case.workload.function, jax.numpy)), arrays)

    return Engine(prepare, jax.block_until_ready, lambda: None)


ENGINES: dict[str, Callable[[str], Engine]] = {
    OURS: _mshadowpy,
    "cupy.fuse": partial(_cupy, fused=True),
    "torch.compile": partial(_torch, name="torch.compile"),
    "jax": _jax,
    "torch": partial(_torch, name="torch"),
    "cupy": partial(_cupy, fused=False),
}


def _draw(workload: Workload, size: int, device: str, reference: str) -> Case:
    """A case on the device. Large results are expected to be mshadowpy's on the `reference` device."""
    if size <= LARGEST_FOR_NUMPY:
        case = Case.draw(workload, size)
        inputs, expected = case.inputs, case.expected
    else:
        inputs = workload.inputs(DeviceDraw(size, device))
        expected = as_tuple(ms.eval(*as_tuple(workload.function(ms, *(x.to_device(reference) for x in inputs)))))
    inputs, expected = ([ms.asarray(x, device=device) for x in arrays] for arrays in (inputs, expected))
    ms.synchronize(device)
    return Case(workload, inputs, expected)


def _time(engine: Engine, case: Case, exact: bool) -> Timing:
    call = engine.prepare(case)
    timer = Timer(f"{call.statement}; del result", globals=call.names)

    def batch(calls: int) -> tuple[float, Any]:
        start = perf_counter()
        timer.timeit(calls - 1)
        scope: dict[str, Any] = {}
        exec(last, call.names, scope)
        engine.wait(scope["result"])
        return (perf_counter() - start) / calls, scope["result"]

    last = compile(call.statement, "<call>", "exec")
    first_seconds, result = batch(1)
    if wrong := fault(result, case.expected, exact, lambda x, _: ms.from_dlpack(x)):
        return Timing(failure=wrong)
    del result
    calls = 2
    for _ in range(2):
        calls = max(ceil(BATCH_SECONDS / batch(calls)[0]), 2)
    seconds = min(batch(calls)[0] for _ in range(BATCHES))
    return Timing(seconds, first_seconds, sum(x.nbytes for x in (*case.inputs, *case.expected)))


def measure(name: str, device: str, cases: list[tuple[str, int]]) -> dict[tuple[str, int], Timing]:
    """Time one engine on each workload name and size. What it cannot do is a failure, with the reason."""
    engine, timings = ENGINES[name](device), {}
    workloads = {each.name: each for each in (*WORKLOADS, ceiling)}
    for key in cases:
        workload = workloads[key[0]]
        try:
            case = _draw(workload, key[1], device, "cpu" if name == OURS else device)
            timings[key] = _time(engine, case, workload.exact and name == OURS)
            del case
        except Exception as error:
            timings[key] = Timing(failure=f"{type(error).__name__}: {str(error).strip()[:80]!r}")
        if key[1] > LARGEST_FOR_NUMPY:
            engine.free_memory()
            ms.empty_cache()
        print(
            name, key[0], size_label(key[1]), timings[key].failure or time_label(timings[key].seconds), file=sys.stderr
        )
    return timings


def render(found: dict[str, dict[tuple[str, int], Timing]], markdown: bool = False) -> str:
    """A table of the time for a call, and of how mshadowpy stands against the fastest peer and the ceiling."""
    copies = [each for timings in found.values() for key, each in timings.items() if key[0] == ceiling.name]
    rate = max((each.moved_bytes / each.seconds for each in copies if each.seconds), default=np.nan)
    rows = [["workload", "size", *found, "over the best peer", "of the ceiling", "first call"]]
    for key, ours in found[OURS].items():
        times = [timings[key].seconds for timings in found.values()]
        best = min(filter(None, times[1:]), default=0)
        rows.append([key[0], size_label(key[1]), *(time_label(each) if each else "-" for each in times), "", "", ""])
        if ours.seconds:
            share = ours.moved_bytes / ours.seconds / rate
            rows[-1][-3:] = (
                f"{best / ours.seconds:.2f}x" if best else "-",
                f"{share:.0%}",
                time_label(ours.first_seconds),
            )
    table = Table(f"Copy ceiling: {rate / 1e9:,.0f} GB/s", rows[0], rows[1:])
    failures = [
        f"{name}, {key[0]} {size_label(key[1])}: {each.failure}"
        for name, timings in found.items()
        for key, each in timings.items()
        if each.failure
    ]
    return "\n".join([table.render(markdown), *failures])


def main() -> int:
    names, peers = [each.name for each in WORKLOADS], [name for name in ENGINES if name != OURS]
    parser = argparse.ArgumentParser(prog="python -m bench.cuda", description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
    parser.add_argument("--sizes", nargs="+", type=lambda text: int(float(text)), default=SIZES)
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    options = parser.parse_args()
    cases = [
        (ceiling.name, max(options.sizes)),
        *((name, size) for name in options.workloads for size in options.sizes),
    ]
    found = {}
    for name in (OURS, *options.peers):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                found[name] = pool.submit(measure, name, options.device, cases).result()
            except Exception as error:
                print(f"{name} cannot run on {options.device}: {error}", file=sys.stderr)
        if OURS not in found:
            return 1
    print(render(found, options.markdown))
    return int(any(each.failure for each in found[OURS].values()))


if __name__ == "__main__":
    sys.exit(main())
