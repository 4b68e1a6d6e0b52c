"""Imports and cimports point down the list of folders, and never up."""

import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / "mshadowpy"
FOLDERS = ["_tensor", "_runtime", "_codegen", "_plan", "_graph", "_ops", "_formats", "_storage"]
IMPORT = re.compile(r"^\s*(?:from\s+([\w.]+)\s+c?import\s+(\([^)]*\)|.*)|c?import\s+([\w.]+))", re.MULTILINE)


def level(parts):
    """0 for the public API, which is whatever lies outside the folders."""
    return FOLDERS.index(parts[0]) + 1 if parts and parts[0] in FOLDERS else 0


def upward_imports(path, text):
    """`path` is relative to the package."""
    for source, names, plain in IMPORT.findall(text):
        module = source or plain
        dots = len(module) - len(module.lstrip("."))
        base = ["mshadowpy", *path.parts[:-dots]] if dots else []
        package, *parts = base + [part for part in module.split(".") if part]
        targets = [parts] if parts or plain else [[name] for name in re.findall(r"\w+", names)]
        if package == "mshadowpy" and any(level(target) < level(path.parts) for target in targets):
            yield f"{path}: {module}"


def test_imports_point_down():
    sources = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd", ".pyi")]
    assert {path.relative_to(PACKAGE).parts[0] for path in sources} >= set(FOLDERS)
    assert [found for path in sources for found in upward_imports(path.relative_to(PACKAGE), path.read_text())] == []


def test_each_spelling_of_an_upward_import_is_found():
    upward = ["from mshadowpy._tensor.write cimport assign", "    import mshadowpy", "from mshadowpy import _runtime",
              "from .._codegen import cpu", "cimport mshadowpy._runtime.launch", "from .. import creation"]  # fmt: skip
    downward = ["from mshadowpy._ops import table", "from . import codes", "from mshadowpy import _graph", "import os"]
    assert len(list(upward_imports(Path("_plan/passes.py"), "\n".join(upward + downward)))) == len(upward)


def test_each_folder_describes_itself():
    assert [name for name in FOLDERS if not (PACKAGE / name / "__init__.py").read_text().startswith('"""')] == []
