"""Machines that lack something: memory, llvmlite, or a home to write to."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

import mshadowpy as ms
from bench import machine
from bench.fuzz.__main__ import faults

SIZE = 8 << 20  # of float64, so 64 MiB


def memory_cap(scale: float) -> str:
    """Under a cap, whatever needs memory raises MemoryError and changes nothing. It works once the cap is lifted."""
    import resource

    x, rows = ms.ones(SIZE).eval(), ms.TensorContainer((8, SIZE // 8), 1, dtype="f8").eval()
    (x * 2 + 1).sum().eval()  # so that LLVM and the workers are there
    (x * 2 + 1).sum().eval()
    doubled = x * 2
    attempts: list[Callable[[], Any]] = [
        doubled.eval,
        lambda: ms.eval(x + 1, x - 1),
        lambda: x.__iadd__(1),  # which must first store `doubled`
        lambda: x.__setitem__(slice(1, None), x[:-1] + 1),
        lambda: ms.assign([x, rows], [x + 1, rows + 1]),
        lambda: x.numpy(writable=True),
        lambda: rows.append(rows[0]),
        lambda: rows.resize((9, SIZE)),
        lambda: ms.sort(x),
        lambda: ms.concatenate([x, x]),
        lambda: ms.fuse(lambda a: a * 2)(np.broadcast_to(1.0, SIZE)),
    ]
    ms.empty_cache()
    before = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(machine.proc_field("/proc/self/status", "VmSize").split()[0]) << 10
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 4 * SIZE, before[1]))
    for number, attempt in enumerate(attempts):
        try:
            attempt()
        except MemoryError:
            assert doubled.pending and rows.shape == (8, SIZE // 8), number
            assert x.min() == x.max() == rows.min() == rows.max() == 1, number
        else:
            raise AssertionError(f"attempt {number} found memory")
    resource.setrlimit(resource.RLIMIT_AS, before)
    x += 1
    assert (doubled == 2).all() and (x == 2).all()
    return f"{len(attempts)} kinds of allocation refused"


def _fuzz(programs: int) -> str:
    counts = Counter[str]()
    found = list(faults(range(25, 25 + programs), counts))
    assert not found, "\n\n".join(found)
    return f"{counts['cases']:,} cases of the fuzzer"


def no_llvmlite(scale: float) -> str:
    assert "llvmlite" not in sys.modules
    sys.modules["llvmlite"] = None  # type: ignore[assignment]  # which makes its import fail
    x = ms.random.default_rng(0).normal(size=100_000)
    assert abs(ms.nn.gelu(x).mean() - 0.5 / np.sqrt(np.pi)) < 0.01
    return _fuzz(int(1000 * scale))


def no_home(scale: float) -> str:
    """The home is beneath a plain file, so that not even the superuser can write there."""
    with tempfile.NamedTemporaryFile() as file:
        for name in ("MSHADOWPY_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA"):
            os.environ.pop(name, None)
        os.environ["HOME"] = os.path.join(file.name, "home")
        counts = _fuzz(int(200 * scale))
    assert "llvmlite" in sys.modules
    return counts
