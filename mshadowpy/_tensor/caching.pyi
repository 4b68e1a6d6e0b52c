from collections.abc import Callable
from typing import ParamSpec, TypeVar

from mshadowpy._tensor.tensor import Tensor

_P = ParamSpec("_P")
_T = TypeVar("_T")

def device_for(x: Tensor) -> str: ...
def remembered(tensors: int) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]: ...
