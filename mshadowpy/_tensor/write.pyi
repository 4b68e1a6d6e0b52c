from collections.abc import Iterable
from typing import Any, overload

from mshadowpy._tensor.tensor import Tensor

@overload
def assign(targets: Tensor, values: Any) -> None: ...
@overload
def assign(targets: Iterable[Tensor], values: Iterable[Any]) -> None: ...
