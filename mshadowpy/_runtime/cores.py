"""How many threads a pass may use, unless the program says."""

import math
import os
from collections.abc import Iterator

CGROUP_ROOT = "/sys/fs/cgroup"
OWN_CGROUPS = "/proc/self/cgroup"


def _words(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read().split()
    except OSError:
        return []


def _quotas() -> Iterator[float]:
    """Yield the CPU quota, in cores, of the process's control group and of each above it."""
    for line in _words(OWN_CGROUPS):
        _, _, rest = line.partition(":")
        controllers, _, name = rest.partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        parts = name.strip("/").split("/")
        for depth in range(len(parts) + 1):
            folder = os.path.join(CGROUP_ROOT, controllers, *parts[:depth])
            numbers = [word for file in files for word in _words(os.path.join(folder, file))]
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
