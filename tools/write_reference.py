"""Write docs/reference.md from the docstrings. A test checks that the page is current.

    python tools/write_reference.py
"""

import ast
import importlib
import inspect
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import mshadowpy as ms

ROOT = Path(__file__).resolve().parents[1]
OUTPUT = ROOT / "docs" / "reference.md"
WIDTH = 120
HEAD = """# Reference

Every public name, with `import mshadowpy as ms`. `python tools/write_reference.py` writes this page from the
docstrings. [What fuses](what-fuses.md) says which functions are lazy, and [the differences](differences.md) where they
depart from NumPy's."""
# By the module whose `__all__` has the name.
TOPICS = {
    "creation": "Creation",
    "dtypes": "Dtypes",
    "elementwise": "Element-wise functions",
    "formulas": "Formulas",
    "reductions": "Reductions",
    "missing": "Statistics that pass over NaN",
    "weighting": "Weighted sums",
    "differences": "Differences and running sums",
    "manipulation": "Views",
    "gathering": "Gathers and ranges",
    "joining": "Joins",
    "products": "Products",
    "sorting": "Sorting and sets",
    "layouts": "Layouts",
}
OTHERS = "Tensors, evaluation, devices and files"
SUBMODULES = ("nn", "random", "linalg", "fft")


def fill(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), WIDTH, break_long_words=False, break_on_hyphens=False)


def listing(lead: str, names: Iterable[str]) -> Iterator[str]:
    if quoted := [f"`{name}`" for name in names]:
        yield fill(f"{lead}: {', '.join(quoted)}.")


def signature_in_stub(cls: type) -> str:
    """A compiled class does not know its own."""
    stub = ast.parse((ROOT / f"{cls.__module__.replace('.', '/')}.pyi").read_text("utf-8"))
    (definition,) = (node for node in stub.body if isinstance(node, ast.ClassDef) and node.name == cls.__name__)
    for method in definition.body:
        if isinstance(method, ast.FunctionDef) and method.name in ("__init__", "__new__"):
            for argument in (*method.args.args, *method.args.kwonlyargs):
                argument.annotation = None
            return f"({ast.unparse(method.args).partition(', ')[2]})"
    return ""


def signature(thing: Any) -> str:
    """Without annotations, which are mostly `Any`, and without `self`."""
    if not callable(thing):
        return ""
    if isinstance(thing, type) and not inspect.isfunction(vars(thing).get("__init__")):
        return signature_in_stub(thing)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("<class 'numpy.", "").replace("<class '", "").replace("'>", "")


def entry(name: str, thing: Any) -> str:
    paragraphs = inspect.cleandoc(thing.__doc__).split("\n\n")
    return "\n\n".join([f"**`{name}{signature(thing)}`**", *map(fill, paragraphs)])


def is_numpys(thing: Any) -> bool:
    """Its docstring would change with NumPy's version."""
    origin = inspect.unwrap(thing) if callable(thing) else thing
    owner = getattr(origin, "__objclass__", origin)
    return not callable(thing) or getattr(owner, "__module__", "").startswith("numpy")


def class_section(prefix: str, cls: type) -> Iterator[str]:
    yield f"### `{prefix}.{cls.__name__}{signature(cls)}`"
    yield from map(fill, inspect.cleandoc(cls.__doc__ or "").split("\n\n"))
    members = {name: member for name, member in sorted(vars(cls).items()) if not name.startswith("_")}
    own = {name for name, each in members.items() if each.__doc__ and not (callable(each) and is_numpys(each))}
    yield from listing("As on an ndarray", (name for name in members if name not in own and hasattr(np.ndarray, name)))
    yield from (entry(name, member) for name, member in members.items() if name in own)


def section(title: str, module: ModuleType, names: list[str]) -> Iterator[str]:
    prefix = module.__name__.replace("mshadowpy", "ms")
    things = {name: getattr(module, name) for name in sorted(names)}
    borrowed = [name for name, thing in things.items() if is_numpys(thing)]
    elementwise = [name for name, thing in things.items() if type(thing) is type(ms.add)]
    yield f"## {title}"
    yield from listing("As in NumPy", borrowed)
    yield from listing("Lazy, with the arguments of a ufunc", elementwise)
    own = {name: thing for name, thing in things.items() if name not in borrowed + elementwise}
    yield from (entry(f"{prefix}.{name}", thing) for name, thing in own.items() if not isinstance(thing, type))
    for thing in own.values():
        if isinstance(thing, type):
            yield from class_section(prefix, thing)


def page() -> str:
    topics = {title: importlib.import_module(f"mshadowpy.{name}").__all__ for name, title in TOPICS.items()}
    others = [name for name in ms.__all__ if not any(name in names for names in topics.values())]
    blocks = [HEAD]
    for title, names in ({OTHERS: others} | topics).items():
        blocks += section(title, ms, names)
    for name in SUBMODULES:
        blocks += section(f"`ms.{name}`", getattr(ms, name), getattr(ms, name).__all__)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(page(), "utf-8")
