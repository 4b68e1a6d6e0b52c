"""Keeps what follows from a call's shapes and options, which on small tensors takes longer than the arithmetic."""

from __future__ import annotations

from collections.abc import Callable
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
        except TypeError:  # a list or an array among the arguments; any other TypeError comes again
            pass
        return plan(*arguments)

    return lookup
