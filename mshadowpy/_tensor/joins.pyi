from typing import Any

from mshadowpy._tensor.tensor import Tensor

def join_small(pieces: Any, axis: int) -> Tensor | None: ...
