"""Compare random programs with NumPy. To see one fault again, give its seed as `--first` with `--programs 1`."""

import argparse
import faulthandler
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Literal

import numpy as np

from bench.fuzz.cases import Mismatch, Program
from mshadowpy._runtime import plans

CASES = 8  # of each program
# Compiling every pass takes ten times as long. A forced tier also lets a repeated launch be cached at once.
TIERS: list[Literal["executor", "compiler"] | None] = ["compiler", *[None] * 4]
TIERS += ["executor"] * 8
SEEDS_IN_TIER = 50


def faults(seeds: range, counts: Counter[str], trace: bool = False) -> Iterator[str]:
    """Yield a description of each program that differs from NumPy."""
    tier = None
    try:
        for seed in seeds:
            if trace:
                print(seed, file=sys.stderr, flush=True)
            if tier != (wanted := TIERS[seed // SEEDS_IN_TIER % len(TIERS)]):
                plans.force_tier(tier := wanted)
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                    Program(seed).run(CASES, counts)
            except Mismatch as fault:
                yield str(fault)
            counts["programs"] += 1
    finally:
        plans.force_tier(None)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.fuzz", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--programs", type=int, default=125_000, help=f"each has {CASES} cases")
    parser.add_argument("--trace", action="store_true", help="print each seed before it runs, to find a crash")
    options = parser.parse_args()
    faulthandler.enable()
    counts = Counter[str](faults=0)
    for fault in faults(range(options.first, options.first + options.programs), counts, options.trace):
        counts["faults"] += 1
        print(fault, end="\n\n", flush=True)
    print(", ".join(f"{count:,} {name}" for name, count in counts.items()))
    return bool(counts["faults"])


if __name__ == "__main__":
    sys.exit(main())
