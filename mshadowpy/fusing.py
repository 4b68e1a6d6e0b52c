"""The decorator for NumPy code."""

import inspect
from collections.abc import Callable
from typing import Any, cast

from mshadowpy._tensor.fuse import Fused


def fuse[F: Callable[..., Any]](function: F) -> F:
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
    return cast(F, Fused(function))
