"""Keeps what follows from a call's shapes and options, which on small tensors takes longer than the arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, wraps
from typing import Any, TypeVar

T = TypeVar("T")

MAX_ENTRIES = 256


def remembered(plan: Callable[..., T]) -> Callable[..., T]:
    """Cache a pure function whose arguments come from a user, and so may not be hashable."""
    cached = lru_cache(MAX_ENTRIES, typed=True)(plan)

    @wraps(plan)
    def lookup(*arguments: Any) -> T:
        try:
            return cached(*arguments)
        except TypeError:  # an argument that cannot be a key; any other TypeError comes again below
            frozen = [tuple(argument) if type(argument) is list else argument for argument in arguments]
        with suppress(TypeError):
            return cached(*frozen)
        return plan(*arguments)

    return lookup
