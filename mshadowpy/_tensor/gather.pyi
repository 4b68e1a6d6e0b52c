from collections.abc import Iterable
from typing import Any

from mshadowpy._tensor.tensor import Tensor

def gather(source: Tensor, indices: Iterable[Any], *, check: bool = True) -> Tensor: ...
