from typing import Any

import numpy as np

from mshadowpy._tensor.tensor import Tensor

WORD: np.dtype[np.uint64]
SINGLE: np.dtype[np.float32]
DOUBLE: np.dtype[np.float64]
SIGNIFICANT_BITS: dict[str, int]

class Stream:
    key: int
    counter: int
    def __init__(self, key: int, counter: int) -> None: ...
    def words(self, shape: tuple[int, ...], device: Any = None) -> Tensor: ...
    def uniform(self, shape: tuple[int, ...], dtype: np.dtype[Any], device: Any) -> Tensor: ...
    def exponential(self, shape: tuple[int, ...], dtype: np.dtype[Any], device: Any) -> Tensor: ...
    def normal(self, shape: tuple[int, ...], dtype: np.dtype[Any], device: Any) -> Tensor: ...
    def below(self, shape: tuple[int, ...], span: int | Tensor, widest: int, device: Any) -> Tensor: ...
