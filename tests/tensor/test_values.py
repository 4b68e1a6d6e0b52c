"""Where NumPy returns a scalar, we return a 0-d tensor that is a value."""

import numpy as np
import pytest
from differential import assert_like_numpy
from operands import ramp

import mshadowpy as ms


@pytest.mark.parametrize("take", [lambda x: x[2], lambda x: x.max(), lambda x: x[2, ...] + 0])
def test_a_value_is_hashable_never_a_view_and_rebound_by_an_update(take):
    x = ramp(3.0)
    value = earlier = take(x)
    x.fill(9)
    value += 1
    assert isinstance(value, ms.Tensor)
    assert {2: "earlier", 3: "value"}[earlier] == "earlier"
    assert (hash(value), x.tolist()) == (hash(3), [9] * 3)
    earlier.reshape(1)[0] = 7
    assert earlier == 2


def test_an_ellipsis_gives_a_0d_view_instead():
    x = ramp(3.0)
    view = x[1, ...]
    view += 5
    assert x.tolist() == [0, 6, 2]
    with pytest.raises(TypeError, match="unhashable"):
        hash(view)


@pytest.mark.parametrize(
    "source",
    [
        "float(x.sum())", "int(x.max())", "complex(x[1])", "bool(x[0])", "bool(x)", "round(x[1])", "round(x[1], 1)",
        "f'{x.sum():.2f} {x[1]}'", "str(x[1])", "'abc'[i[1]]", "[0] * i[2]", "list(range(i[2]))", "[1, 2][x[1]]",
        "x[i[1]]", "x[i[1]:]", "x[1][()]", "x[1][...]", "x[1][None]", "x[1].T", "x[1].copy()", "x[1].astype('f4')",
        "x[1].real", "x[1].imag", "x[1].item()", "len(x[1])", "list(x[1])", "sorted(-x)", "max(x)", "sum(x)",
        "x[1] * np.float32(2)", "x[1] + i", "np.sqrt(x[1])", "len({i[1], i[1], 1})", "x[1] ** 2", "-i[1]",
    ],
)  # fmt: skip
def test_a_value_behaves_as_numpys_scalar(source):
    assert_like_numpy(source, x=np.array([0, 1.75, 2.5]), i=np.arange(3))
