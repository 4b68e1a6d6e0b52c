import io
import json
import struct
import sys

import numpy as np
import pytest
from formats.support import BFLOAT16, assert_same, dump, load, ramp, read
from safetensors import deserialize
from safetensors import numpy as library

from mshadowpy._formats.errors import FormatError

ARRAYS = {
    "odd": ramp((3,), "u1"),
    "权重": ramp((2, 3)).T,
    "scalar": ramp((), "f8"),
    "empty": ramp((0, 2), "i2"),
    "mask": ramp((5,), "?"),
    "z": ramp((2,), "c8"),
}


def with_header(header, elements):
    return struct.pack("<Q", len(header)) + header.encode() + elements


def entry(dtype, shape, *offsets):
    return json.dumps({"dtype": dtype, "shape": shape, "data_offsets": offsets})


def test_the_library_reads_what_we_write():
    data = dump("safetensors", ARRAYS)
    theirs = library.load(data)
    assert_same({name: theirs[name] for name in ARRAYS}, ARRAYS)
    half = ramp((2,), BFLOAT16)
    assert deserialize(dump("safetensors", half)) == [
        ("arr_0", {"dtype": "BF16", "shape": [2], "data": half.tobytes()})
    ]


def test_we_read_what_the_library_writes():
    contents = read(library.save({name: array.copy() for name, array in ARRAYS.items()}, {"step": "7"}))
    assert_same({name: contents.data[name] for name in ARRAYS}, ARRAYS)
    assert contents.metadata == {"step": "7"}


def test_every_tensor_is_aligned(tmp_path):
    (tmp_path / "f").write_bytes(dump("safetensors", ARRAYS))
    with open(tmp_path / "f", "rb") as file:
        assert all(array.flags.aligned for array in load(file, mmap=True).values())


@pytest.mark.parametrize("length", [0x112, ord("{"), 0x0400, 0x1000])
def test_header_lengths_that_look_like_another_format(length):
    header = f'{{"w":{entry("U8", [1], 0, 1)}}}'.ljust(length)
    assert_same(load(with_header(header, b"\7")), {"w": np.array([7], "u1")})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (with_header(f'{{"w":{entry("U8", [1], 0, 1)},"w":{entry("I8", [1], 0, 1)}}}', b"\1"), "'w' twice"),
        (with_header(f'{{"w":{entry("F32", [2], 0, 8)}}}', bytes(5)), "expected 8 bytes .* found 5"),
        (with_header(f'{{"w":{entry("F32", [3], 0, 8)}}}', bytes(8)), "valid header"),
        (with_header(f'{{"a":{entry("U8", [2], 0, 2)},"b":{entry("U8", [2], 1, 3)}}}', bytes(3)), "valid header"),
        (with_header(f'{{"w":{entry("F8_E4M3", [1], 0, 1)}}}', b"\1"), "for 'w', found F8_E4M3"),
        (struct.pack("<Q", 2**31) + b"{}", "header of at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_their_fault(data, message):
    with pytest.raises(FormatError, match=f"^safetensors, byte .*{message}"):
        load(data)


def test_the_reserved_name_is_refused_before_writing():
    stream = io.BytesIO()
    with pytest.raises(ValueError, match="reserves"):
        dump("safetensors", {"__metadata__": ramp((1,))}, stream=stream)
    assert not stream.getvalue()


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(ImportError, match=r"mshadowpy\[safetensors\]"):
        load(dump("safetensors", ARRAYS))
