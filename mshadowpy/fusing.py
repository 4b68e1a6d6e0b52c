"""The decorator for NumPy code."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from mshadowpy._tensor.fuse import call_fused

F = TypeVar("F", bound=Callable[..., Any])


def fuse(function: F) -> F:
    """Decorate a function of NumPy code, so that its operations on ndarray arguments fuse.

    It gives what it gave without: ndarrays and scalars, and its writes to its arguments. While it runs, those
    arguments must not be written through any other name.
    """
    if isinstance(function, staticmethod | classmethod):
        return cast(F, type(function)(fuse(function.__func__)))
    if not callable(function):
        raise TypeError(f"fuse takes a function, not {type(function).__name__}")
    if any(
        test(function)
        for test in (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    ):
        raise TypeError(
            f"cannot fuse {function!r}: a generator or async function would keep its arguments borrowed while other "
            "code runs"
        )

    @functools.wraps(function)
    def fused(*arguments: Any, **keywords: Any) -> Any:
        return call_fused(function, arguments, keywords)

    return cast(F, fused if _is_being_defined(function) else _Fused(function))


def _is_being_defined(function: Callable[..., Any]) -> bool:
    """Say whether the result is to take the function's name, by which pickle will then look it up."""
    found: Any = inspect.getmodule(function)
    for part in getattr(function, "__qualname__", "").split("."):
        found = getattr(found, part, None)
    return inspect.isfunction(function) and found is not function


class _Fused:
    """A fused form of something that keeps its own name, or has none. It pickles as that, fused again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return call_fused(self._function, arguments, keywords)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return (
            functools.partial(self, instance) if instance is not None and inspect.isfunction(self._function) else self
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return fuse, (self._function,)
