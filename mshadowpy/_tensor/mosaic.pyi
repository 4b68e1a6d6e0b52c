from collections.abc import Iterable, Sequence
from typing import Any

from mshadowpy._tensor.tensor import Tensor

class Mosaic:
    def __init__(
        self, result: Tensor, models: Sequence[Tensor], pieces: Iterable[tuple[Tensor, Tensor | None]], filling: Any = 0
    ) -> None: ...
    def __call__(self, *tensors: Tensor) -> Tensor: ...
