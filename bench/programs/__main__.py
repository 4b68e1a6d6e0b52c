"""Time whole NumPy programs with and without `ms.fuse`. The exit status is 1 if any did not give NumPy's results."""

import argparse
import sys
from statistics import geometric_mean

import mshadowpy as ms
from bench import machine
from bench.programs import PROGRAMS
from bench.programs.program import differences
from bench.report import Table
from bench.results import time_label


def main() -> int:
    options = _parse()
    machine.settle_allocator()
    rows, speeds, failures = [], {}, []
    for name in options.names or PROGRAMS:
        program = PROGRAMS[name]
        fused = ms.fuse(program.function)
        expected = program.run(program.function, program.size)
        try:
            first = program.run(fused, program.size)
            wrong = differences(first, expected)
        except Exception as error:
            wrong = [repr(error)]
        if not wrong:
            plain_seconds = min(program.run(program.function, program.size).seconds for _ in range(options.repeat))
            runs = [program.run(fused, program.size) for _ in range(options.repeat)]
            wrong = differences(runs[-1], expected)  # by now it may run compiled kernels
        if wrong:
            failures.append(f"{name} FAILED: {'; '.join(wrong)}")
            continue
        fused_seconds = min(run.seconds for run in runs)
        speeds[name] = plain_seconds / fused_seconds
        rows.append([name, *map(time_label, (plain_seconds, fused_seconds, first.seconds)), f"{speeds[name]:.2f}"])

    print(f"{machine.describe()}.\n")
    if speeds:
        header = ["program", "NumPy", "fused", "first call", "speed"]
        print(Table("Time per call, and speed (more than 1 is a win)", header, rows).render(options.markdown))
        slowest = min(speeds, key=speeds.__getitem__)
        print(f"\nGeometric mean of {len(speeds)}: {geometric_mean(speeds.values()):.2f}.", end=" ")
        print(f"Lowest: {slowest}, {speeds[slowest]:.2f}.")
    for failure in failures:
        print(failure)
    return int(bool(failures))


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.programs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(PROGRAMS)}")
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="timed calls, of which the best counts")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in PROGRAMS]:
        parser.error(f"there is no program {', '.join(unknown)}; there are {', '.join(PROGRAMS)}")
    if options.repeat < 1:
        parser.error(f"--repeat must be at least 1, not {options.repeat}")
    return options


if __name__ == "__main__":
    sys.exit(main())
