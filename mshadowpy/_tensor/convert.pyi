from typing import Any

from numpy.typing import DTypeLike, NDArray

from mshadowpy._tensor.tensor import Tensor

def adopt(array: NDArray[Any]) -> Tensor: ...
def asarray(
    x: Any,
    /,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    copy: bool | None = None,
    *,
    order: str | None = None,
) -> Tensor: ...
