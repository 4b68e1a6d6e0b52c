"""Results that the original libraries gave, where they lie beside the checkout, and the operands to try them on."""

import json

import pytest
from formats.support import GOLDEN

import mshadowpy as ms


def cases(folder, select, name):
    """Parameters from a manifest, or one skipped case where it is absent."""
    manifest = GOLDEN / folder / "manifest.json"
    if not manifest.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="no golden data beside the checkout"))]
    return [pytest.param(case, id=name(case)) for case in select(json.loads(manifest.read_text()))]


def padded(array):
    return ms.TensorContainer(array.shape, array)


on_each_operand = pytest.mark.parametrize("operand", [ms.asarray, padded], ids=["dense", "padded"])
