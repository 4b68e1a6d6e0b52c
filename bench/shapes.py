"""Time single operations on random shapes, views and dtypes beside NumPy, to find where a schedule falls off a cliff.

The sweep has square matrices. These have two to four axes, of which one is long and the rest are mostly short. Every
pass is compiled before it is timed, and by default there is one thread, so that threads hide nothing.
"""

import argparse
import math
import random
import re
import warnings
from collections import defaultdict
from statistics import geometric_mean
from timeit import Timer
from typing import Any, NamedTuple

import numpy as np

import mshadowpy as ms
from bench import machine
from bench.report import Table
from mshadowpy._runtime import plans

FLOOR = 0.9
ROUNDS = 8
SIZES = (2e4, 3e5)
EXTENTS = (2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 33, 100)
DTYPES = ("?", "u1", "u1", "i2", "i4", "i8", "f4", "f4", "f8", "f8", "c8", "c16")
SLICES = (":", ":", "1:", ":-1", "::2", "::-1")

# x is the view, z an array of its shape, b one that is broadcast along `axes`, and k shuffles the positions on `axis`.
CALLS = (
    "x.sum(axes)", "x.max(axes)", "x.mean(axes)", "x.any(axes)", "x.argmax(axis)", "x * b", "x > b", "x + z",
    "np.where(x > b, z, 1)", "x.copy()", "x.astype('f4')", "z += x", "x *= b", "z[...] = x", "x[...] = b",
    "x.cumsum(axis)", "np.concatenate([x, z], axis)", "np.repeat(x, 2, axis)", "np.roll(x, 1, axis)",
    "np.take(x, k, axis)",
)  # fmt: skip


class Case(NamedTuple):
    call: str
    dtype: str
    shape: tuple[int, ...]
    view: str
    axes: tuple[int, ...]


def draw(chance: random.Random, calls: list[str]) -> Case:
    ndim = chance.choice((2, 2, 3, 3, 4))
    shape = chance.choices(EXTENTS, k=ndim - 1)
    shape.insert(chance.randrange(ndim), max(int(chance.choice(SIZES)) // math.prod(shape), 2))
    turned, sliced = tuple(chance.sample(range(ndim), ndim)), ", ".join(chance.choices(SLICES, k=ndim))
    view = chance.choice(("a", "a", f"a.transpose{turned}", f"a[{sliced}]"))
    axes = tuple(chance.sample(range(ndim), chance.randrange(1, ndim)))
    return Case(chance.choice(calls), chance.choice(DTYPES), tuple(shape), view, axes)


def timer(case: Case, convert: Any) -> Timer:
    rng = np.random.default_rng(0)
    whole = convert(rng.integers(0, 2 if case.dtype == "?" else 100, case.shape).astype(case.dtype))
    x, axis = eval(case.view, {"a": whole}), case.axes[0]
    kept = [1 if at in case.axes else extent for at, extent in enumerate(x.shape)]
    arrays = np.zeros(x.shape, case.dtype), np.ones(kept, case.dtype), rng.permutation(x.shape[axis])
    names = dict(zip("zbk", map(convert, arrays), strict=True), x=x, axis=axis, axes=case.axes, np=np)
    statement = f"({case.call}).eval()" if convert is ms.asarray and "= " not in case.call else case.call
    return Timer(statement, "; ".join(f"{name} = names[{name!r}]" for name in names), globals={"names": names})


def speed(case: Case) -> float:
    """Return NumPy's best time over ours."""
    pair = timer(case, np.asarray), timer(case, ms.asarray)
    theirs, ours = (min(each.repeat(ROUNDS, 1)) for each in pair)
    return theirs / ours


def report(speeds: dict[Case, float], worst: int) -> str:
    by_call = defaultdict(list)
    for case in sorted(speeds, key=speeds.__getitem__):
        by_call[case.call].append(case)
    rows = []
    for call, cases in by_call.items():
        below = sum(speeds[case] < FLOOR for case in cases)
        summary = [call, f"{geometric_mean(speeds[case] for case in cases):.2f}", f"{below} of {len(cases)}"]
        for case in cases[:worst]:
            rows.append([*summary, f"{speeds[case]:.2f}", " ".join(map(str, case[1:]))])
            summary = ["", "", ""]
    table = Table("Speed over NumPy", ["call", "mean", f"below {FLOOR}", "worst", "dtype, shape, view and axes"], rows)
    below = sum(each < FLOOR for each in speeds.values())
    return (
        f"{table.render(False)}\nGeometric mean {geometric_mean(speeds.values()):.2f}; {below} of {len(speeds)} below."
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.shapes", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a pattern in the calls to time")
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--worst", type=int, default=1, help="rows for each call")
    options = parser.parse_args(arguments)
    calls = [call for call in CALLS if re.search(options.pattern, call)]
    if not calls:
        parser.error("no call matches")
    machine.settle_allocator()
    ms.set_num_threads(options.threads)
    plans.force_tier("compiler")
    chance = random.Random(options.seed)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        speeds = {case: speed(case) for case in (draw(chance, calls) for _ in range(options.cases))}
    print(machine.describe(), report(speeds, options.worst), sep="\n\n")


if __name__ == "__main__":
    main()
