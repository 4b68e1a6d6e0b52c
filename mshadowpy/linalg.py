"""Linear algebra. Factorisations and solvers are NumPy's, on LAPACK, and run at once; the usual norms are lazy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from mshadowpy import products
from mshadowpy._delegation import GivesTensor, GivesTensors, through_numpy
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.manipulation import matrix_transpose
from mshadowpy.norms import matrix_norm, norm, vector_norm
from mshadowpy.products import matmul, tensordot, vecdot

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "multi_dot", "norm", "outer", "pinv",
    "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot",
    "vector_norm",
]  # fmt: skip

cholesky: GivesTensor = through_numpy(np.linalg.cholesky)
cond: GivesTensor = through_numpy(np.linalg.cond)
cross: GivesTensor = through_numpy(np.linalg.cross)
det: GivesTensor = through_numpy(np.linalg.det)
diagonal: GivesTensor = through_numpy(np.linalg.diagonal)
eigvals: GivesTensor = through_numpy(np.linalg.eigvals)
eigvalsh: GivesTensor = through_numpy(np.linalg.eigvalsh)
inv: GivesTensor = through_numpy(np.linalg.inv)
lstsq: GivesTensors = through_numpy(np.linalg.lstsq)
matrix_power: GivesTensor = through_numpy(np.linalg.matrix_power)
matrix_rank: GivesTensor = through_numpy(np.linalg.matrix_rank)
multi_dot: GivesTensor = through_numpy(np.linalg.multi_dot)
pinv: GivesTensor = through_numpy(np.linalg.pinv)
solve: GivesTensor = through_numpy(np.linalg.solve)
svdvals: GivesTensor = through_numpy(np.linalg.svdvals)
tensorinv: GivesTensor = through_numpy(np.linalg.tensorinv)
tensorsolve: GivesTensor = through_numpy(np.linalg.tensorsolve)
trace: GivesTensor = through_numpy(np.linalg.trace)

# These give NumPy's named tuples, with tensors in them.
eig: Callable[..., Any] = through_numpy(np.linalg.eig)
eigh: Callable[..., Any] = through_numpy(np.linalg.eigh)
qr: Callable[..., Any] = through_numpy(np.linalg.qr)
slogdet: Callable[..., Any] = through_numpy(np.linalg.slogdet)
svd: Callable[..., Any] = through_numpy(np.linalg.svd)


def outer(x1: Any, x2: Any, /) -> Tensor:
    """Return the outer product of two vectors."""
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError(f"linalg.outer takes two vectors, not shapes {np.shape(x1)} and {np.shape(x2)}")
    return products.outer(x1, x2)
