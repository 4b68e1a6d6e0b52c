"""Loops and branches in IR, with the values that they carry."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mshadowpy._codegen.module import Module


class Carried(NamedTuple):
    """A value that passes from one round of a loop to the next."""

    kind: str  # its LLVM type
    name: str


# Given the names of the counter and of the carried values, returns its lines and the carried values' next names.
Body = Callable[[str, list[str]], tuple[list[str], list[str]]]


def loop(
    module: Module, first: str, limit: str, step: int | str, carried: Sequence[Carried], body: Body
) -> tuple[list[str], str, list[Carried]]:
    """Return the lines of `for counter in range(first, limit, step)`, and the counter and carried values after it."""
    tag = module.name("loop")
    counter, names = f"%{tag}.i", [f"%{tag}.c{number}" for number in range(len(carried))]
    inner, following = body(counter, names)
    variables = [
        ("i64", counter, first, f"%{tag}.next"),
        *zip([value.kind for value in carried], names, [value.name for value in carried], following, strict=True),
    ]
    phis = [
        (name, f"phi {kind} [{start}, %{tag}.pre], [{then}, %{tag}.latch]") for kind, name, start, then in variables
    ]
    lines = [
        f"br label %{tag}.pre",
        f"{tag}.pre:",
        f"%{tag}.enter = icmp slt i64 {first}, {limit}",
        f"br i1 %{tag}.enter, label %{tag}, label %{tag}.exit",
        f"{tag}:",
        *(f"{name} = {phi}" for name, phi in phis),
        *inner,
        f"br label %{tag}.latch",
        f"{tag}.latch:",
        f"%{tag}.next = add nsw i64 {counter}, {step}",
        f"%{tag}.again = icmp slt i64 %{tag}.next, {limit}",
        f"br i1 %{tag}.again, label %{tag}, label %{tag}.exit",
        f"{tag}.exit:",
        *(f"{name}.out = {phi}" for name, phi in phis),
    ]
    return (
        lines,
        f"{counter}.out",
        [Carried(value.kind, f"{name}.out") for value, name in zip(carried, names, strict=True)],
    )


def branch(module: Module, condition: str, if_true: list[str], if_false: list[str]) -> list[str]:
    """Return the lines of an if and its else."""
    tag = module.name("if")
    return [
        f"br i1 {condition}, label %{tag}.true, label %{tag}.false",
        f"{tag}.true:",
        *if_true,
        f"br label %{tag}.end",
        f"{tag}.false:",
        *if_false,
        f"br label %{tag}.end",
        f"{tag}.end:",
    ]
