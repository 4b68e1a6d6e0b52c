from typing import Any

import numpy as np

from mshadowpy._runtime.routine import Routine

def own_routine(name: str, inputs: tuple[np.dtype[Any], ...], output: np.dtype[Any]) -> Routine | None: ...
