"""Running sums, products and extremes have NumPy's bits."""

import numpy as np
import pytest
from checks import assert_same, random_array
from differential import assert_like_numpy
from operands import LAYOUTS, moving_strides

import mshadowpy as ms


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(9,), (7, 5), (6, 1, 3), (2, 3, 4)])
def test_every_axis_of_every_layout(layout, dtype, shape):
    tensor = LAYOUTS[layout](random_array(np.random.default_rng(0), shape, dtype))
    array = tensor.numpy()
    for name in ("cumsum", "cumprod"):
        for axis in (None, *range(len(shape))):
            with np.errstate(all="ignore"):
                ours, expected = getattr(np, name)(tensor, axis), getattr(np, name)(array, axis)
            assert_same(ours, expected)
            assert moving_strides(ours) == moving_strides(expected)


@pytest.mark.parametrize("dtype", ["?", "i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("ufunc", ["maximum", "minimum", "add", "multiply"])
def test_accumulate(threads, ufunc, dtype):
    rng = np.random.default_rng(0)
    x = (rng.integers(-(2**63), 2**63, (211, 101)) | 1).astype(dtype)
    if x.dtype.kind == "f":
        x[rng.random(x.shape) < 0.003] = np.nan
    for arguments in ("x", "x, 1", "x.T, axis=-1", "x.ravel()", "x, None", "x, 2", "x, 0, 'f8'", "x[0, 0, ...]"):
        assert_like_numpy(f"np.{ufunc}.accumulate({arguments})", x=x)


@pytest.mark.parametrize("shape", [(100_003,), (317, 319), (3, 40_001), (40_001, 3), (5, 7, 3001)])
def test_threads_share_the_lines(threads, shape):
    array = np.random.default_rng(0).random(shape, "f4")
    for axis in range(len(shape)):
        assert_same(ms.asarray(array).eval().cumsum(axis), array.cumsum(axis))
        assert_same((ms.asarray(array) + 0.5).cumprod(axis), np.errstate(all="ignore")((array + 0.5).cumprod)(axis))


@pytest.mark.parametrize(
    "source",
    [
        "x.cumsum(2)", "x.cumsum(0, 'i4')", "x.cumsum(0, 'f4')", "x.cumsum(0, out=x)", "x[:0].cumsum(0)",
        "x[0, 0].cumsum()", "x[0, 0, ...].cumprod(0)", "x.cumsum(0.5)", "y = x + 1; x[...] = y.cumsum(0) + y",
        "np.broadcast_to(x, (2, 3, 4)).cumsum(1)", "(-0.0 * x).cumsum(1)",
    ],
)  # fmt: skip
def test_other_calls(source):
    assert_like_numpy(source, x=np.arange(12, dtype="i4").reshape(3, 4))
