"""Operands that hold the same values in different ways."""

import numpy as np
from hypothesis import strategies as st

import mshadowpy as ms

FORMS = {
    "dense": ms.asarray,
    "padded": lambda array: ms.TensorContainer(array.shape, array),
    "fortran": lambda array: ms.asarray(array, order="F"),
    "reversed": lambda array: ms.asarray(np.flip(array).copy())[(slice(None, None, -1),) * array.ndim + (...,)],
    "pending": lambda array: ms.asarray(array).copy(),
    "ndarray": np.array,
}
forms = st.sampled_from(list(FORMS)).map(FORMS.get)
generators = st.integers(0, 999).map(np.random.default_rng)


def whole_numbers(rng, shape, dtype="f4"):
    """Their sums are exact in any order, and they often tie."""
    return np.asarray(rng.integers(-4, 5, shape)).astype(dtype)


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))
