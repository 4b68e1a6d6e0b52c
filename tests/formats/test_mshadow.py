import gzip
import io
import os
import struct

import numpy as np
import pytest
from formats.support import BFLOAT16, GOLDEN, Trickle, assert_same, golden_cases, ramp

from mshadowpy._formats.errors import FormatError
from mshadowpy._formats.mshadow import read_record, write_record

STREAMS = {
    "memory": io.BytesIO,
    "short reads": Trickle,
    "gzip": lambda data: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(data))),
}
each_stream = pytest.mark.parametrize("opened", STREAMS.values(), ids=STREAMS)


def padded(shape, dtype):
    return np.zeros((*shape[:-1], shape[-1] + 3), dtype)[..., :-3] if shape else np.empty((), dtype)


def never(shape, dtype):
    pytest.fail(f"allocated {shape}")


def record(array):
    return struct.pack(f"<{array.ndim}i", *array.shape) + array.tobytes()


@pytest.mark.parametrize("case", golden_cases("mshadow", lambda manifest: manifest["streams"]))
def test_golden_streams_load_and_save_back(case):
    data = (GOLDEN / "mshadow" / case["file"]).read_bytes()
    source, target = io.BytesIO(data), io.BytesIO()
    with np.load(GOLDEN / "mshadow" / "cases.npz") as expected:
        for tensor in case["tensors"]:
            kind = np.dtype(tensor["dtype"]), len(tensor["shape"])
            array = read_record(source, *kind, case["index_type"], case["reversed_shape"], padded)
            assert_same(array, expected[tensor["key"]])
            write_record(target, array, case["index_type"])
    assert (target.getvalue() == data) or case["reversed_shape"]


@each_stream
@pytest.mark.parametrize("dtype", ["float32", "bool", "complex128", BFLOAT16])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (5,), (2, 3, 4)])
def test_reads_one_record_and_no_byte_more(opened, dtype, shape):
    array = ramp(shape, dtype)
    stream = opened(record(array) + b"next")
    assert_same(read_record(stream, array.dtype, array.ndim, "int32", False, padded), array)
    assert stream.read() == b"next"


@pytest.mark.parametrize("shape", [(4200, 1001), (2, 2_200_001)])
@pytest.mark.parametrize("allocate", [np.empty, padded])
def test_records_larger_than_any_piece(shape, allocate):
    array = np.arange(np.prod(shape), dtype="i4").reshape(shape)
    source = padded(shape, array.dtype)
    source[...] = array
    target = io.BytesIO()
    write_record(target, source, "int32")
    assert target.getvalue() == record(array)
    for stream in (io.BytesIO(record(array)), Trickle(record(array), 300_007)):
        assert_same(read_record(stream, array.dtype, 2, "int32", False, allocate), array)


@pytest.mark.parametrize("allocate", [np.empty, padded])
def test_threads_share_a_large_file(tmp_path, allocate):
    array = np.arange(17_000_000, dtype="i4").reshape(-1, 1000)
    path = tmp_path / "w"
    path.write_bytes(b"head" + record(array) + b"next")

    def cut_meanwhile(shape, dtype):
        os.truncate(path, 12 + 50_000_000)
        return allocate(shape, dtype)

    with open(path, "rb") as file:
        file.read(4)
        assert np.array_equal(read_record(file, array.dtype, 2, "int32", False, allocate, threads=3), array)
        assert file.read() == b"next"
        file.seek(4)
        with pytest.raises(FormatError, match=r"expected 68000000 bytes .* found 50000000"):
            read_record(file, array.dtype, 2, "int32", False, cut_meanwhile, threads=3)
    path.unlink()


def test_writes_logical_order_through_short_writes():
    stream = Trickle(step=5)
    write_record(stream, np.arange(6, dtype=">i2").reshape(2, 3).T, np.int64)
    assert stream.buffer.getvalue() == struct.pack("<2q6h", 3, 2, 0, 3, 1, 4, 2, 5)


def test_reversed_shape():
    array = ramp((2, 3))
    stream = io.BytesIO(struct.pack("<2I", 3, 2) + array.tobytes())
    assert_same(read_record(stream, array.dtype, 2, "uint32", True, np.empty), array)


def test_a_shape_beyond_the_index_type_is_refused_before_writing():
    stream = io.BytesIO()
    with pytest.raises(ValueError, match="int64"):
        write_record(stream, np.broadcast_to(np.uint8(1), (2**31,)), "int32")
    with pytest.raises(ValueError, match="index_dtype"):
        write_record(stream, ramp((2,)), "int16")
    assert not stream.getvalue()


@each_stream
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (struct.pack("<2q", 2, 3) + bytes(21), "byte 16: truncated: expected 24 bytes .* found 21"),
        (bytes(5), "byte 0: truncated: expected 16 bytes .* found 5"),
        (struct.pack("<2q", -2, -3) + bytes(24), "negative"),
        (struct.pack("<2q", 2**40, 2**40), "at most"),
        (struct.pack("<2q", 0, 2**62), "at most"),
        (struct.pack("<2q", 2**20, 2**20) + bytes(9), f"expected {2**42} bytes .* found 9"),
    ],
)
def test_bad_records_are_refused_before_allocation(opened, data, message):
    with pytest.raises(FormatError, match=message):
        read_record(opened(data), np.dtype("f4"), 2, "int64", False, never)


@each_stream
@pytest.mark.parametrize("ndim", [0, 2])
def test_a_clean_end_is_eof(opened, ndim):
    with pytest.raises(EOFError):
        read_record(opened(b""), np.dtype("f4"), ndim, "int32", False, never)


def test_a_cut_gzip_stream_is_not_a_clean_end():
    data = gzip.compress(record(ramp((40, 50))))
    for length in (5, 15, len(data) // 2):
        with pytest.raises(FormatError, match="truncated"):
            read_record(gzip.GzipFile(fileobj=io.BytesIO(data[:length])), np.dtype("f4"), 2, "int32", False, never)


def test_a_gzip_file_is_not_held_to_its_compressed_size(tmp_path):
    array = np.zeros((300, 300), "f4")
    with gzip.open(tmp_path / "w.gz", "wb") as stream:
        write_record(stream, array, "int32")
    with gzip.open(tmp_path / "w.gz") as stream:
        assert_same(read_record(stream, array.dtype, 2, "int32", False, np.empty), array)


@each_stream
def test_stored_bools_become_0_or_1(opened):
    array = read_record(opened(struct.pack("<i4B", 4, 0, 1, 2, 255)), np.dtype(bool), 1, "int32", False, np.empty)
    assert array.tobytes() == b"\0\1\1\1"


def test_streams_that_would_block_are_not_taken_for_finished():
    class Stalled(io.RawIOBase):
        readinto = write = staticmethod(lambda data: None)

    with pytest.raises(BlockingIOError):
        read_record(Stalled(), np.dtype("f4"), 1, "int32", False, never)
    with pytest.raises(BlockingIOError):
        write_record(Stalled(), ramp((2,)), "int32")
