"""Checks an installed wheel, on any platform and with no other package: both tiers, threads, @fuse and files."""

import os
import platform
import tempfile
from typing import Any

import numpy as np

import mshadowpy as ms
from mshadowpy._runtime import plans, programs


def work(x: Any, y: Any) -> tuple[Any, ...]:
    e = np.exp(x - x.max(axis=1, keepdims=True))
    y[1:] += y[:-1] * 2
    return e / e.sum(axis=1, keepdims=True), y.T + x.T, (x * 9).astype("i8") // 3, x.argmax(0), x @ y.T, np.sort(x)


def check_arithmetic(shape: tuple[int, int]) -> None:
    x, y = np.random.default_rng(0).random((2, *shape))
    expected = work(x, y.copy())
    for results in (work(ms.asarray(x), ms.TensorContainer(shape, y)), ms.fuse(work)(x, y)):
        for ours, theirs in zip(results, expected, strict=True):
            np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-12, strict=True)


def check_files(folder: str) -> None:
    x = ms.random.default_rng(0).normal(size=(5, 7), dtype=ms.float32)
    for suffix in ("npz", "params"):
        path = os.path.join(folder, f"x.{suffix}")
        for _ in range(2):  # the second replaces the first
            ms.save(path, {"x": x})
        assert ms.array_equal(ms.load(path)["x"], x)


def main() -> None:
    ms.set_num_threads(4)
    for tier in ("executor", "compiler"):
        plans.force_tier(tier)
        for shape in ((3, 5), (301, 1001)):
            check_arithmetic(shape)
    with tempfile.TemporaryDirectory() as folder:
        check_files(folder)
    compiler = programs.compiler()
    print(f"{ms.__file__}: Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"kernels for {compiler.target.cpu}" if compiler else "no compiler for this processor")


if __name__ == "__main__":
    main()
