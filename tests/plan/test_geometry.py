"""Shapes at the edges of vectors and tiles."""

import numpy as np
import pytest
from checks import assert_same
from operands import LAYOUTS

import mshadowpy as ms

WIDTHS = [*range(1, 36), 63, 64, 65, 127, 129, 255, 256, 257, 511, 513, 4095, 4096, 4097]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_write_of_any_width_touches_its_target_alone(engine, layout):
    for width in WIDTHS:
        array = np.arange(19 * (width + 2), dtype="f4").reshape(19, -1)
        x, y = LAYOUTS[layout](array), ms.asarray(array)
        x[1:-1, 1:-1] += y[2:, 2:] * 2
        array[1:-1, 1:-1] += array[2:, 2:] * 2
        assert_same(x, array)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_reduction_of_any_width(engine, axis):
    for width in WIDTHS:
        array = np.arange(19 * width, dtype="f4").reshape(19, -1) % 101
        assert_same(LAYOUTS["padded"](array).sum(axis), array.sum(axis))
        assert_same(ms.asarray(array.T.copy()).sum(axis), array.T.sum(axis))


@pytest.mark.parametrize("channels", [2, 3, 5])
def test_a_short_operand_repeats_along_joined_axes(engine, channels):
    image = np.random.default_rng(0).integers(0, 256, (201, 203, channels), "u1")
    mean, gain = np.linspace(0.1, 0.9, channels, dtype="f4"), np.arange(203, dtype="f4")[:, None]
    assert_same((ms.asarray(image).astype("f4") / 255 - mean) * gain, (image.astype("f4") / 255 - mean) * gain)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_transposes_of_every_item_size(engine, dtype):
    array = np.random.default_rng(0).integers(0, 100, (3, 261, 135)).astype(dtype)
    for axes in [(0, 2, 1), (2, 1, 0), (1, 2, 0)]:
        assert_same(ms.asarray(array).transpose(axes).copy(), array.transpose(axes))
