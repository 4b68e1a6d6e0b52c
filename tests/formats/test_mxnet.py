import struct

import numpy as np
import pytest
from formats.support import (
    BFLOAT16,
    GOLDEN,
    V1,
    V2,
    V3,
    Trickle,
    assert_same,
    dump,
    golden_cases,
    load,
    mx_dense,
    mx_file,
    mx_shape,
    mx_sparse,
    ramp,
)

from mshadowpy._formats.errors import FormatError

A = ramp((2, 3))
FLAG_ORDER = ["f4", "f8", "f2", "u1", "i4", "i1", "i8", "?", "i2", "u2", "u4", "u8", BFLOAT16]


@pytest.mark.parametrize("case", golden_cases("mxnet", list))
def test_golden_files_load_and_dense_ones_save_back(case):
    data, records = (GOLDEN / "mxnet" / case["file"]).read_bytes(), case["arrays"]
    with np.load(GOLDEN / "mxnet" / "expected.npz") as stored:
        expected = [stored[record["key"]].view(record["dtype"]) if "key" in record else None for record in records]
    if case["kind"] == "dict":
        expected = {record["name"]: array for record, array in zip(records, expected, strict=True)}
    assert_same(load(data), expected)
    assert_same(load(Trickle(data)), expected)
    plain = all(r["version"] == 2 and r["stype"] in ("default", "none") for r in records)
    if (plain and all(r.get("context", [1, 0]) == [1, 0] for r in records)) or case["file"] == "v3_scalar.params":
        assert dump("mxnet", load(data)) == data


@pytest.mark.parametrize("version", [0, V1, V2, V3])
@pytest.mark.parametrize(("flag", "dtype"), list(enumerate(FLAG_ORDER)))
def test_every_version_and_dtype_loads_from_any_context(version, flag, dtype):
    array = ramp((2, 3), dtype)
    assert_same(load(mx_file([mx_dense(array, flag, version, context=(2, 1))])), [array])


def test_none_records_end_after_their_rank():
    nones = [bytes(4), struct.pack("<Ii", V1, 0), struct.pack("<Iii", V2, 0, 0), struct.pack("<Iii", V3, 0, -1)]
    assert_same(load(mx_file([*nones, mx_dense(A)])), [None] * 4 + [A])


def test_writes_v2_unless_a_scalar_needs_v3():
    empty, scalar = ramp((0, 3)), ramp(())
    assert dump("mxnet", {"b": A, "a": empty}) == mx_file([mx_dense(A), mx_dense(empty)], [b"b", b"a"])
    assert dump("mxnet", [A, scalar]) == mx_file([mx_dense(A, version=V3), mx_dense(scalar, version=V3)])
    for data in ([None, A], [None, scalar]):
        assert_same(load(dump("mxnet", data)), data)


@pytest.mark.parametrize("stale", [False, True])
def test_sparse_records_load_dense(stale):
    records = [
        mx_sparse((3, 2), [[1, 2], [3, 4]], [0, 2], stale=stale),
        mx_sparse((2, 3), [5, 6, 7], [2, 0, 1], [0, 2, 3], stale=stale),
        mx_sparse((1, 2), np.zeros((0, 2)), []),
        mx_sparse((1, 2), [], [], [0, 0]),
    ]
    expected = [[[1, 2], [0, 0], [3, 4]], [[6, 0, 5], [0, 7, 0]], [[0, 0]], [[0, 0]]]
    assert_same(load(mx_file(records)), [np.array(rows, "f4") for rows in expected])


def test_a_sparse_record_too_large_to_load_can_still_be_listed():
    data = mx_file([mx_sparse((2**40, 2), [[1, 2]], [7])])
    assert load(data, skim=True)[0].shape == (2**40, 2)
    with pytest.raises(FormatError, match="when dense"):
        load(data)


def test_names_that_are_not_utf8_survive():
    data = mx_file([mx_dense(A)], [b"caf\xe9"])
    assert dump("mxnet", load(data)) == data
    with pytest.raises(ValueError, match="same bytes"):
        dump("mxnet", {"é": A, "\udcc3\udca9": A})


def test_a_file_is_read_to_its_end_and_no_further():
    stream = Trickle(mx_file([mx_dense(A)], [b"w"]) + mx_file([]))
    assert_same(load(stream), {"w": A})
    assert load(stream) == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (mx_file([mx_dense(A)] * 2, [b"w", b"w"]), "'w' twice"),
        (mx_file([mx_dense(A)] * 2, [b"w"]), "0 or 2 names, found 1"),
        (mx_file([mx_dense(A)], [b"w"])[:-9] + struct.pack("<Q", 2**40), "name of at most"),
        (struct.pack("<QQQ", 0x112, 0, 2**60), "byte 24: truncated"),
        (mx_file([mx_dense(A, flag=13)]), "byte 60: expected a dtype flag from 0 to 12, found 13"),
        (mx_file([mx_dense(A, shape=(2**30, 3))]), f"expected {12 * 2**30} bytes"),
        (mx_file([mx_dense(A, shape=(-2, 3))]), "negative"),
        (mx_file([struct.pack("<Ii", V2, 0) + mx_shape((1,) * 65)]), "rank from 0 to 64, found 65"),
        (mx_file([struct.pack("<Ii", V2, 3)]), "storage type"),
        (mx_file([mx_sparse((2, 3), A, [0, 2])]), "row indices from 0 to 1"),
        (mx_file([mx_sparse((2, 3), A, [-1, 0])]), "row indices from 0 to 1"),
        (mx_file([mx_sparse((2, 3), A, [1, 1])]), "repeated"),
        (mx_file([mx_sparse((1, 3), [1, 2], [1, 1], [0, 2])]), "repeated"),
        (mx_file([mx_sparse((1, 3), [1], [3], [0, 1])]), "column indices"),
        (mx_file([mx_sparse((3, 3), [1, 2], [0, 1], [0, 2, 1, 2])]), "indptr"),
        (mx_file([mx_sparse((2, 3), [1, 2], [0, 1], [0, 2])]), "indptr of 3 entries"),
    ],
)
def test_bad_files_name_their_fault(data, message):
    with pytest.raises(FormatError, match=f"^mxnet, .*{message}"):
        load(data)
