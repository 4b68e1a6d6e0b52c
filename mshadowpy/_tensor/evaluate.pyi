from collections.abc import Iterable
from typing import TypeVar, overload

from mshadowpy._tensor.tensor import Tensor

_T = TypeVar("_T", bound=Tensor)

@overload
def evaluate(tensor: _T, /) -> _T: ...
@overload
def evaluate(first: Tensor, second: Tensor, /, *others: Tensor) -> tuple[Tensor, ...]: ...
@overload
def evaluate(*tensors: Tensor) -> Tensor | tuple[Tensor, ...]: ...
def plan_passes(tensors: Iterable[Tensor]) -> list[tuple[bytes | None, tuple[int, ...], int]]: ...
