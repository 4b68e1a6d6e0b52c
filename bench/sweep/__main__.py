"""Time every public function beside NumPy's, and list the worst ratios.

Each call is timed at each size on a sample of its dtypes, layouts and routes. The sample takes the dtypes in turn, so
that seven points cover them all, and `--seed` draws another. `ms.nn`, layouts and random numbers are in
`bench.features`, and files in `bench.files`.
"""

import argparse
import csv
import itertools
import random
import re
import warnings
from collections.abc import Iterator
from statistics import geometric_mean

import numpy as np

from bench import machine
from bench.report import Table
from bench.results import time_label
from bench.sweep.cases import COSTLY, GROUPS
from bench.sweep.measure import DTYPES, LAYOUTS, ROUTES, SIDES, Operands, Point, measure, numpy_takes, routes_of

SAMPLES = {"16": 14, "1e4": 14, "1e7": 2}
FLOORS = {"16": 0.6, "1e4": 0.9, "1e7": 0.9}

Times = dict[Point, tuple[float, float]]  # ours and NumPy's


def sample(source: str, size: str, options: argparse.Namespace) -> list[Point]:
    chance = random.Random(f"{options.seed} {source} {size}")
    routes = [route for route in routes_of(source) if route in options.routes]
    by_dtype = [
        [Point(size, dtype, layout, source, route) for layout in options.layouts for route in routes]
        for dtype in options.dtypes
        if numpy_takes(source, dtype)
    ]
    chance.shuffle(by_dtype)
    for points in by_dtype:
        chance.shuffle(points)
    in_turns = [point for turn in zip(*by_dtype, strict=True) for point in turn]
    return in_turns if options.all else in_turns[: options.samples or SAMPLES[size]]


def chosen_points(options: argparse.Namespace) -> Iterator[Point]:
    for group, sources in GROUPS.items():
        for source, size in itertools.product(sources, options.sizes):
            wanted = not options.calls or any(each == group or re.search(each, source) for each in options.calls)
            if wanted and not (source in COSTLY and size == "1e7"):
                yield from sample(source, size, options)


def run(points: list[Point]) -> Times:
    times: Times = {}
    for setting, group in itertools.groupby(sorted(points), lambda point: (point.size, point.dtype, point.layout)):
        operands = Operands(*setting)
        times |= {point: measure(point, operands) for point in group}
    return times


def report(times: Times, size: str, worst: int) -> str:
    """One row for each call, at its worst point, with a count of its points that are below the floor."""
    speeds = {point: theirs / ours for point, (ours, theirs) in times.items() if point.size == size}
    by_source: dict[str, list[Point]] = {}
    for point in sorted(speeds, key=speeds.__getitem__):
        by_source.setdefault(point.source, []).append(point)
    rows = [
        [source, first.dtype, first.layout, first.route, *map(time_label, times[first]), f"{speeds[first]:.2f}",
         f"{sum(speeds[point] < FLOORS[size] for point in (first, *others))} of {len(others) + 1}"]
        for source, (first, *others) in list(by_source.items())[:worst]
    ]  # fmt: skip
    header = ["call", "dtype", "layout", "route", "ours", "NumPy", "speed", f"below {FLOORS[size]}"]
    lines = [Table(f"{size} elements", header, rows).render(False)]
    for route in ROUTES:
        if found := [speed for point, speed in speeds.items() if point.route == route]:
            below = sum(speed < FLOORS[size] for speed in found)
            lines.append(
                f"{route}: geometric mean {geometric_mean(found):.2f}; {below} of {len(found)} below the floor"
            )
    return "\n".join(lines)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    parser.add_argument("calls", nargs="*", help=f"groups ({', '.join(GROUPS)}) or patterns in a call; by default, all")
    for name, choices in (("sizes", SIDES), ("dtypes", DTYPES), ("layouts", LAYOUTS), ("routes", ROUTES)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices))
    parser.add_argument("--samples", type=int, help=f"points for each call and size; by default {SAMPLES}")
    parser.add_argument("--all", action="store_true", help="time every point, which takes hours")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--worst", type=int, default=25, help="rows in each table")
    parser.add_argument("--csv", help="a file for every point's seconds")
    options = parser.parse_args(arguments)
    machine.settle_allocator()
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        points = list(chosen_points(options))
        if not points:
            parser.error("no call matches")
        times = run(points)
    print(machine.describe(), *(report(times, size, options.worst) for size in options.sizes), sep="\n\n")
    if options.csv:
        with open(options.csv, "w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["size", "dtype", "layout", "call", "route", "ours", "numpy"])
            writer.writerows([*vars(point).values(), *seconds] for point, seconds in times.items())


if __name__ == "__main__":
    main()
