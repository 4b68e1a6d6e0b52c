from typing import Any

from mshadowpy._tensor.tensor import Tensor

def bincount_of(x: Tensor, /, weights: Any = None, minlength: Any = 0) -> Any: ...
