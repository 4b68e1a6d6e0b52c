import warnings

import numpy as np
import pytest
from checks import BFLOAT16, DTYPES, INTEGERS, assert_same, awkward_values
from operands import LAYOUTS

import mshadowpy as ms
from mshadowpy._runtime import plans


def has_one_answer(values, target):
    """C leaves open a cast of a float that is outside an integer's range."""
    if target.kind not in "iu" or values.dtype.kind in "biu":
        return np.ones(values.shape, bool)
    whole, info = np.trunc(values.real.astype("f8")), np.iinfo(target)
    return (whole >= info.min) & (whole < float(info.max + 1))


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_every_cast(tier, source):
    values = np.resize(awkward_values(source), 331)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        x = ms.asarray(values)
        for target, actual in zip(DTYPES, ms.eval(*(x.astype(target) for target in DTYPES)), strict=True):
            defined = has_one_answer(values, target)
            assert_same(actual[defined], values.astype(target)[defined])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_casts_into_and_out_of_any_layout(tier, layout):
    values = np.arange(35 * 67).reshape(35, 67) % 251
    targets = [LAYOUTS[layout](np.zeros(values.shape, dtype)) for dtype in ("?", "u1", "f2", "i4", "f8", "c16")]
    ms.assign(targets, [LAYOUTS[layout](values)] * len(targets))
    for target in targets:
        assert_same(target, values.astype(target.dtype))


@pytest.mark.parametrize("source", ["f2", "f4", "f8"])
def test_a_cast_out_of_range_has_one_answer_on_both_tiers(tier, source):
    with np.errstate(all="ignore"):
        edges = np.array([sign * 2.0**n for n in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)]).astype(source)
    x = ms.asarray(np.resize(np.concatenate([edges, awkward_values(source)]), 331))
    results = ms.eval(*(x.astype(target) for target in INTEGERS))
    plans.force_tier("executor")
    for result in results:
        assert_same(result, x[::-1].astype(result.dtype).eval()[::-1])


@pytest.mark.parametrize("half", [np.dtype("f2"), BFLOAT16], ids=str)
def test_every_half_float_widens_and_every_midpoint_rounds_to_even(tier, half):
    values = np.arange(1 << 16, dtype="u2").view(half)
    with np.errstate(all="ignore"):
        wide = values.astype("f4")
        middles = wide[:-1] / 2 + wide[1:] / 2
        near = np.stack([middles, np.nextafter(middles, np.inf), np.nextafter(middles, -np.inf)])
        assert_same(ms.asarray(values).astype("f4"), wide)
        assert_same(ms.asarray(near).astype(half), near.astype(half))


def test_float64_rounds_to_float16_once(tier):
    assert ms.asarray([1 + 2.0**-11 + 2.0**-40] * 99).astype("f2").tolist() == [1 + 2.0**-10] * 99


def test_dropping_an_imaginary_part_warns_on_the_line_that_does_it():
    z = ms.asarray([1 + 2j])
    with pytest.warns(np.exceptions.ComplexWarning):
        real = z.astype("f8")
    assert real.tolist() == [1]


def test_float64_is_rounded_to_float16_once(tier):
    halves = np.arange(0x7C01, dtype="u2").view("f2").astype("f8")
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, 65520)
    near = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e-300, 1e-40, 1e300]])
    array = np.concatenate([near, -near, np.array([0x7FF0000000000001], "u8").view("f8")])
    with np.errstate(all="ignore"):
        assert_same(ms.asarray(array).astype("f2"), array.astype("f2"))


def test_wider_numbers_are_rounded_to_bfloat16_once(tier):
    bits = np.arange(0x7F7F, dtype="u2")
    ties = (bits.view(BFLOAT16).astype("f8") + (bits + 1).view(BFLOAT16).astype("f8")) / 2
    below, above = np.nextafter(ties, 0), np.nextafter(ties, np.inf)
    for near, expected in ((below, bits), (ties, bits + bits % 2), (above, bits + 1)):
        assert_same(ms.asarray([near, -near]).astype(BFLOAT16).view("u2"), [expected, expected | 0x8000])
    for dtype in ("i4", "u4", "i8", "u8"):
        assert_same(ms.full(99, 2**30 + 2**22 + 1, dtype).eval().astype(BFLOAT16), np.full(99, 2**30 + 2**23, BFLOAT16))
