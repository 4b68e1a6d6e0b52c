"""numexpr programs, compiled once and called without `evaluate`'s parsing and look-ups."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import numexpr
import numpy as np
from numexpr import expressions, necompiler
from numpy.typing import NDArray


class CompiledFormulas(dict[str, Callable[..., NDArray[Any]]]):
    """Maps `"x, y: formula"` to its program, which is compiled for the dtypes of its first call."""

    def __missing__(self, text: str) -> Callable[..., NDArray[Any]]:
        def first_call(*operands: NDArray[Any]) -> NDArray[Any]:
            self[text] = _compile(text, operands)
            return self[text](*operands)

        return first_call


class _SingleConstants(ast.NodeTransformer):
    """numexpr reads a literal as a double, which would make all of a float32 formula run in float64."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.parse(f"single({node.value!r})", mode="eval").body if isinstance(node.value, float) else node


def _compile(text: str, operands: tuple[NDArray[Any], ...]) -> Callable[..., NDArray[Any]]:
    names, formula = text.split(": ")
    signature = [(name, necompiler.getType(x)) for name, x in zip(names.split(", "), operands, strict=True)]
    tree = ast.parse(formula, mode="eval")
    if all(x.dtype != np.float64 for x in operands):
        tree = _SingleConstants().visit(tree)
    scope = {name: expressions.VariableNode(name, expressions.type_to_kind[kind]) for name, kind in signature}
    scope["single"] = lambda value: expressions.ConstantNode(np.float32(value))
    expressions._context.set_new_context({"optimization": "aggressive", "truediv": True})
    program = numexpr.NumExpr(eval(compile(tree, "<formula>", "eval"), dict(expressions.functions), scope), signature)
    return partial(program, ex_uses_vml=numexpr.use_vml)
