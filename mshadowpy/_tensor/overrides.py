"""The NumPy functions that the public API implements itself. Any other runs through the fallback."""

from collections.abc import Callable
from typing import Any

# An override takes the NumPy function's arguments, and may return NotImplemented to leave a call to NumPy.
OVERRIDES: dict[Callable[..., Any], Callable[..., Any]] = {}
