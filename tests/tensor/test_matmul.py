"""A large matrix product stays pending, so the write rule must cover it."""

import numpy as np
import pytest
from differential import assert_like_numpy

import mshadowpy as ms

RNG = np.random.default_rng(0)
ARRAYS = {name: RNG.integers(-3, 4, (131, 131)).astype("f8") for name in "xy"}


@pytest.mark.parametrize(
    "source",
    [
        "x @ y + 1", "(x + 1) @ (y @ x).T + 1", "x[::-1, ::2] @ y[::2] + 1", "(x @ y + 1).sum(0)", "x[0] @ y[1]",
        "x @ y[1:]", "x[:, :0] @ y[:0]", "x[...] = x @ y; x += 1", "x[...] = y @ y; x += 1",
        "x.T[::-1] = y @ y; x += 1", "x -= 2 * (x @ y); x += 1", "x += y @ x; x += 1",
        "held = x @ y; x.fill(1); y[...] = held + 1", "held = y @ y; x[...] = held; x += 1; y[...] = held + 1",
        "held = x @ y; held += 1; held[0] = 2; x[...] = held", "np.matmul(x, y, out=x); x += 1",
    ],
)  # fmt: skip
def test_products_agree_with_numpy(source):
    """Adding 1 hides the sign of a zero, which BLAS does not fix."""
    assert_like_numpy(source, **ARRAYS)


def test_a_product_of_foreign_memory_is_not_left_pending():
    memory = ARRAYS["x"].copy()
    product = ms.asarray(ARRAYS["y"]) @ memory
    memory[...] = 0
    np.testing.assert_array_equal(product, ARRAYS["y"] @ ARRAYS["x"])
