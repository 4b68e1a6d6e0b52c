from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from mshadowpy._tensor.tensor import Tensor

def pieces(source: Tensor, max_bytes: int) -> Iterator[NDArray[Any]]: ...
