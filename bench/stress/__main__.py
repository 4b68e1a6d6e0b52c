"""Run stress scenarios, each in a process of its own. They need Linux."""

import argparse
import faulthandler
import subprocess
import sys

from bench import machine
from bench.stress import concurrency, growth, scarcity, timed

LIMIT_SECONDS = 600  # so that a scenario that hangs fails
SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        concurrency.threads, concurrency.forks, concurrency.exit_in_a_pass, concurrency.interrupts,
        scarcity.memory_cap, scarcity.no_llvmlite, scarcity.no_home,
        growth.evaluations, growth.expressions, growth.chain, growth.beyond_32_bits,
        timed.busy_core, timed.blas, timed.linear_growth,
    )
}  # fmt: skip


def in_new_process(name: str, scale: float) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "bench.stress", name, "--scale", str(scale), "--here"]
    return subprocess.run(command, cwd=machine.ROOT, capture_output=True, text=True, timeout=LIMIT_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.stress", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(SCENARIOS)}; by default, all")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor for the counts of steps")
    parser.add_argument("--here", action="store_true", help="run one scenario in this process, as for a debugger")
    options = parser.parse_args()
    if unknown := set(options.names) - set(SCENARIOS):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if options.here:
        faulthandler.enable()
        print(SCENARIOS[options.names[0]](options.scale))
        return 0
    failed = False
    for name in options.names or SCENARIOS:
        done = in_new_process(name, options.scale)
        failed |= bool(done.returncode)
        outcome = f"FAILED with status {done.returncode}\n{done.stderr}" if done.returncode else done.stdout
        print(f"{name}: {outcome}", end="", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
