from collections.abc import Callable, Sequence
from typing import Any, overload

from numpy.typing import DTypeLike

from mshadowpy._ops.builder import Value
from mshadowpy._ops.loops import Operation
from mshadowpy._tensor.tensor import Tensor

class Function(Operation):
    def __call__(
        self,
        x: Any,
        y: Any = ...,
        /,
        out: Any = None,
        *,
        dtype: DTypeLike | None = None,
        where: Any = True,
        casting: str | None = None,
        order: str | None = None,
    ) -> Tensor: ...
    @property
    def __name__(self) -> str: ...

def get_function(name: str) -> Function: ...
def define_function(
    name: str,
    inputs: Sequence[DTypeLike],
    output: DTypeLike,
    define: Callable[..., Value],
    cost: int,
    reference: Callable[..., Any] | None = None,
) -> Function: ...
@overload
def where(condition: Any, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Any, x1: Any, x2: Any, /) -> Tensor: ...
def clip(x: Any, /, min: Any = None, max: Any = None, out: Any = None, **others: Any) -> Tensor: ...
