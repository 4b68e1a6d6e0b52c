"""What holds for every format alike."""

import io
import pickle

import numpy as np
import pytest
from formats.support import BFLOAT16, Pieces, Trickle, assert_same, dump, load, ramp

from mshadowpy._formats.contents import values_of
from mshadowpy._formats.errors import FormatError
from mshadowpy._formats.registry import FORMATS

A = ramp((2, 3))
NAMED = [name for name, format in FORMATS.items() if "names" in format.holds]


@pytest.mark.parametrize(("format", "dtype"), [(name, d) for name in FORMATS for d in sorted(FORMATS[name].dtypes)])
def test_any_layout_of_any_dtype_comes_back(format, dtype):
    cube = ramp((3, 4, 5), dtype)
    views = [cube, cube.T, cube[::-1, :, ::2], cube.transpose(1, 0, 2), cube[0, 0, 0, ...], cube[:, :0], cube[:1, 0]]
    for view in [*views, np.broadcast_to(cube[0, 0], (2, 5))]:
        for saved in (view, Pieces(view, 32)):
            (loaded,) = values_of(load(dump(format, saved)))
            assert (loaded.shape, loaded.dtype) == (view.shape, view.dtype)
            assert np.array_equal(loaded, view)


@pytest.mark.parametrize("format", FORMATS)
def test_large_foreign_order_arrays_pass_through_pipes(format):
    array = np.arange(140_000, dtype=">f8").reshape(70, -1)[:, 1:]
    stream = Trickle(step=50_001)
    dump(format, array, stream=stream)
    assert_same(values_of(load(Trickle(stream.buffer.getvalue(), 50_001))), [array.astype("=f8")])


@pytest.mark.parametrize("format", [name for name in FORMATS if "json" not in name])
def test_listing_reads_no_elements(format, tmp_path):
    array = ramp((1000, 1000))
    (tmp_path / "f").write_bytes(dump(format, array))
    with open(tmp_path / "f", "rb") as file:
        read_before = bytes_read()
        (listed,) = values_of(load(file, skim=True))
        assert bytes_read() - read_before < array.nbytes // 4
    assert (listed.shape, listed.dtype) == (array.shape, array.dtype)


def bytes_read():
    try:
        with open("/proc/self/io") as counters:
            return int(counters.readline().split()[1])
    except OSError:
        pytest.skip("the system does not count bytes read")


@pytest.mark.parametrize("format", NAMED)
def test_names_are_only_text(format, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["../up", "/root", "a/", "a//b", "a\\b", "./a", "a", "A", "a.npy", "", " ", "\x1b[2J\n", "é" * 32_000]
    arrays = {name: np.array([index]) for index, name in enumerate([*names, "__MACOSX/a", "coefficients.bin"])}
    assert_same(load(dump(format, arrays)), arrays)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("format", "data", "metadata", "message"),
    [
        ("npz", {"a": A, "b": A.astype(BFLOAT16)}, None, "dtype 'bfloat16'; use format 'safetensors' or 'mxnet'$"),
        ("mxnet", [A, A.astype("i2")], None, "dtype 'int16'; use format 'npz'"),
        ("nd4j", A.astype("c16"), None, "dtype 'complex128'; use format 'npy' or 'npz'$"),
        ("nd4j", {"w": A}, None, "cannot hold names"),
        ("npy", [A], None, "cannot hold a list"),
        ("npz", [A, None], None, "cannot hold None; use format 'mxnet'$"),
        ("mxnet", A, {"k": "v"}, "cannot hold metadata; use format 'safetensors'$"),
        ("mxnet", [None], {"k": "v"}, "no one format"),
        ("npz", {"a": A, "b\0": A}, None, "NUL"),
        ("npz", {"a": A, "\udce9": A}, None, "not valid Unicode"),
        *[(format, {"a": A, "x" * 70_000: A}, None, "limit is 65531") for format in NAMED],
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_writing(format, data, metadata, message):
    stream = io.BytesIO()
    with pytest.raises(ValueError, match=message):
        dump(format, data, metadata, stream)
    assert not stream.getvalue()


@pytest.mark.parametrize(
    ("data", "hint"),
    [(b"\x1f\x8b\x08\0", "gzip"), (b"// a\n{}", "no comment"), (b"\2\0\0\0\3\0\0\0", "mshadow record")],
)
def test_unknown_bytes_get_a_hint(data, hint):
    with pytest.raises(FormatError, match=hint):
        load(data)


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"npy"}))
def test_a_given_format_is_not_second_guessed(format):
    with pytest.raises(FormatError, match=f"^{format}, byte"):
        load(dump("npy", A), format)


def test_errors_keep_their_fields_across_processes():
    error = pickle.loads(pickle.dumps(FormatError("expected more", "npy", 8)))
    assert (str(error), error.format, error.offset) == ("npy, byte 8: expected more", "npy", 8)
