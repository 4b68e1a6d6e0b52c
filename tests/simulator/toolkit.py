"""NVIDIA's assembler and headers, from the wheels that the `test` extra installs where there are any."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

NO_WHEEL = "needs NVIDIA's nvidia-cuda-nvcc wheel, which the test extra installs on Linux"


def _find(finder, name):
    found = getattr(pytest.importorskip("cuda.pathfinder", reason=NO_WHEEL), finder)(name)
    return found or pytest.skip(NO_WHEEL)


def headers():
    return _find("find_nvidia_header_directory", "cudart")


class Usage(NamedTuple):
    """What ptxas reports of a kernel."""

    registers: int
    local_bytes: int  # stack frames and spills
    shared_bytes: int


def assemble(ptx, architecture="sm_90"):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_bytes(ptx)
        command = [
            _find("find_nvidia_binary_utility", "ptxas"),
            "--verbose",
            "--warning-as-error",
            "-arch",
            architecture,
        ]
        done = subprocess.run([*command, "kernel.ptx"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    def total(pattern):
        return sum(map(int, re.findall(pattern, done.stderr)))

    return Usage(
        total(r"Used (\d+) registers"), total(r"(\d+) bytes (?:stack frame|spill)"), total(r"(\d+) bytes smem")
    )
