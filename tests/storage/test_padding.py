import numpy as np
import pytest
from checks import assert_same
from operands import address

import mshadowpy as ms


@pytest.mark.parametrize(
    ("dtype", "width", "stride"),
    [("f4", 5, 8), ("f8", 3, 4), ("f4", 4, 4), ("u1", 1, 16), ("u1", 255, 256), ("u1", 256, 256), ("u1", 257, 320),
     ("f4", 300, 304), ("f4", 1024, 1040), ("f4", 1020, 1040), ("f8", 1024, 1032), ("f4", 0, 0)],
)  # fmt: skip
def test_the_pitch(dtype, width, stride):
    container = ms.TensorContainer((2, 3, width), dtype=dtype)
    pitch = stride * container.itemsize
    assert (container.stride, container.strides[:2], container.capacity) == (stride, (3 * pitch, pitch), 6 * pitch)
    assert address(container) % 64 == 0
    assert ms.TensorContainer((2, 3, width), dtype=dtype, pad=False).stride == width


def test_padding_is_never_seen(tier):
    container = ms.TensorContainer((4, 8), np.nan)
    container.resize((4, 5), 1)
    assert (container.sum(), container.max(), container.nbytes) == (20, 1, 80)
    assert (container + 1).strides == (20, 4)
    assert container.tobytes() == bytes(container) == np.ones(20, "f4").tobytes()
    assert_same(container.ravel(), np.ones(20, "f4"))


@pytest.mark.parametrize(
    "flatten", [ms.ravel, lambda c: c.reshape(-1), lambda c: c.reshape(5, 4), lambda c: c[1:].ravel()]
)
def test_a_copy_that_only_padding_forces_is_read_only(flatten):
    copy = flatten(ms.TensorContainer((4, 5), 1))
    for write in (lambda: copy.fill(0), lambda: copy[1:].__iadd__(1), lambda: copy.numpy(writable=True)):
        with pytest.raises(ValueError, match="pad=False"):
            write()
    dense = ms.TensorContainer((4, 5), 1, pad=False)
    flatten(dense).fill(0)
    assert dense[-1, -1] == 0


def test_a_copy_that_numpy_would_make_too_can_be_written():
    container = ms.TensorContainer((4, 5), 1)
    for copy in (container.T.ravel(), container[:, :2].reshape(-1), container.flatten()):
        copy.fill(0)
    assert container.sum() == 20


def test_a_reshape_that_keeps_the_rows_is_a_view():
    container = ms.TensorContainer((4, 6), 1)
    container.reshape(2, 2, 3, 2)[1, 1, 2, 1] = 9
    assert container[3, 5] == 9
    with pytest.raises(ValueError, match="pad=False"):
        container.reshape(-1, copy=False)
