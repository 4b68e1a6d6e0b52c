"""A large matrix product stays pending, so the write rule must cover it."""

import numpy as np
import pytest
from checks import random_array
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


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8"])
@pytest.mark.parametrize("side", [5, 67])
@pytest.mark.parametrize(
    "source",
    [
        "x @ y", "x @ y.T", "x.T[::-1] @ y[:, :3]", "x @ y[0]", "x[0] @ y", "x[0] @ y[:, 1]", "x[:, :1] @ y[:1]",
        "x[:, :0] @ y[:0]", "x[:0] @ y", "x @ y @ x", "x[...] = x @ y", "np.vdot(x.T, y)", "np.vecdot(x, y[0])",
        "np.vecdot(x, y, axis=0)", "np.inner(x[0], y[1])", "np.inner(x, y)", "np.vecdot(x, y[:, :1])",
        "np.einsum('ij,jk->ik', x, y)", "np.einsum('ij,ij', x, y)", "np.vdot(x, y[0])",
    ],
)  # fmt: skip
def test_products_of_integers_wrap_as_numpys_do(tier, dtype, side, source):
    rng = np.random.default_rng(0)
    x, y = (rng.random((side, side)) < 0.15 if dtype == "?" else random_array(rng, (side, side), dtype) for _ in "xy")
    assert_like_numpy(source, x=x, y=y)


def test_a_product_of_integers_is_one_pass():
    x = ms.asarray(ARRAYS["x"], "i4").eval()
    plan = ms.explain(x @ x)
    assert (plan.passes, plan.temporary_bytes) == (1, 0)


def test_a_dot_of_float16_is_summed_in_float32():
    assert_like_numpy("x @ x - 3 * 4096", x=np.full(3 * 4096, 1, "f2"))
    assert_like_numpy("x @ y", x=np.array([300, 300], "f2"), y=np.array([300, -299], "f2"))


@pytest.mark.parametrize("dtype", ["i2", "f2", "f4", "f8"])
@pytest.mark.parametrize("count", [5, 1001])
@pytest.mark.parametrize(
    "source",
    ["np.cross(x, y)", "np.cross(x[0], y)", "np.cross(x[0], y[0])", "np.cross(x.T.copy().T, y.T.copy().T)",
     "np.cross(x[:4, None], y)", "np.cross(x.T, y.T, axis=0)", "np.cross(x, y[1:])", "np.cross(x, b=y * 1.0)"],
)  # fmt: skip
def test_cross_products_have_numpys_bits(dtype, count, source):
    rng = np.random.default_rng(0)
    assert_like_numpy(source, x=random_array(rng, (count, 3), dtype), y=random_array(rng, (count, 3), dtype))


@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f8", "f8"), ("u1", "f8"), ("f4", "i4"), ("f2", "f4")])
@pytest.mark.parametrize(
    "shapes",
    [
        ((700, 3), (3, 3)), ((2, 4), (4, 600)), ((600, 1), (1, 2)), ((600, 2), (2, 1)), ((300, 7), (7,)),
        ((9, 8, 3), (3,)), ((50, 3, 3), (50, 3, 3)), ((50, 3, 3), (50, 3, 1)), ((4, 4), (2, 5, 4, 2)),
        ((5, 1, 2, 3), (6, 3, 9)), ((1, 1, 1), (1, 1)),
    ],
)  # fmt: skip
def test_narrow_products_fuse(engine, shapes, dtypes):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, 5, shape).astype(dtype) for shape, dtype in zip(shapes, dtypes, strict=True))
    assert ms.explain(ms.asarray(a) @ ms.asarray(b) + 1).passes == 1
    for source in ("a @ b", "a.copy('F') @ b.copy('F')", "a @ (b * -0.0)", "a[..., 1:] @ b"):
        assert_like_numpy(source, a=a, b=b)
    if b.ndim <= 2:
        assert_like_numpy("np.dot(a, b)", a=a, b=b)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("source", ["x @ y.T", "x[0] @ y[1]", "x[::-1] @ y[0]", "np.dot(x[:, 0], y)", "np.vdot(x, y)"])
def test_small_complex_products(source, dtype):
    x, y = (RNG.integers(-9, 9, (2, 5, 7)) + 1j * RNG.integers(-9, 9, (2, 5, 7))).astype(dtype)
    assert_like_numpy(f"{source} + (1 + 1j)", x=x, y=y)


@pytest.mark.parametrize("source", ["x[0] @ y[0]", "x[1] @ y[1]", "x @ y[0]", "y[1, ::-1] @ x.T", "np.vdot(x, y)"])
def test_sparse_products_of_bools(source):
    x, y = np.random.default_rng(1).random((2, 9, 1500)) < 0.025
    x[1] = False
    x[1, -1] = y[1, -1] = True
    assert_like_numpy(source, x=x, y=y)
