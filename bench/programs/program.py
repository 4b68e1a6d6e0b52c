"""What a program is, and whether it did under `ms.fuse` what it does without."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from bench.check import fault
from bench.workload import Array, Function

Inputs = Callable[[np.random.Generator, int], tuple[Any, ...]]


@dataclass
class Run:
    result: Any
    arguments: tuple[Any, ...]
    seconds: float


@dataclass
class Program:
    name: str
    function: Function
    inputs: Inputs  # the arguments for a size
    size: int
    small_size: int  # for tests

    def run(self, function: Function, size: int) -> Run:
        """Call the program's function, or a stand-in for it, on new arguments that are the same every time."""
        arguments = self.inputs(np.random.default_rng(size), size)
        start = perf_counter()
        result = function(*arguments)
        return Run(result, arguments, perf_counter() - start)


def program(inputs: Inputs, size: int, small_size: int) -> Callable[[Function], Program]:
    """Decorator that makes a function one of the programs."""
    return lambda function: Program(function.__name__, function, inputs, size, small_size)


def differences(actual: Run, expected: Run) -> list[str]:
    """How a run's result, and what it left in its arguments, differ from those of NumPy's run."""
    return [
        *_compare("result", actual.result, expected.result),
        *_compare("arguments", actual.arguments, expected.arguments),
    ]


def _compare(place: str, actual: Any, expected: Any) -> Iterator[str]:
    if type(actual) is not type(expected):
        yield f"{place}: {type(actual).__name__}, NumPy gives {type(expected).__name__}"
    elif isinstance(expected, tuple | list):
        if len(actual) != len(expected):
            yield f"{place}: {len(actual)} items, NumPy gives {len(expected)}"
        for at, (ours, theirs) in enumerate(zip(actual, expected, strict=False)):
            yield from _compare(f"{place}[{at}]", ours, theirs)
    elif isinstance(expected, dict):
        yield from _compare(place, sorted(actual.items()), sorted(expected.items()))
    elif isinstance(expected, np.ndarray | np.generic | float):
        if wrong := fault(_as_reals(actual), [_as_reals(expected)], exact=False):
            yield f"{place}: {wrong}"
    elif hasattr(expected, "__dict__"):
        yield from _compare(place, vars(actual), vars(expected))
    elif actual != expected:
        yield f"{place}: {actual!r}, NumPy gives {expected!r}"


def _as_reals(value: Any) -> Array:
    array = np.asarray(value)
    return np.stack([array.real, array.imag]) if array.dtype.kind == "c" else array[None]
