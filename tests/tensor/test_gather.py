"""Indexing by many integers stays pending, so the write rule must cover it."""

import numpy as np
import pytest
from differential import assert_like_numpy

import mshadowpy as ms

RNG = np.random.default_rng(0)
ARRAYS = {"x": RNG.integers(0, 99, (20001, 18)), "i": RNG.permutation(20001), "j": RNG.integers(-3, 3, 20001)}


@pytest.mark.parametrize(
    "source",
    [
        "x[i]", "x[i, j] * 2", "x[-1 - i]", "(x + 1)[i] + x", "x[::-1][i]", "x[i][i]", "i[i[i]]", "x[i].sum(0)",
        "x[i + 1]", "x[i, j - 1]", "x[i, j[1:]]", "x[i.astype('u2')]", "x[:0][i]", "x[:, :0][i]", "x[i][::-2].T + 1",
        "x[...] = x[i]", "i[...] = i[i]", "x += x[i]", "x[1:] = x[i[1:]] * 2", "x[10000:] = x[i[:10001]]",
        "x[:, 0] = x[i, j]", "x[i] = x", "x[i] += 1", "held = x[i]; x[-1] = -1; j[...] = held.min(1)",
        "held = x[i]; i.fill(10**9); x[...] = held", "x[::-1][:9000] = x[::-1][i[:9000]]",
        "x[i].max(1, keepdims=True) - x[i]", "x[i].reshape(-1)[5:] + 1", "x.T.copy()[:, i]", "x[:, j[:5]]",
        "x[:9][:, j[:6].reshape(2, 3)]", "x.reshape(-1, 3, 3)[:, j[:4], j[4:8]]", "x.reshape(3, -1, 3)[:, i[:9] // 3]",
        "x[:, i]", "x[::2].reshape(-1)[::3][None][:, i[:40] // 3]", "i[:20000].reshape(100, -1)[:, ::2][j[:50]]",
    ],
)  # fmt: skip
@pytest.mark.parametrize("width", [3, 18], ids=["copied", "pending"])
def test_gathers_agree_with_numpy(tier, source, width):
    assert_like_numpy(source, **ARRAYS | {"x": ARRAYS["x"][:, :width]})


def test_a_gather_fuses_with_its_reader():
    x, i = ms.asarray(ARRAYS["x"]), ms.asarray(ARRAYS["i"])
    assert x[i].pending
    assert ms.explain(x[i] * 2 + x).passes == 1


@pytest.mark.parametrize("dtype", ["u1", "f4", "c8"])
def test_rows_of_every_short_length(dtype):
    for width in range(1, 140):
        x = np.arange(40 * width).reshape(40, width).astype(dtype)
        assert_like_numpy("x[i]", x=x, i=np.arange(-40, 40, 3))


@pytest.mark.parametrize(
    "source", ["u[i]", "u[::-2][i[::2] // 2]", "u[i + 1]", "u[-2 - i]", "u[:0][i]", "(u * 2)[i - 9]"]
)
def test_a_few_elements_of_a_vector(source):
    assert_like_numpy(source, u=np.arange(9.0), i=np.array([8, 0, 3, 3, 5]))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
def test_runs_among_scattered_indices(engine, dtype):
    """A vector of consecutive indices is one load, which must be told from one that differs in any lane."""
    x, indices = np.arange(20_011).astype(dtype), np.arange(20_011)
    indices[::67] = indices[::-67]
    assert_like_numpy("x[i]", x=x, i=indices)


@pytest.mark.parametrize("shape", [(7, 3), (9001, 4), (50, 20, 41)])
def test_a_mask_of_rows(engine, shape):
    x = np.random.default_rng(0).random(shape)
    for source in ("x[m]", "x[m & False]", "x[m[1:]]", "x.copy('F')[m]", "x[:, ::2][m]", "(x + 1)[::-1][m[::-1]]"):
        assert_like_numpy(source, x=x, m=x.reshape(len(x), -1)[:, 0] > 0.3)
    assert not ms.asarray(x)[ms.ones(len(x), bool)].pending
