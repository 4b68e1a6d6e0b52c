"""Long runs and large sizes."""

import gc
import itertools
import os
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

import mshadowpy as ms
from bench import machine
from mshadowpy._runtime import plans

MIB = 1 << 20
LEVEL_BYTES = 8 * MIB  # the bounded cache of recipes fills slowly, and takes about half of this
BEYOND_32_BITS = 2**31 + 77


def resident_bytes(field: str = "VmRSS") -> int:
    gc.collect()
    return int(machine.proc_field("/proc/self/status", field).split()[0]) << 10


def _page_in_llvm() -> None:
    """Its code becomes resident with the first kernel that is not on disk, which a thread may compile at any time."""
    with mock.patch.dict(os.environ, MSHADOWPY_CACHE_DIR=""):
        plans.force_tier("compiler")
        ms.exp(ms.ones((9, 9)).eval()).sum(0).eval()
        plans.force_tier(None)


def _rise(step: Callable[[int], object], warm: int, count: int) -> int:
    """The growth of the process over `count` steps, after `warm` others have filled the caches."""
    _page_in_llvm()
    for number in range(warm):
        step(number)
    before = resident_bytes()
    for number in range(warm, warm + count):
        step(number)
    return resident_bytes() - before


def evaluations(scale: float) -> str:
    count = int(1_000_000 * scale)
    x, array = ms.asarray(np.arange(64.0).reshape(8, 8)), np.ones((8, 8))
    rows = ms.asarray([1, 0])

    @ms.fuse
    def fused(a: Any) -> Any:
        return a * 2 + 1, a.sum()

    def failing(number: int) -> None:
        try:
            x + x[:3, :3]
        except ValueError:
            return
        raise AssertionError("the shapes broadcast")

    steps: list[Callable[[int], object]] = [
        lambda number: (x * number + x).eval(),
        lambda number: (x[number % 8 :] - x.mean(axis=0)).sum().item(),
        lambda number: ms.multiply(x, 1, out=x),
        lambda number: ms.sort(x + array).numpy(),
        lambda number: fused(array),
        lambda number: ms.concatenate([x[rows], x]).eval(),
        lambda number: ms.zeros(number % 1009).eval(),
        failing,
    ]
    rise = _rise(lambda number: steps[number % len(steps)](number // len(steps)), 20_000, count)
    assert rise < LEVEL_BYTES, f"{rise:,} bytes"
    return f"{count:,} evaluations; the process grew by {rise / MIB:.1f} MiB"


def expressions(scale: float) -> str:
    """Each expression is new, and every tenth runs until it is compiled."""
    count, warm = int(10_000 * scale), 2500
    x = ms.asarray(np.arange(9))
    sequences = itertools.product([np.add, np.subtract, np.multiply, np.maximum, np.bitwise_xor], repeat=6)

    def step(number: int) -> None:
        ufuncs = next(sequences)
        results = []
        operands: list[Any] = [x.numpy(), *[x] * (1 if number % 10 else 210)]
        for operand in operands:
            y = operand
            for ufunc in ufuncs:
                y = ufunc(y, operand)
            results.append(y.tolist())
        assert results[0] == results[1] == results[-1]

    rise = _rise(step, warm, count)
    assert rise < LEVEL_BYTES, f"{rise:,} bytes"
    return f"{count:,} distinct expressions after {warm:,}; the process grew by {rise / MIB:.1f} MiB"


def chain(scale: float) -> str:
    count = int(1_000_000 * scale)
    before, ones = resident_bytes("VmHWM"), ms.ones((4, 4), "i8").eval()
    total = turned = dropped = ms.zeros((4, 4), "i8")
    for _ in range(count):
        total = total + ones
        turned = turned.T[::-1] + 1
        dropped = dropped + 1
    del dropped
    assert (total == count).all() and (turned == count).all()
    rise = resident_bytes("VmHWM") - before
    assert rise < 100 * MIB, f"{rise:,} bytes"  # LLVM takes about 60
    return f"3 chains of {count:,} operations; the peak rose by {rise / MIB:.0f} MiB"


def beyond_32_bits(scale: float) -> str:
    """Needs 7 GB."""
    size = BEYOND_32_BITS
    x = ms.ones(size, "u1").eval()
    x[-2] = 5
    y = (x * 2 + 1).eval()
    assert y[[0, -2, -1]].tolist() == [3, 11, 3] and y.sum() == 3 * size + 8
    assert (x + 1).argmax() == x.argmax() == size - 2
    assert ms.count_nonzero(y > x) == size
    y[::-1] -= x
    assert y[[1, -2, 2**31]].tolist() == [-2 % 256, 10, 2]
    assert x[ms.full(20_000, size - 2)].sum() == 100_000
    matrix = x[size % 1001 :].reshape(-1, 1001)
    assert matrix.sum(axis=0)[-2] == len(matrix) + 4 and matrix.max(axis=1)[-1] == 5
    assert ms.roll(x, 3)[1] == 5
    assert ms.arange(size).max() == size - 1
    return f"{size:,} elements: arithmetic, a reversed write, a gather, a join and 7 reductions"
