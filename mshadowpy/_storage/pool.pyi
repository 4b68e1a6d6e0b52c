from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from numpy.typing import DTypeLike, NDArray

class MemoryInfo(NamedTuple):
    in_use: int
    cached: int

def memory_info() -> MemoryInfo: ...
def empty_cache() -> None: ...
def empty_array(shape: Sequence[int], dtype: DTypeLike, order: Literal["C", "F"] = "C") -> NDArray[Any]: ...
