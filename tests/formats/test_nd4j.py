import io
import zipfile

import numpy as np
import pytest
from formats.support import (
    BFLOAT16,
    GOLDEN,
    Trickle,
    assert_same,
    dump,
    golden_cases,
    java_text,
    load,
    nd_array,
    nd_buffer,
    nd_early,
    ramp,
    read,
    zip_bytes,
)

from mshadowpy._formats.errors import FormatError

A = ramp((2, 3))
FLAT = A.ravel()


@pytest.mark.parametrize("case", golden_cases("nd4j", lambda cases: [case for case in cases if "file" in case]))
def test_golden_files_load_and_current_streams_save_back(case):
    data = (GOLDEN / "nd4j" / case["file"]).read_bytes()
    with np.load(GOLDEN / "nd4j" / case["npz"]) as stored:
        expected = dict(stored) if case["kind"] == "model_zip" else stored["expected"]
    assert_same(load(data), expected)
    assert_same(load(Trickle(data), "nd4j"), expected)
    if case.get("mode") == "MIXED_DATA_TYPES" and "permuted" not in case["file"]:
        assert dump("nd4j", load(data)) == data


@pytest.mark.parametrize("mode", ["HEAP", "DIRECT", "JAVACPP", "LONG_SHAPE", "MIXED_DATA_TYPES"])
def test_strides_decide_the_layout_whatever_the_order_letter(mode):
    buffer = ramp((24,))
    assert_same(load(nd_array(buffer, (2, 3, 4), (1, 8, 2), mode)), buffer.reshape(3, 4, 2).transpose(2, 0, 1))
    assert_same(load(nd_array(buffer, (2, 1, 3), (12, 77, 2), mode, order="f")), buffer.reshape(2, 1, 12)[..., :6:2])


def test_old_streams_start_at_their_offset():
    assert_same(load(nd_array(FLAT, (3,), (-2,), "JAVACPP", extra=5)), FLAT[::-2])
    assert_same(load(nd_array(FLAT, (3,), (1,), "JAVACPP", extra=2)), FLAT[2:5])


def test_arrays_that_follow_each_other_load_as_a_list():
    assert_same(load(nd_early(FLAT, (3, 2), (1, 3)) + nd_array(FLAT, (6,), (1,))), [A.T, FLAT])


@pytest.mark.parametrize(
    ("dtype", "type_name", "bits"),
    [("f8", "DOUBLE", 16384), ("f2", "HALF", 4096), ("u2", "UINT16", 65536 + 8388608), ("?", "BOOL", 524288)],
)
def test_writes_the_current_stream(dtype, type_name, bits):
    array = ramp((2, 3), dtype)
    for value, strides, order in ((array, (3, 1), "c"), (array.T, (1, 3), "f"), (array.reshape(1, 6), (1, 1), "c")):
        expected = nd_array(array.ravel(), value.shape, strides, type_name=type_name, extra=bits, order=order)
        assert dump("nd4j", value) == expected


def test_bfloat16_is_the_top_half_of_a_big_endian_float():
    assert dump("nd4j", np.array([1.5, -2], BFLOAT16)).endswith(b"BFLOAT16\x3f\xc0\xc0\x00")


def test_a_scalar_may_have_longer_shape_information():
    info = nd_buffer("MIXED_DATA_TYPES", "LONG", np.array([0, 0, 0, 8192, 1, 99]))
    assert_same(load(info + nd_buffer("MIXED_DATA_TYPES", "FLOAT", FLAT[:1])), FLAT[0, ...])


def test_a_model_zip_gives_its_arrays_and_reports_the_rest():
    members = {
        "configuration.json": b"{}",
        "coefficients.bin": nd_array(FLAT, (1, 6), (1, 1)),
        "normalizer.bin": java_text("NORMALIZER") + bytes(9),
        "noParams.marker": b"",
    }
    contents = read(zip_bytes(members, zipfile.ZIP_DEFLATED))
    assert_same(contents.data, {"coefficients": FLAT[None]})
    assert contents.skipped == ["member 'configuration.json'", "member 'normalizer.bin'"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (nd_array(FLAT, (2, 3), (4, 1)), "reach from 0 to 6"),
        (nd_array(FLAT, (2, 3), (-3, 1)), "reach from -3"),
        (nd_array(FLAT, (2**20, 2**20), (0, 0)), f"buffer of {2**40} elements"),
        (nd_array(FLAT, (2, 3), (3, 1), count=2**50), "truncated"),
        (nd_array(FLAT, (2, 3), (3, 1), count=-6), "count of 0 or more"),
        (nd_array(FLAT, (2, 3), (3, 1), type_name="UTF8"), "numeric type .* found 'UTF8'"),
        (nd_array(FLAT, (2, 3), (3, 1), type_name="COMPRESSED"), "found 'COMPRESSED'"),
        (nd_array(FLAT, (2, 3), (3, 1), extra=8192 + 4), "compressed"),
        (nd_array(FLAT, (2, 3), (3, 1)) + b"\0\4JUNK", "allocation mode"),
        (nd_early(FLAT, (3,), (2,), "complex"), "found 'complex'"),
        (zip_bytes({"coefficients.bin": b"\0\4JUNK"}), "member 'coefficients.bin'"),
    ],
)
def test_bad_streams_name_their_fault(data, message):
    with pytest.raises(FormatError, match=f"^nd4j, byte .*{message}"):
        load(data)


@pytest.mark.parametrize(("data", "message"), [([], "empty list"), ([A, np.zeros((1,) * 33)], "32 axes")])
def test_what_nd4j_cannot_hold_is_refused_before_writing(data, message):
    stream = io.BytesIO()
    with pytest.raises(ValueError, match=message):
        dump("nd4j", data, stream=stream)
    assert not stream.getvalue()
