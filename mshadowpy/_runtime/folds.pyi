from typing import Any

import numpy as np

from mshadowpy._runtime.routine import Routine

def fold_routine(name: str, dtype: np.dtype[Any], identity: complex, reduced: int, pairwise: Routine) -> Routine: ...
