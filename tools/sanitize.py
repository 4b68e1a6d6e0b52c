"""Builds a copy of the project under a sanitizer, with bounds checks, and runs tests on it. Needs Linux and GCC.

    python tools/sanitize.py address [pytest's arguments]   AddressSanitizer and UBSan
    python tools/sanitize.py thread [pytest's arguments]    ThreadSanitizer, on the modules that run without the GIL

The copy is in build/sanitize/. Kernels from the compiler and NumPy's loops are not instrumented.
"""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from Cython.Build import cythonize
from setuptools import setup  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[1]


class Sanitizer(NamedTuple):
    flags: list[str]
    library: str  # which must be loaded first, since the interpreter is not built with it
    package: str  # the modules outside it are the project's own build
    options: dict[str, str]
    tests: list[str]  # by default


SANITIZERS = {
    "address": Sanitizer(
        ["-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"],
        "libasan.so",
        "mshadowpy",
        {"ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1", "UBSAN_OPTIONS": "print_stacktrace=1"},
        [],
    ),
    "thread": Sanitizer(
        ["-fsanitize=thread"],
        "libtsan.so",
        "mshadowpy._runtime",
        {"TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0", "OPENBLAS_NUM_THREADS": "1"},
        ["tests/runtime/test_threads.py", "tests/runtime/test_same_bits.py", "-k", "not workers_start and not child"],
    ),
}


def copy_project(copy: Path) -> None:
    """Keep the files' times, so that a later run compiles only what has changed."""
    for name in ("mshadowpy", "tests", "bench", "docs", "examples", "tools"):
        shutil.copytree(ROOT / name, copy / name, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy2(ROOT / name, copy)


def build(sanitizer: Sanitizer) -> None:
    os.environ["MSHADOWPY_CHECKED"] = "1"
    project = runpy.run_path("setup.py")
    extensions = [each for each in project["extensions"] if each.name.startswith(sanitizer.package)]
    for extension in extensions:
        extension.extra_compile_args = [*extension.extra_compile_args, "-O1", "-g1", *sanitizer.flags]
        extension.extra_link_args = sanitizer.flags
        for built in Path().glob(extension.name.replace(".", "/") + ".*.so"):
            built.unlink()
    options = {"compiler_directives": project["DIRECTIVES"], "build_dir": "build/cython", "quiet": True}
    modules = cythonize(extensions, **options)  # type: ignore[no-untyped-call]
    setup(ext_modules=modules, script_args=["--quiet", "build_ext", "--inplace"])


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in SANITIZERS:
        sys.exit(__doc__)
    sanitizer, copy = SANITIZERS[sys.argv[1]], ROOT / "build" / "sanitize" / sys.argv[1]
    copy_project(copy)
    os.chdir(copy)
    build(sanitizer)
    # LLVM throws C++ exceptions, which the sanitizer can follow only if their library is there from the start.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in (sanitizer.library, "libstdc++.so")
    ]
    variables = {"LD_PRELOAD": " ".join(libraries), "PYTHONMALLOC": "malloc", "PYTHONPATH": str(copy)}
    # A report ends the process, and would be lost if pytest had captured the descriptor.
    command = [sys.executable, "-m", "pytest", "--capture=sys", *(sys.argv[2:] or sanitizer.tests)]
    return subprocess.call(command, env=os.environ | sanitizer.options | variables)


if __name__ == "__main__":
    sys.exit(main())
