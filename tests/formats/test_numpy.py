"""npy, npz and the zip layer under npz."""

import gzip
import io
import struct
import zipfile

import numpy as np
import pytest
from formats.support import (
    BFLOAT16,
    Trickle,
    assert_same,
    dump,
    load,
    mx2_sparse,
    npy_bytes,
    npy_with_header,
    ramp,
    read,
    zip_bytes,
)

from mshadowpy._formats.errors import FormatError

A = ramp((2, 3))
NPY = npy_bytes(A)


def numpy_load(data):
    with np.load(io.BytesIO(data)) as archive:
        return dict(archive)


@pytest.mark.parametrize("array", [A, A.T, A[:, ::2], ramp(()), ramp((0, 2), "?"), ramp((3,), "c8")])
def test_npy_has_the_bytes_of_np_save(array):
    assert dump("npy", array) == npy_bytes(array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f8", ">c8", ">i2", "?"])
def test_every_npy_version_order_and_byte_order_loads_native(version, dtype):
    array = ramp((2, 3), dtype).T
    assert_same(load(npy_bytes(array, version=version)), array.astype(array.dtype.newbyteorder("=")))


@pytest.mark.parametrize("descr", ["'<V2'", "'<b2'", "[('bfloat16', '<u2')]"])
def test_the_spellings_of_bfloat16(descr):
    array = ramp((3,), BFLOAT16)
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': (3,), }}"
    assert_same(load(npy_with_header(header, array.tobytes())), array)


def test_pickles_are_never_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(FormatError, match="nothing is ever unpickled"):
        load(npy_bytes(np.array([Marker()])))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpys_archives_load(save):
    arrays = {"b": A, "a/größe": A.T, "zeros": np.zeros(30_000_000, "u1"), "x.npy": ramp(())}
    stream = io.BytesIO()
    save(stream, **arrays)
    assert_same(load(stream.getvalue()), arrays)


def test_numpy_reads_our_archives_from_any_stream(tmp_path):
    arrays = {"b": A, "权重": A.T, "": ramp((0,))}
    slow = Trickle()
    dump("npz", arrays, stream=slow)
    with gzip.open(tmp_path / "gz", "wb") as compressed, open(tmp_path / "appended", "ab") as appended:
        dump("npz", arrays, stream=compressed)
        dump("npz", arrays, stream=appended)
    on_disk = gzip.decompress((tmp_path / "gz").read_bytes()), (tmp_path / "appended").read_bytes()
    for data in (dump("npz", arrays), slow.buffer.getvalue(), *on_disk):
        assert_same(numpy_load(data), arrays)
        assert_same(load(data), arrays)


def test_more_members_than_a_plain_zip_can_count():
    names = list(map(str, range(65_540)))
    assert list(load(zip_bytes(dict.fromkeys(names[1:], b"") | {"0.npy": NPY}))) == ["0"]


def test_an_archive_in_the_middle_of_a_stream():
    stream = io.BytesIO()
    dump("npy", A, stream=stream)
    dump("npz", {"w": A}, stream=stream)
    for source in (io.BytesIO(stream.getvalue()), Trickle(stream.getvalue())):
        assert_same([load(source), load(source)], [A, {"w": A}])
        with pytest.raises(EOFError):
            load(source)


def test_mxnet_2_sparse_members_load_dense():
    members = mx2_sparse("rows", "row_sparse", [3, 3], data=A, indices=[0, 2])
    members |= {"w.npy": NPY, **mx2_sparse("a/m", "csr", [2, 2], data=[7], indptr=[0, 0, 1], indices=[0])}
    expected = {"rows": np.insert(A, 1, 0, axis=0), "w": A, "a/m": np.array([[0, 0], [7, 0]])}
    assert_same(load(zip_bytes(members)), expected)
    assert [array.shape for array in load(zip_bytes(members), skim=True).values()] == [(3, 3), (2, 3), (2, 2)]


def test_dense_arrays_named_like_sparse_parts_stay_apart():
    arrays = {f"w/{part}": np.frombuffer(b"csr", "u1") for part in ("data", "indices", "indptr", "shape", "format")}
    assert_same(load(dump("npz", arrays)), arrays)


def test_a_folder_zipped_by_hand():
    contents = read(zip_bytes({"run/": b"", "run/w.npy": NPY, "__MACOSX/run/._w.npy": b"\0\5\x16\7", "run/a": b"hi"}))
    assert_same(contents.data, {"run/w": A})
    assert len(contents.skipped) == 2


def patched(data, marker, skip, patch):
    at = data.index(marker) + skip
    return data[:at] + patch + data[at + len(patch) :]


TWO = zip_bytes({"a.npy": NPY, "b.npy": NPY})
ENTRY = b"PK\1\2"  # the first entry of the directory


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (NPY[:-3], "npy, byte 128: truncated: expected 24 bytes .* found 21"),
        (npy_bytes(["text"]), "numeric or bool dtype, found dtype.'<U4'"),
        (npy_bytes(np.zeros(2, "V2")), "numeric or bool"),
        (b"\x93NUMPY\2\0\xff\xff\xff\x7f", "header of at most"),
        (npy_with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", b""), "negative"),
        (npy_with_header("{'descr': (", b""), "valid header"),
        (TWO.replace(b"b.npy", b"a.npy"), "'a.npy' twice"),
        (zip_bytes({"a.npy": NPY, "a": NPY}), "'a' twice"),
        (zip_bytes({"a.npy": b"not an array"}), "member 'a.npy'"),
        (zip_bytes({"a.npy": NPY + b"more"}), "end with its array"),
        (zip_bytes({"data.pkl": b"\x80\2"}), "found none; it starts with member 'data.pkl'"),
        (zip_bytes({"a.npy": NPY}, zipfile.ZIP_BZIP2), "stored or deflated"),
        (zip_bytes(mx2_sparse("w", "csr", [1, 1], data=[1], indices=[0])), "'w/indptr.npy'"),
        (patched(TWO, A.tobytes(), 0, b"\1"), "CRC"),
        (patched(TWO, ENTRY, 8, b"\1"), "encrypted"),
        (patched(TWO, ENTRY, 24, struct.pack("<I", 2**31)), "at most 152 bytes"),
        (patched(TWO, ENTRY, 20, struct.pack("<II", 300, 300)), "overlaps"),
        (patched(TWO, ENTRY, 32, b"\xff"), "should list 2 members"),
        (TWO + zip_bytes({"c.npy": NPY}), f"starts at byte {len(TWO)}"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_their_fault(data, message):
    with pytest.raises(FormatError, match=message):
        load(data)
