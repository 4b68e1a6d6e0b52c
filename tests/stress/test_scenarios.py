"""The untimed scenarios of bench/stress, at a small scale."""

import sys

import pytest

from bench.stress.__main__ import in_new_process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scenarios fork, and read /proc")

QUICK = [
    "threads", "forks", "exit_in_a_pass", "interrupts", "memory_cap", "no_llvmlite", "no_home", "evaluations", "chain",
]  # fmt: skip


@pytest.mark.parametrize("name", QUICK)
def test_the_scenario_holds(name):
    done = in_new_process(name, 0.05)
    assert done.returncode == 0, done.stderr
