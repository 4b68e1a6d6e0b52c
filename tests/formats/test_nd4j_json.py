import base64
import json

import numpy as np
import pytest
from formats.support import assert_same, dump, load, nd_array, ramp

from mshadowpy._formats.errors import FormatError

A = ramp((2, 3))
TEXT = {"dataType": "FLOAT", "shape": [2, 3], "data": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]}
BUFFER = {
    "dataBuffer": [1.0, 4.0, 2.0, 5.0, 3.0, 6.0],
    "shapeField": [2, 3],
    "strideField": [1, 2],
    "offsetField": 0,
    "typeField": "real",
    "rankField": 2,
    "numElements": 6,
    "orderingField": "f",
}
STREAM = nd_array(A.ravel(), (2, 3), (3, 1), extra=8192)
BASE64 = {"array": base64.b64encode(STREAM).decode()}


def parse(document):
    return load(json.dumps(document).encode())


def text(type_name, *values):
    return {"dataType": type_name, "shape": [len(values)], "data": list(values)}


@pytest.mark.parametrize(
    ("format", "document", "array"),
    [("nd4j-json", TEXT, A), ("nd4j-json-buffer", BUFFER, A.astype("f8", "F")), ("nd4j-json-base64", BASE64, A)],
)
def test_each_form_is_read_and_written(format, document, array):
    assert_same(parse(document), array)
    assert list(json.loads(dump(format, array)).items()) == list(document.items())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("lead", ["", "\r\n" * 20])
def test_files_as_editors_save_them(encoding, lead):
    pretty = json.dumps({**TEXT, "note": "größe"}, indent="\t", sort_keys=True, ensure_ascii=False)
    assert_same(load((lead + pretty.replace("\n", "\r\n") + "\r\n").encode(encoding)), A)


def test_numbers_as_other_tools_spell_them():
    floats = b'{"dataType":"FLOAT","shape":[7.0],"data":[1,-0,1.5E2,"NaN","-Infinity",NaN,Infinity]}'
    assert_same(load(floats), np.array([1, -0.0, 150, np.nan, -np.inf, np.nan, np.inf], "f4"))
    assert_same(parse(text("LONG", 2**63 - 1, 3.0, str(2**62 + 1))), np.array([2**63 - 1, 3, 2**62 + 1]))
    assert_same(parse(text("DOUBLE", "-1.5e3", "2")), np.array([-1500.0, 2]))
    assert_same(parse(text("BOOL", True, 0, 1)), np.array([True, False, True]))


def test_what_is_written_is_strict_json_and_exact():
    array = np.array([np.nan, np.inf, -np.inf, -0.0, 0.1, 1e-45, 7.038531e-26], "f4")
    data = dump("nd4j-json", array)
    assert json.loads(data, parse_constant=pytest.fail)["data"][:3] == ["NaN", "Infinity", "-Infinity"]
    assert_same(load(data), array)


def test_several_arrays_load_as_a_list():
    assert_same(parse([TEXT, BASE64]), [A, A])
    assert_same(load(f"{json.dumps(TEXT)}\n{json.dumps(BASE64)}\n".encode()), [A, A])
    assert parse([]) == []


def test_base64_with_line_breaks_or_the_url_alphabet():
    array = np.array([0xFB, 0xFF, 0xFE] * 3 + [1], "u1")
    stream = nd_array(array, (10,), (1,), type_name="UBYTE")
    for encoded in (base64.encodebytes(stream), base64.urlsafe_b64encode(stream).rstrip(b"=")):
        assert_same(parse({"array": encoded.decode()}), array)


def test_buffers_with_an_offset_without_a_type_or_complex():
    vector = {"dataBuffer": [1, 2, 3, 4], "shapeField": [2], "strideField": [2]}
    assert_same(parse({**vector, "offsetField": 1}), np.array([2.0, 4.0]))
    assert_same(parse({**vector, "typeField": "complex"}), np.array([1 + 2j, 3 + 4j]))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({**TEXT, "shape": [2, 4]}, "8 values .* found 6"),
        ({**TEXT, "shape": [-2, -3]}, "lengths in 'shape'"),
        ({**TEXT, "dataType": "UTF8"}, "found 'UTF8'"),
        ({"dataType": "FLOAT", "data": []}, "'shape', found no such key"),
        (text("FLOAT", 1, None), "index 1, found None"),
        (text("FLOAT", "1,5"), "index 0, found '1,5'"),
        (text("FLOAT", True), "found True"),
        (text("HALF", 1, 1e6), "fits float16 .* index 1"),
        (text("DOUBLE", 10**400), "fit float64"),
        (text("INT", 1.5), "integer .* found 1.5"),
        (text("LONG", 1e18), "integer"),
        (text("UBYTE", 1, 256), "0 to 255 .* index 1"),
        (text("BOOL", 2), "0 to 1"),
        ({**BUFFER, "strideField": [1, 3]}, "within the buffer"),
        ({**BUFFER, "numElements": 5}, "'numElements' to be 6"),
        ({"array": "no!"}, "base64"),
        ({"array": base64.b64encode(STREAM[:-1]).decode()}, "truncated"),
        ([TEXT, {"weights": []}], r"item 1: .* keys \['weights'\]"),
    ],
)
def test_bad_documents_name_their_fault(document, message):
    with pytest.raises(FormatError, match=f"^nd4j-json, byte 0: .*{message}"):
        parse(document)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{"é": 1,\n oops}'.encode(), r"byte 11: .*\(line 2, column 2\)"),
        (b'{"data": [], "data": []}', "'data' twice"),
        (b'{"caf\xe9": 1}', "byte 5: expected utf-8"),
        (b"[" * 100_000, "nested less deeply"),
    ],
    ids=["syntax", "repeated key", "encoding", "depth"],
)
def test_bad_json_is_located(data, message):
    with pytest.raises(FormatError, match=message):
        load(data)
