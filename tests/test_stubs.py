"""A compiled module's stub has the functions and methods that the module has."""

import ast
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_FUNCTION = re.compile(r"^def ([a-z]\w*)", re.MULTILINE)
SOURCES = [
    path
    for path in sorted((ROOT / "mshadowpy").rglob("*.pyx"))
    if path.with_suffix(".pyi").exists() or PUBLIC_FUNCTION.search(path.read_text())
]


def public(names):
    return {name for name in names if not name.startswith("_")}


def declared(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.AnnAssign):
            yield node.target.id
        elif isinstance(node, ast.Assign):
            yield node.targets[0].id


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stub_matches_its_module(source):
    module = importlib.import_module(".".join(source.relative_to(ROOT).with_suffix("").parts))
    stub = ast.parse(source.with_suffix(".pyi").read_text())
    assert set(PUBLIC_FUNCTION.findall(source.read_text())) <= public(declared(stub.body)) <= set(dir(module))
    for node in stub.body:
        if isinstance(node, ast.ClassDef) and not issubclass(kind := getattr(module, node.name), int):
            assert public(declared(node.body)) == public(vars(kind))
