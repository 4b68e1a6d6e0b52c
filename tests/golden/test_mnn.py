import itertools

import numpy as np
import pytest
from checks import assert_same
from formats.support import GOLDEN
from golden.cases import cases, on_each_operand

import mshadowpy as ms


@on_each_operand
@pytest.mark.parametrize("case", cases("mnn", list, lambda case: case["name"]))
def test_every_layout_converts_to_every_other(case, operand):
    batch, channels, *spatial = case["shape"]
    with np.load(GOLDEN / "mnn" / case["npz"]) as arrays:
        layouts = {"NCHW": arrays["nchw"], "NHWC": arrays["nhwc"]}
        for p in case["packs"]:
            name, leading = (
                (f"NC{p}HW{p}", (batch, -1)) if case["batch_axis"] == "outer" else (f"C{p}NHW{p}", (-1, batch))
            )
            layouts[name] = arrays[f"packed{p}"].reshape(*leading, *spatial, p)
    for source, target in itertools.product(layouts, repeat=2):
        converted = ms.FeatureMap(operand(layouts[source]), source, channels).to(target)
        assert converted.shape == tuple(case["shape"])
        assert converted.data.flags.c_contiguous
        assert_same(converted.data, layouts[target])
        if target.endswith("4"):
            assert (converted.data.nbytes, converted.data.size) == (case["size_bytes"], case["element_size"])
