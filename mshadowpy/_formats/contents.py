"""What a reader returns, and the rules for names that all formats share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .arrays import Array, Savable

type Data = Savable | list[Any] | dict[str, Any]  # the items are savable, or None where the format has that

# What a zip's 16-bit length field holds once ".npy" is added, so that any name converts to any format with names.
MAX_NAME_BYTES = 65531


@dataclass
class Contents:
    """A file's arrays: one, a list or a dict. `skipped` describes whatever else the file holds."""

    data: Array | list[Any] | dict[str, Any]
    metadata: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def values_of(data: Data) -> list[Any]:
    """The arrays, in order."""
    if isinstance(data, dict):
        return list(data.values())
    return data if isinstance(data, list) else [data]


def by_name(data: Data) -> dict[str, Any]:
    """The arrays by name. Those without get NumPy's `arr_0`, `arr_1`, ..."""
    return data if isinstance(data, dict) else {f"arr_{i}": array for i, array in enumerate(values_of(data))}


def unique[T](pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """A dict of the pairs. A name that comes twice is a ValueError, since one value would be lost."""
    result: dict[str, T] = {}
    for name, value in pairs:
        if name in result:
            raise ValueError(f"expected unique names, found {brief(name)} twice")
        result[name] = value
    return result


def encode_name(name: str, errors: str = "strict") -> bytes:
    """A name as UTF-8."""
    try:
        encoded = name.encode("utf-8", errors)
    except UnicodeEncodeError:
        raise ValueError(f"the name {brief(name)} is not valid Unicode; rename it") from None
    if len(encoded) > MAX_NAME_BYTES:
        raise ValueError(f"the name {brief(name)} takes {len(encoded)} bytes; the limit is {MAX_NAME_BYTES}")
    return encoded


def brief(value: object) -> str:
    """A value from a file, fit for a message: short, and with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:117]}..."
