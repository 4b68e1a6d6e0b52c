"""save_binary and load_binary on tensors and containers."""

import io
import json
import os
import struct
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from checks import DTYPES, assert_same, awkward_values
from operands import LAYOUTS, bytes_in_use, ramp

import mshadowpy as ms

GOLDEN = Path(__file__).resolve().parents[3] / "shared" / "golden" / "mshadow"
RAMP = np.arange(15, dtype="f4").reshape(3, 5)
RECORD = struct.pack("<2i", 3, 5) + RAMP.tobytes()


def golden(name):
    if not GOLDEN.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="no golden data beside the checkout"))]
    return [pytest.param(case, id=case["id"]) for case in json.loads((GOLDEN / "manifest.json").read_text())[name]]


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and reads three bytes at a time."""

    def __init__(self, data):
        self.source = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.source.readinto(memoryview(buffer).cast("B")[:3])


def saved(tensor, **options):
    stream = io.BytesIO()
    tensor.save_binary(stream, **options)
    return stream.getvalue()


@pytest.mark.parametrize("case", golden("streams"))
def test_golden_streams_load_and_save_back(case):
    data = (GOLDEN / case["file"]).read_bytes()
    stream, written = io.BytesIO(data), b""
    with np.load(GOLDEN / "cases.npz") as arrays:
        for record in case["tensors"]:
            container = ms.TensorContainer(dtype=record["dtype"], pad=record["padded"])
            options = {"index_dtype": case["index_type"]}
            container.load_binary(stream, ndim=len(record["shape"]), reversed_shape=case["reversed_shape"], **options)
            assert_same(container, arrays[record["key"]])
            written += saved(container, **options)
    assert stream.read() == b""
    assert case["reversed_shape"] or written == data


@pytest.mark.parametrize("case", golden("resize"))
def test_golden_resizes_give_mshadows_stride_wherever_it_allocates(case):
    """Where mshadow reuses a block it keeps the old stride, and we lay the rows out afresh."""
    container = ms.TensorContainer(dtype=case["dtype"], pad=case["pad"])
    for step in case["steps"]:
        capacity = container.capacity
        getattr(container, step["call"])(*([] if step["arg"] is None else [step["arg"]]))
        if step["call"] == "release":
            assert (container.shape, container.capacity) == ((0,), 0)
        elif step["call"] == "resize":
            assert list(container.shape) == step["shape"]
            if step["allocated"] and container.shape[-1] * container.itemsize < 256:
                assert container.stride == step["stride"]
            needed = len(container.flat_to_2d()) * container.stride * container.itemsize
            assert container.capacity == max(capacity, needed)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_record_is_the_shape_then_the_elements_in_c_order(layout):
    assert saved(LAYOUTS[layout](RAMP)) == RECORD
    assert saved(LAYOUTS[layout](RAMP - 1) + 1) == RECORD


@pytest.mark.parametrize(("index_dtype", "code"), [("int32", "i"), ("int64", "q"), ("uint32", "I")])
def test_index_dtypes_and_reversed_shapes(index_dtype, code):
    assert saved(ms.asarray(RAMP), index_dtype=index_dtype) == struct.pack(f"<2{code}", 3, 5) + RAMP.tobytes()
    container = ms.TensorContainer((1, 1))
    stream = io.BytesIO(struct.pack(f"<2{code}", 5, 3) + RAMP.tobytes())
    container.load_binary(stream, index_dtype=index_dtype, reversed_shape=True)
    assert_same(container, RAMP)
    assert container.stride == 8


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_records_follow_each_other(dtype):
    arrays = [np.resize(awkward_values(dtype), shape) for shape in [(3, 7), (0, 2), (3, 0), (5,), (0,), (2, 1, 3)]]
    stream = io.BytesIO(b"".join(saved(ms.asarray(array)) for array in arrays))
    container = ms.TensorContainer(dtype=dtype)
    for array in arrays:
        container.load_binary(stream, ndim=array.ndim)
        assert_same(container, array)
    with pytest.raises(EOFError):
        container.load_binary(stream)


def test_an_empty_container_must_be_told_the_rank():
    with pytest.raises(ValueError, match="ndim"):
        ms.TensorContainer().load_binary(io.BytesIO(RECORD))


@pytest.mark.parametrize("opener", [io.BytesIO, Trickle])
@pytest.mark.parametrize("make", [lambda: ms.TensorContainer((3, 5), 7), lambda: ms.full((3, 5), 7, "f4")])
def test_a_truncated_record_changes_nothing(opener, make):
    tensor = make()
    for length in range(1, len(RECORD)):
        sizes = (60, length - 8) if length >= 8 else (8, length)
        with pytest.raises(ms.FormatError, match=r"\b{}\b.*\b{}\b".format(*sizes)):
            tensor.load_binary(opener(RECORD[:length]))
        assert_same(tensor, np.full((3, 5), 7, "f4"))


@pytest.mark.parametrize("opener", [io.BytesIO, Trickle])
@pytest.mark.parametrize("shape", [(2**15, 2**15), (2**31 - 1, 2**31 - 1), (-1, 5)])
def test_a_header_that_asks_for_too_much_fails_before_a_large_allocation(opener, shape):
    container = ms.TensorContainer((1, 1), 7)
    ms.empty_cache()
    tracemalloc.start()
    try:
        with pytest.raises(ms.FormatError):
            container.load_binary(opener(struct.pack("<2i", *shape) + bytes(100)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + ms.memory_info().cached < 1 << 25
    assert container.tolist() == [[7]]


def test_short_reads_take_one_record_and_no_more():
    container, stream = ms.TensorContainer((1, 1)), Trickle(RECORD + b"end")
    container.load_binary(stream)
    assert_same(container, RAMP)
    assert stream.read() == b"end"


def test_a_record_crosses_a_pipe():
    array = np.arange(300 * 301, dtype="f4").reshape(300, 301)
    reading, writing = os.pipe()

    def send():
        with open(writing, "wb", buffering=0) as stream:
            ms.TensorContainer(array.shape, array).save_binary(stream)

    sender = threading.Thread(target=send)
    sender.start()
    container = ms.TensorContainer((1, 1))
    with open(reading, "rb", buffering=0) as stream:
        container.load_binary(stream)
    sender.join()
    assert_same(container, array)


def test_a_view_loads_in_place_and_needs_the_same_shape():
    tensor = ms.zeros((5, 6), "f4").eval()
    earlier = tensor + 1
    tensor[:, ::2].T.load_binary(io.BytesIO(RECORD))
    assert_same(tensor[:, ::2].T, RAMP)
    assert earlier.max() == 1
    with pytest.raises(ValueError, match=r"\(3, 5\).*\(5, 6\)"):
        tensor.load_binary(io.BytesIO(RECORD))


def test_a_loaded_container_can_stay_in_a_pending_expression():
    container = ms.TensorContainer((1, 1))
    container.load_binary(io.BytesIO(saved(ms.ones((99, 99), "f4"))))
    assert (container + 1).pending


def test_saving_a_pending_tensor_does_not_store_it_whole():
    class Sink:
        peak = written = 0

        def write(self, data):
            self.peak, self.written = max(self.peak, bytes_in_use()), self.written + memoryview(data).nbytes
            return memoryview(data).nbytes

    tensor, sink = ramp(4000.0)[:, None] + ramp(4000.0), Sink()
    before = bytes_in_use()
    tensor.save_binary(sink)
    assert sink.written == 8 + tensor.nbytes
    assert sink.peak - before < tensor.nbytes // 4


def test_saving_leaves_a_tensor_pending_even_if_it_alone_keeps_a_large_operand_alive():
    doubled = ms.asarray(np.ones(20_000_000, "f4")) * 2
    assert sum(piece.sum(dtype="f8") for piece in doubled.pieces(1 << 22)) == 40_000_000
    assert doubled.pending
