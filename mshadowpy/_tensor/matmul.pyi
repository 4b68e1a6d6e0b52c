from typing import Any

from mshadowpy._tensor.tensor import Tensor

def dot(a: Any, b: Any, out: Any = None) -> Tensor: ...
