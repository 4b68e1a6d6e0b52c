from typing import Any

import numpy as np

from mshadowpy._runtime.routine import Routine

def cast_routine(source: np.dtype[Any], target: np.dtype[Any]) -> Routine: ...
