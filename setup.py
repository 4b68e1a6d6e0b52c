"""Builds the Cython modules. MSHADOWPY_CHECKED=1 adds bounds checks and debug information."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("MSHADOWPY_CHECKED") == "1"
JOBS = os.cpu_count() or 1

if sys.platform == "win32":
    FLAGS = ["/O2", "/fp:precise"]
else:
    # No contraction: a fused multiply-add would change the bits. Traps are never read, so selects may vectorise.
    FLAGS = ["-O3", "-fno-plt", "-ffp-contract=off", "-fno-trapping-math", "-fvisibility=hidden"]
    FLAGS += ["-g" if CHECKED else "-g0"]
    FLAGS += ["-Wno-array-bounds", "-Wno-unused-function"]  # which Cython's own helpers set off
    FLAGS += ["-Werror=incompatible-pointer-types", "-Werror=int-conversion"]  # as GCC 14 and later do unasked

# The modules that build and match graphs are all short, scalar code. Gathering its stores into vectors only delays the
# loads that follow, and each helper that is declared inline has constant arguments to gain from.
SCALAR_FLAGS = ["-fno-tree-slp-vectorize", "-DCYTHON_INLINE=inline __attribute__((always_inline))"]
SCALAR_FLAGS += ["-O2", "-fomit-frame-pointer", "-falign-functions=64"]  # 4% on a thousand elements
SCALAR_MODULES = ("_graph/*", "_plan/*", "_tensor/*", "_storage/*", "executor.pyx", "launch.pyx", "recipes.pyx")
# Of those, the ones that go over elements.
LOOPING_MODULES = ("bisection", "gather", "masks", "nonzero", "scans", "scatter", "tallies")

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "wraparound": CHECKED,
    "nonecheck": CHECKED,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "embedsignature": True,
    "embedsignature.format": "clinic",
}


def flags_for(source: Path) -> list[str]:
    if sys.platform == "win32" or not any(map(source.match, SCALAR_MODULES)):
        return FLAGS
    return FLAGS + SCALAR_FLAGS + ["-O3"] * (source.stem in LOOPING_MODULES)


extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION")],
        extra_compile_args=flags_for(source),
    )
    for source in sorted(Path("mshadowpy").rglob("*.pyx"))
]

if __name__ == "__main__":
    setup(
        ext_modules=cythonize(extensions, compiler_directives=DIRECTIVES, build_dir="build/cython", nthreads=JOBS),
        options={"build_ext": {"parallel": JOBS}},
    )
