"""Time the gauntlet on 1, 2, 4 and more threads, and print each speed over that of one."""

import argparse
import sys
from statistics import geometric_mean

import mshadowpy as ms
from bench import machine
from bench.__main__ import size
from bench.check import fault
from bench.engines import ENGINES, Case
from bench.report import Table
from bench.results import size_label, time_label
from bench.suites import load_suite


def times_for(case: Case, elements: int, counts: list[int]) -> list[float]:
    (call,) = ENGINES["mshadowpy"].start()(case)
    times = []
    for count in counts:
        ms.set_num_threads(count)
        times.append(min(call.batches(elements)))
    if wrong := fault(call.once()[0], case.expected, case.workload.exact):
        raise RuntimeError(f"{case.workload.name}: {wrong}")
    return times


def main() -> int:
    suite = load_suite("gauntlet")
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=suite, default=list(suite), metavar="NAME")
    parser.add_argument("--sizes", nargs="+", type=size, default=(10**5, 10**7), metavar="N")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    options = parser.parse_args()
    counts = sorted({min(1 << bit, machine.cores()) for bit in range(machine.cores().bit_length() + 1)})
    rows = []
    for elements in options.sizes:
        gains = []
        for name in options.workloads:
            alone, *others = times_for(Case.draw(suite[name], elements), elements, counts)
            gains.append([alone / seconds for seconds in others])
            rows.append([name, size_label(elements), time_label(alone), *(f"{gain:.2f}" for gain in gains[-1])])
            print(*rows[-1], file=sys.stderr)
        means = (f"{geometric_mean(column):.2f}" for column in zip(*gains, strict=True))
        rows.append(["geometric mean", size_label(elements), "", *means])
    header = ["workload", "size", "1 thread", *map(str, counts[1:])]
    print(Table(machine.describe(), header, rows).render(options.markdown))
    return 0


if __name__ == "__main__":
    sys.exit(main())
