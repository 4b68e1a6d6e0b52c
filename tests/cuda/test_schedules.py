"""Each schedule gives the CPU's bits, and its kernels are PTX that NVIDIA's assembler accepts."""

import re

import numpy as np
import pytest
from checks import BFLOAT16, REALS, assert_same, awkward_values
from device_cases import CASES, maker, run_case
from simulator import to_ptx, toolkit

import mshadowpy as ms
from mshadowpy._ops.table import OPERATORS
from mshadowpy._runtime import plans
from mshadowpy._runtime.cuda import compiler
from mshadowpy._tensor.creation import positions

CONTRACTED_OR_INEXACT = re.compile(rb"\b(?:(?:add|sub|mul|mad)\.f\d\d|\S*\.(?:ftz|approx|full)\b|atom\.|red\.)")
INTEGER_DIVISION = re.compile(rb"\b(?:div|rem)\.[su]\d\d")


@pytest.fixture
def compiled(cuda, monkeypatch):
    """The IR of each kernel that the test loads."""
    texts, to_image = [], compiler.to_ptx
    monkeypatch.setattr(compiler, "to_ptx", lambda text: texts.append(text) or to_image(text))
    plans.force_tier(None)
    return texts


def assembled(text, architecture="sm_90"):
    return toolkit.assemble(to_ptx(text), architecture)


def symbols(texts):
    return [re.search(r"ptx_kernel void @(\w+)", text)[1] for text in texts]


@pytest.mark.parametrize("name", CASES)
def test_a_schedule_has_the_bits_of_the_cpu_and_assembles(cuda, compiled, name):
    for actual, expected in zip(run_case(name, cuda), run_case(name, "cpu"), strict=True):
        assert (actual.device, actual.strides) == (cuda, expected.strides)
        last = symbols(compiled)[-len(CASES[name][0].split()) :]
        assert_same(actual.to_device("cpu"), expected)
    assert last == CASES[name][0].split()
    for text in compiled[-len(last) :]:
        assert not CONTRACTED_OR_INEXACT.search(to_ptx(text))
        assert name == "integer division" or not INTEGER_DIVISION.search(to_ptx(text))
        assert assembled(text).local_bytes == 0


def test_aligned_arithmetic_moves_128_bits_and_is_not_contracted(cuda, compiled):
    w, g = (maker(cuda)(4096) for _ in range(2))
    w -= 0.1 * (g + 0.01 * w)
    (ptx,) = map(to_ptx, compiled)
    counts = [len(re.findall(word, ptx)) for word in (rb"ld.global.v4.[bf]32", rb"st.global.v4.[bf]32", rb"mul.rn.f32")]
    assert counts == [2, 1, 8]
    assert b"fma" not in ptx


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_100", "sm_120"])
def test_the_same_ptx_serves_every_generation(cuda, compiled, architecture):
    run_case("standardised", cuda)
    assert assembled(compiled[-1], architecture).registers <= 64


def test_offsets_beyond_32_bits(cuda, compiled):
    rows = ms.empty((5, 2**30 + 64), "u1", device=cuda)
    expected = maker("cpu")(5, 64, dtype="u1")
    rows[:, -64:] = expected
    corner = rows[::-1, -63:]
    assert_same((corner + corner[0]).to_device("cpu"), expected[::-1, 1:] + expected[-1, 1:])
    assert_same(corner.sum(1).to_device("cpu"), expected[::-1, 1:].sum(1))
    assert_same(corner.max(0).to_device("cpu"), expected[:, 1:].max(0))
    wide = [text for text in compiled if "i128" in text]
    assert wide and all(assembled(text).local_bytes == 0 for text in wide)
    assert not any(INTEGER_DIVISION.search(to_ptx(text)) for text in compiled)
    del rows, corner
    ms.empty_cache()


def test_more_than_2_to_the_31_elements(gpu):
    count = 2**31 + 5
    assert int(ms.broadcast_to(ms.ones(1, "u1", device=gpu).eval(), (count,)).sum()) == count
    marked = (ms.arange(count, device=gpu) % 251).astype("u1").eval()
    assert marked[-3:].tolist() == [position % 251 for position in range(count - 3, count)]


def test_a_sum_of_three_rounds_has_the_bits_of_the_cpu(cuda, compiled):
    actual, expected = (positions(2**26 + 4097, device).astype("f4").sum() for device in (cuda, "cpu"))
    assert_same(actual.to_device("cpu"), expected)
    assert symbols(compiled) == ["lanes_pieces", "lanes_pieces", "lanes"]


def test_hundreds_of_operands_fit_a_kernel(cuda, compiled):
    rows = maker("cpu")(300, 3, 10)
    on_device = rows.to_device(cuda)
    assert_same(sum(row[:, ::2] for row in on_device).to_device("cpu"), sum(row[:, ::2] for row in rows))
    assert assembled(max(compiled, key=len)).local_bytes == 0


def _results(names, x, y):
    """Those of the functions that have a form on these dtypes, by name."""
    results = {}
    for name in names:
        function = getattr(np, name)
        try:
            results[name] = function(*(x, y)[: function.nin])
        except TypeError:
            continue
    return results


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", BFLOAT16], ids=str)
def test_every_operator_has_the_bits_of_the_cpu_on_awkward_values(cuda, compiled, dtype):
    values = awkward_values(dtype)
    names = [name for name in OPERATORS if isinstance(getattr(np, name, None), np.ufunc)]
    if np.dtype(dtype).char not in "fd":  # the others compute math in float32
        names = [name for name in names if name == "power" or name not in OPERATORS or not OPERATORS[name].approximate]
    x, y = (ms.asarray(each) for each in np.meshgrid(values, values))
    actual = _results(names, x.to_device(cuda), y.to_device(cuda))
    assert len(actual) > 30
    ms.eval(*actual.values())
    for name, expected in _results(actual, x, y).items():
        assert_same(actual[name].to_device("cpu"), expected)
    for text in compiled:
        assert not CONTRACTED_OR_INEXACT.search(to_ptx(text))
        assembled(text)


def test_every_cast_has_the_bits_of_the_cpu(cuda):
    for source in [*REALS, BFLOAT16]:
        x = ms.asarray(awkward_values(source))
        on_device = x.to_device(cuda)
        for actual in ms.eval(*(on_device.astype(target) for target in [*REALS, BFLOAT16])):
            assert_same(actual.to_device("cpu"), x.astype(actual.dtype))


def test_doubles_round_to_halves_once(cuda):
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f8")
    ties = (halves[1:] + halves[:-1]) / 2
    doubles = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf), [65520, 1e300, 1e-300]])
    with np.errstate(all="ignore"):
        assert_same(ms.asarray(doubles, device=cuda).astype("f2").to_device("cpu"), doubles.astype("f2"))


@pytest.mark.parametrize("name", ["fmax", "fmin", "logaddexp"])
def test_forms_that_only_a_gpu_has_agree_with_numpy(cuda, name):
    x, y = np.meshgrid(*[awkward_values("f4")] * 2)
    actual = getattr(np, name)(ms.asarray(x, device=cuda), ms.asarray(y, device=cuda)).to_device("cpu")
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(actual, getattr(np, name)(x, y), rtol=2e-6, atol=1e-44)


def test_whole_powers_wrap_as_in_numpy(cuda):
    x = awkward_values("i4")
    assert_same((ms.asarray(x, device=cuda) ** 13).to_device("cpu"), x**13)
