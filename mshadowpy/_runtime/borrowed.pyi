from typing import Any

import numpy as np

from mshadowpy._runtime.routine import Routine

def borrow(ufunc: np.ufunc | None, inputs: tuple[np.dtype[Any], ...], output: np.dtype[Any]) -> Routine | None: ...
