"""Matrix products."""

import numpy as np

from mshadowpy._tensor.fallback cimport run_numpy

cdef object MATMUL = np.matmul


cdef object matmul(object a, object b):
    return run_numpy(MATMUL, (a, b), None, True)
