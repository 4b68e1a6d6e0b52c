"""Measure mshadowpy's call overhead, memory use, memory bandwidth, first calls and import time beside their targets."""

import argparse
import compileall
import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from statistics import median

from bench import machine, probes
from bench.report import Table
from bench.results import size_label, time_label
from bench.suites import load_suite

LARGE = 10**7
BANDWIDTH_SIZES = (10**7, 5 * 10**7)
SCRATCH_BYTES = 8 * 2**20  # "a few MB"
RESIDENT_NOISE_BYTES = 2**20  # the interpreter's own heap moves too
PROCESSES = 3  # a first call happens once in a process, so several are started and the median counts


@dataclass
class Row:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None

    def cells(self) -> list[str]:
        return [self.what, self.measured, self.target, {True: "met", False: "MISSED", None: ""}[self.met]]


def _fresh[T](probe: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(probe, *arguments).result()


def _growth_row(what: str, growth: probes.Growth, target: str, pool_limit: int, resident_limit: int) -> Row:
    resident = growth.peak_resident_bytes
    peak = "unknown" if resident is None else f"{max(resident, 0) / 1e6:.1f} MB"
    met = growth.pool_bytes <= pool_limit and (resident or 0) <= resident_limit
    return Row(what, f"pool {growth.pool_bytes:,} B, peak RSS {peak}", target, met)


def small_call() -> Iterator[Row]:
    ours, numpy = _fresh(probes.small_call_seconds)
    yield Row("a*b+c on 16 elements", f"{ours * 1e9:.0f} ns", f"under NumPy's {numpy * 1e9:.0f} ns", ours < numpy)


def in_place() -> Iterator[Row]:
    what = f"memory of w -= lr * (g + wd * w), {size_label(LARGE)}"
    yield _growth_row(what, _fresh(probes.update_growth, LARGE), "none", 0, RESIDENT_NOISE_BYTES)


def scratch() -> Iterator[Row]:
    for name in load_suite("gauntlet"):
        what = f"memory beyond outputs: {name} {size_label(LARGE)}"
        yield _growth_row(what, _fresh(probes.scratch_growth, name, LARGE), "8 MiB", SCRATCH_BYTES, SCRATCH_BYTES)


def bandwidth() -> Iterator[Row]:
    if not find_spec("numba"):
        yield Row("copy loop: numba prange", "skipped, numba is not installed")
    for size in BANDWIDTH_SIZES:
        for name in ("scale", "triad", "sgd", "compare", "adam", "stencil", "sqdist"):
            rate, copy = _fresh(probes.bytes_per_second, name, size)
            measured = f"{rate / 1e9:.1f} GB/s, {rate / copy:.0%} of {copy / 1e9:.1f}"
            yield Row(f"bandwidth: {name} {size_label(size)}", measured, "90% of the best copy", rate >= 0.9 * copy)


def first_call() -> Iterator[Row]:
    for name in ("sgd", "horner", "adam"):
        seconds = median(_fresh(probes.first_call_seconds, name, 1000)[0] for _ in range(PROCESSES))
        yield Row(f"first call: {name} 1e3", time_label(seconds), "2 ms", seconds <= 2e-3)
    for name in ("sgd", "adam", "gelu", "haversine", "softmax"):
        seconds = median(_fresh(probes.first_call_seconds, name, 10**5)[1] for _ in range(PROCESSES))
        yield Row(f"longest wait for a compile: {name} 1e5", time_label(seconds), "30 ms", seconds <= 30e-3)


def import_time() -> Iterator[Row]:
    compileall.compile_dir(machine.ROOT / "mshadowpy", quiet=1)  # as pip does; Python may have been told not to
    # Not a probe: importing that module would load parts of the standard library on mshadowpy's behalf.
    program = "import numpy, time; t = time.perf_counter(); import mshadowpy; print(time.perf_counter() - t)"
    command = [sys.executable, "-c", program]
    seconds = median(float(subprocess.check_output(command, cwd=machine.ROOT)) for _ in range(7))
    yield Row("import mshadowpy, beyond NumPy", time_label(seconds), "30 ms", seconds <= 30e-3)


SECTIONS = {
    "small": small_call,
    "in-place": in_place,
    "scratch": scratch,
    "bandwidth": bandwidth,
    "first-call": first_call,
    "import": import_time,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.overheads", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="NAME", help="%(choices)s")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    options = parser.parse_args()
    rows, failed = [], False
    for name in options.only:
        try:
            for row in SECTIONS[name]():
                print(f"{row.what}: {row.measured}", file=sys.stderr)
                rows.append(row.cells())
        except Exception as error:
            failed = True
            print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
            rows.append([name, type(error).__name__, "", "FAILED"])
    print(Table(machine.describe(), ["what", "measured", "target", "verdict"], rows).render(options.markdown))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
