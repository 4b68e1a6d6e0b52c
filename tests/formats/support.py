"""Streams, byte builders and comparisons for the tests of files. The builders follow the layouts, not our writers."""

import io
import json
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from mshadowpy._formats import registry
from mshadowpy._formats.arrays import split
from mshadowpy._formats.reader import Reader
from mshadowpy._formats.writer import Writer

ROOT = Path(__file__).resolve().parents[2]
GOLDEN = ROOT.parent / "shared" / "golden"
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
V1, V2, V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA


def golden_cases(folder, select):
    """Parameters from a manifest of reference files, or one skipped case where those files are absent."""
    manifest = GOLDEN / folder / "manifest.json"
    if not manifest.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="no golden data beside the checkout"))]
    return [pytest.param(case, id=case["file"]) for case in select(json.loads(manifest.read_text()))]


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and moves at most `step` bytes in a call."""

    def __init__(self, data=b"", step=7):
        self.buffer, self.step = io.BytesIO(data), step

    def readable(self):
        return True

    def writable(self):
        return True

    def readinto(self, target):
        return self.buffer.readinto(memoryview(target)[: self.step])

    def write(self, data):
        return self.buffer.write(data[: self.step])


class Pieces:
    """An array that can only be had piece by piece."""

    def __init__(self, array, piece_bytes=24):
        self.shape, self.dtype = array.shape, array.dtype
        self.pieces = lambda max_bytes: split(array, min(max_bytes, piece_bytes))


def read(source, format=None, *, skim=False, mmap=False):
    reader = Reader(io.BytesIO(source) if isinstance(source, bytes) else source)
    reader.skim = skim
    if mmap:
        reader.map_file()
    return registry.read(reader, format)


def load(source, format=None, **options):
    return read(source, format, **options).data


def dump(format, data, metadata=None, stream=None):
    target = io.BytesIO() if stream is None else stream
    registry.check_fits(format, data, metadata)
    registry.write(Writer(target), format, data, metadata)
    return target.getvalue() if stream is None else None


def ramp(shape, dtype="float32"):
    """Values that differ from their neighbours and read differently in the other byte order."""
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 113
    kind = np.dtype(dtype).kind
    return np.asarray(values % 3 == 0 if kind == "b" else values * (1 + 2j) if kind == "c" else values + 1, dtype)


def assert_same(actual, expected):
    """The same containers, names, order, shapes, dtypes and bits."""
    if isinstance(expected, dict | list):
        assert type(actual) is type(expected)
        if isinstance(expected, dict):
            assert list(actual) == list(expected)
            actual, expected = actual.values(), expected.values()
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other)
    elif expected is None:
        assert actual is None
    else:
        actual = np.asarray(actual)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert actual.tobytes() == expected.tobytes()


def mx_shape(shape):
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def mx_dense(array, flag=0, version=V2, context=(1, 0), shape=None):
    shape = array.shape if shape is None else shape
    if version == 0:
        head = struct.pack(f"<I{len(shape)}I", len(shape), *shape)
    else:
        head = struct.pack("<I", version) + (b"" if version == V1 else bytes(4)) + mx_shape(shape)
    return head + struct.pack("<iii", *context, flag) + array.tobytes()


def mx_sparse(shape, values, indices, indptr=None, stale=False):
    values = np.asarray(values, "f4")
    parts = [np.asarray(part, "i8") for part in (indptr, indices) if part is not None]
    stored = (0, *values.shape[1:]) if stale else values.shape
    head = struct.pack("<Ii", V2, len(parts)) + mx_shape(stored) + mx_shape(shape) + struct.pack("<iii", 1, 0, 0)
    head += b"".join(struct.pack("<i", 6) + mx_shape(part.shape) for part in parts)
    return head + values.tobytes() + b"".join(part.tobytes() for part in parts)


def mx_file(records, names=()):
    tail = struct.pack("<Q", len(names)) + b"".join(struct.pack("<Q", len(name)) + name for name in names)
    return struct.pack("<QQQ", 0x112, 0, len(records)) + b"".join(records) + tail


def java_text(text):
    return struct.pack(">H", len(text)) + text.encode()


def nd_buffer(mode, type_name, values, count=None):
    width = "q" if mode in ("LONG_SHAPE", "MIXED_DATA_TYPES") else "i"
    count = struct.pack(f">{width}", values.size if count is None else count)
    return java_text(mode) + count + java_text(type_name) + values.astype(values.dtype.newbyteorder(">")).tobytes()


def nd_array(buffer, shape, strides, mode="MIXED_DATA_TYPES", type_name="FLOAT", extra=0, order="c", count=None):
    info_type, dtype = ("LONG", "i8") if mode in ("LONG_SHAPE", "MIXED_DATA_TYPES") else ("INT", "i4")
    info = np.array([len(shape), *shape, *strides, extra, 1, ord(order)], dtype)
    return nd_buffer(mode, info_type, info) + nd_buffer(mode, type_name, buffer, count)


def nd_early(buffer, shape, strides, kind="real"):
    head = np.array([len(shape), *shape, *strides], ">i4").tobytes() + java_text("float") + java_text(kind)
    return head + nd_buffer("HEAP", "FLOAT", buffer)


def npy_bytes(array, **options):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), **options)
    return stream.getvalue()


def npy_with_header(header, elements):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header) + 1) + header.encode() + b"\n" + elements


def zip_bytes(members, method=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return stream.getvalue()


def mx2_sparse(name, layout, shape, **parts):
    """The members of a sparse array in MXNet 2's npz, malformed header and all."""
    header = f"{{'descr': '|s{len(layout)}{{'descr': '<i8', 'fortran_order': False, 'shape': (), }}"
    members = {f"{name}/{part}.npy": npy_bytes(array) for part, array in {**parts, "shape": shape}.items()}
    return members | {f"{name}/format.npy": npy_with_header(header, layout.encode())}
