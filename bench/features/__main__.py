"""Time ms.nn, layouts, joins, gathers, casts and random numbers beside the faster of NumPy and PyTorch."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from statistics import geometric_mean

from bench import machine
from bench.features.cases import FEATURES, GROUPS, SIZES
from bench.features.measure import LIBRARIES, measure
from bench.report import Table
from bench.results import time_label

TARGET, FLOOR = 2.0, 0.9

Times = dict[str, dict[tuple[str, str], float]]  # by library, then by feature and size


def report(times: Times, markdown: bool) -> str:
    peers = {library: found for library, found in times.items() if library != "ours"}
    best = {case: min((found[case], peer) for peer, found in peers.items() if case in found) for case in times["ours"]}
    speeds = {case: best[case][0] / seconds for case, seconds in times["ours"].items()}
    names, sizes = (list(dict.fromkeys(column)) for column in zip(*speeds, strict=True))

    def cells(case: tuple[str, str]) -> list[str]:
        return [time_label(times["ours"][case]), f"{best[case][1]} {time_label(best[case][0])}", f"{speeds[case]:.2f}"]

    rows = [[name, *(cell for size in sizes for cell in cells((name, size)))] for name in names]
    means = [geometric_mean(speeds[name, size] for name in names) for size in sizes]
    rows.append(["geometric mean", *(cell for mean in means for cell in ("", "", f"{mean:.2f}"))])
    header = ["feature", *(title for size in sizes for title in (size, "faster peer", "speed"))]
    slow = [f"{name}, {size} ({speed:.2f})" for (name, size), speed in speeds.items() if speed < FLOOR]
    return (
        f"{Table(machine.describe(), header, rows).render(markdown)}\n\n"
        f"Geometric mean of all: {geometric_mean(speeds.values()):.2f}; the target is {TARGET}.\n"
        f"Below {FLOOR}: {'; '.join(slow) or 'none'}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.features", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"groups ({', '.join(GROUPS)}) or features; by default, all")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    options = parser.parse_args()
    if unknown := set(options.names) - {*GROUPS, *FEATURES}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}; the features are {', '.join(FEATURES)}")
    wanted = set(options.names or GROUPS)
    names = [
        feature.name for group, features in GROUPS.items() for feature in features if {group, feature.name} & wanted
    ]
    times: Times = {}
    for library, package in LIBRARIES.items():
        if find_spec(package) is None:
            print(f"{package} is not installed, so it is left out; `pip install -e '.[bench]'` installs it")
            continue
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            cases = [(name, size) for name in names for size in options.sizes]
            times[library] = pool.submit(measure, library, cases).result()
    print(report(times, options.markdown))


if __name__ == "__main__":
    main()
