"""The hardware that a time was measured on, and the state that a measuring process starts from."""

import os
import platform
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def proc_field(path: str, name: str) -> str:
    """The first `name: value` in a file under /proc, or nothing where there is no such file or field."""
    try:
        lines = Path(path).read_text().splitlines()
    except OSError:
        return ""
    return next((value.strip() for key, _, value in (line.partition(":") for line in lines) if key.strip() == name), "")


def describe() -> str:
    processor = proc_field("/proc/cpuinfo", "model name") or platform.processor() or platform.machine()
    flags = proc_field("/proc/cpuinfo", "flags").split() + proc_field("/proc/cpuinfo", "Features").split()
    vectors = {"avx512f": "AVX-512", "avx2": "AVX2", "sve": "SVE", "asimd": "NEON"}
    widest = next((name for flag, name in vectors.items() if flag in flags), platform.machine())
    software = f"{platform.system()}, Python {platform.python_version()}, NumPy {np.__version__}"
    return f"{processor}, {widest}, {cores()} cores; {software}"


def settle_allocator() -> None:
    """Put malloc in the state that it has in a long-running program.

    glibc maps and unmaps every large block until it has seen a larger one freed, up to 32 MB. Without this, a peer's
    time at 1e5 elements would depend on which cases ran before.
    """
    np.empty(31 * 2**20, np.uint8)
