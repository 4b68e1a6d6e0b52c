"""Times and checks one library's spellings. It is run in a process of its own, away from the others' threads."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from bench import machine
from bench.check import fault
from bench.features import peers
from bench.features.cases import FEATURES, Feature, inputs
from bench.timing import Call

LIBRARIES = {"ours": "mshadowpy", "numpy": "numpy", "torch": "torch"}
MOMENT_TOLERANCE = 8  # standard errors


def start(library: str) -> tuple[dict[str, Any], Callable[[Any], Any]]:
    """Return the names that a library's expressions use, and what turns an ndarray into its input."""
    names: dict[str, Any] = {"np": np, "peers": peers}
    module = import_module(LIBRARIES[library])
    if library == "torch":
        return names | {"torch": module, "F": module.nn.functional}, module.from_numpy
    names["rng"] = module.random.default_rng(0)
    if library == "ours":
        return names | {"ms": module, "nn": module.nn}, module.asarray
    return names | {"special": import_module("scipy.special")}, module.asarray


def prepare(expression: str, size: str, names: dict[str, Any], convert: Callable[[Any], Any]) -> Call:
    used = compile(expression, "<feature>", "eval").co_names
    made = {name: make() for name, make in inputs(size).items() if name in used}
    converted = {name: value if isinstance(value, int) else convert(value) for name, value in made.items()}
    return Call(f"result = {expression}", names | converted)


def wrong(feature: Feature, result: Any, expected: Any) -> str:
    result = np.asarray(result)
    if not feature.random or result.dtype != expected.dtype:
        return fault(result.reshape(expected.shape), [np.ascontiguousarray(expected)], expected.dtype == np.float16)
    allowed = MOMENT_TOLERANCE * expected.std() / expected.size**0.5
    close = abs(result.mean() - expected.mean()) < allowed and abs(result.std() - expected.std()) < 2 * allowed
    return "" if close and result.shape == expected.shape else "its shape, mean or spread is not NumPy's"


def measure(library: str, cases: list[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """Return the seconds per call, by feature and size. A wrong result raises."""
    started, reference = start(library), start("numpy")
    machine.settle_allocator()
    times = {}
    for name, size in cases:
        feature = FEATURES[name]
        expected = prepare(feature.numpy[0], size, *reference).once()[0]
        for expression in [f"({feature.ours}).eval()"] if library == "ours" else getattr(feature, library):
            call = prepare(expression, size, *started)
            times[name, size] = min(times.get((name, size), np.inf), *call.batches(max(expected.size, 10**4)))
            if problem := wrong(feature, call.once()[0], expected):
                raise AssertionError(f"{expression} on {size} inputs: {problem}")
    return times
