from typing import Any

from numpy.typing import DTypeLike

from mshadowpy._tensor.tensor import Tensor, _Shape

def empty(
    shape: _Shape, dtype: DTypeLike | None = None, order: str | None = "C", *, device: str | None = None
) -> Tensor: ...
def zeros(
    shape: _Shape, dtype: DTypeLike | None = None, order: str | None = "C", *, device: str | None = None
) -> Tensor: ...
def ones(
    shape: _Shape, dtype: DTypeLike | None = None, order: str | None = "C", *, device: str | None = None
) -> Tensor: ...
def full(
    shape: _Shape,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "C",
    *,
    device: str | None = None,
) -> Tensor: ...
def empty_like(
    x: Any,
    /,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: _Shape | None = None,
    *,
    device: str | None = None,
) -> Tensor: ...
def zeros_like(
    x: Any,
    /,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: _Shape | None = None,
    *,
    device: str | None = None,
) -> Tensor: ...
def ones_like(
    x: Any,
    /,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: _Shape | None = None,
    *,
    device: str | None = None,
) -> Tensor: ...
def full_like(
    x: Any,
    /,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: _Shape | None = None,
    *,
    device: str | None = None,
) -> Tensor: ...
def positions(length: int, device: str | None = None) -> Tensor: ...
def diag_of(v: Tensor, k: int = 0) -> Any: ...
