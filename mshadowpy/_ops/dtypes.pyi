from typing import Any

import numpy as np
from numpy.typing import DTypeLike

def as_code(spec: DTypeLike) -> int: ...
def numpy_dtype(code: int) -> np.dtype[Any]: ...
