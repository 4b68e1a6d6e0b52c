import numpy as np
import pytest
from checks import assert_same
from formats.support import GOLDEN
from golden.cases import cases, on_each_operand

import mshadowpy as ms
from mshadowpy import nn


def of_kind(kind):
    found = cases(
        "nd4j", lambda manifest: [case for case in manifest if case["kind"] == kind], lambda case: case["name"]
    )
    return pytest.mark.parametrize("case", found)


def arrays_of(case):
    with np.load(GOLDEN / "nd4j" / case["npz"]) as arrays:
        return arrays["input"], arrays["expected"]


@on_each_operand
@of_kind("im2col")
def test_im2col(case, operand):
    image, expected = arrays_of(case)
    pad = "same" if case["same_mode"] else case["pad"]
    assert_same(nn.im2col(operand(image), case["kernel"], case["stride"], pad, case["dilation"]), expected)


@on_each_operand
@of_kind("col2im")
def test_col2im(case, operand):
    cols, expected = arrays_of(case)
    for pad in [case["pad"], "same"] if case["same_mode"] else [case["pad"]]:
        assert_same(nn.col2im(operand(cols), case["image_hw"], case["stride"], pad, case["dilation"]), expected)


@on_each_operand
@of_kind("tad")
def test_tensors_along_dimensions(case, operand):
    array, expected = arrays_of(case)
    views = ms.along(operand(array) if case["order"] == "c" else operand(array.T.copy()).T, case["dims"])
    for position, wanted in zip(case["indices"], expected, strict=True):
        assert_same(views[position], wanted)
