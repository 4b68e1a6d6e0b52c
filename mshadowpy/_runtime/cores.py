"""How many threads a pass may use, unless the program says."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _quotas() -> Iterator[float]:
    """Yield the CPU quota, in cores, of the process's control group and of each above it."""
    for line in _words(OWN_CGROUPS):
        _, _, rest = line.partition(":")
        controllers, _, name = rest.partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(name.lstrip("/"))
        for folder in (CGROUP_ROOT / controllers / each for each in (group, *group.parents)):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            numbers = [word for file in files for word in _words(folder / file)]
            if len(numbers) == 2 and numbers[0].isdigit():
                yield int(numbers[0]) / int(numbers[1])


def default_threads() -> int:
    """Return what the environment asks for, or else the cores that affinity and quota allow."""
    for variable in ("MSHADOWPY_NUM_THREADS", "OMP_NUM_THREADS"):
        text = os.environ.get(variable, "").partition(",")[0].strip()  # OpenMP allows a number for each nesting level
        if text.isdecimal() and int(text) > 0:
            return int(text)
        if text and variable == "MSHADOWPY_NUM_THREADS":
            raise ValueError(f"{variable} must be a positive integer, not {text!r}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *(math.ceil(quota) for quota in _quotas())])
