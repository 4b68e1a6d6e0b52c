import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from formats.support import BFLOAT16, Trickle, assert_same, dump, ramp

import mshadowpy as ms

A = ramp((2, 3))
SUFFIXES = {
    ".params": "mxnet",
    ".nd": "mxnet",
    ".nd4j": "nd4j",
    ".json": "nd4j-json",
    ".npy": "npy",
    ".NPZ": "npz",
    ".safetensors": "safetensors",
    ".other": "npy",
}
FORMATS = sorted(set(SUFFIXES.values()))
MAPPABLE = ["mxnet", "npy", "npz", "safetensors"]


def only(loaded):
    (tensor,) = loaded.values() if isinstance(loaded, dict) else loaded if isinstance(loaded, list) else [loaded]
    assert isinstance(tensor, ms.Tensor)
    return tensor


@pytest.mark.parametrize(("suffix", "format"), SUFFIXES.items())
def test_the_suffix_decides_on_saving_and_the_content_on_loading(tmp_path, suffix, format):
    path = tmp_path / f"w{suffix}"
    ms.save(path, ms.asarray(A))
    assert path.read_bytes() == dump(format, A)
    assert_same(only(ms.load(str(path.rename(tmp_path / "misnamed.json")))), A)


def test_several_tensors_default_to_npz_with_numpys_names(tmp_path):
    ms.save(tmp_path / "w", (A, ms.asarray(A.T), 2.5))
    assert_same(ms.load(tmp_path / "w"), {"arr_0": A, "arr_1": A.T, "arr_2": np.array(2.5)})


@pytest.mark.parametrize("format", FORMATS)
def test_padded_strided_and_pending_tensors_save_their_logical_values(format):
    array = ramp((5, 7))
    container = ms.TensorContainer(array.shape, array)
    for tensor, expected in (
        (container, array),
        (container.T, array.T),
        (container[::-2, 1:], array[::-2, 1:]),
        (container * 2 + 1, array * 2 + 1),
        ((container * 2).T, (array * 2).T),
        (container[:0] * 2, array[:0]),
        (container[0, 0] * 2, np.asarray(array[0, 0] * 2)),
    ):
        stream = io.BytesIO()
        ms.save(stream, tensor, format=format)
        assert_same(only(ms.load(stream.getvalue())), expected)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("source", [bytes, bytearray, memoryview, io.BytesIO, Trickle])
def test_loaded_tensors_own_their_memory(format, source):
    data = source(dump(format, A))
    tensor = only(ms.load(data, mmap=True, device="cpu"))
    tensor += 1
    assert_same(tensor, A + 1)
    if source is bytearray:
        assert data == dump(format, A)


@pytest.mark.parametrize("format", FORMATS)
def test_through_a_real_pipe(format):
    array = ramp((300, 301))
    reading, writing = os.pipe()

    def send():
        with open(writing, "wb", buffering=0) as stream:
            ms.save(stream, array, format=format)

    with ThreadPoolExecutor() as pool, open(reading, "rb", buffering=0) as stream:
        sent = pool.submit(send)
        assert_same(only(ms.load(stream)), array)
        sent.result()
        with pytest.raises(EOFError):
            ms.load(stream)


def test_none_and_bfloat16_survive_in_mxnet(tmp_path):
    data = {"none": None, "half": ramp((3,), BFLOAT16)}
    ms.save(tmp_path / "w.params", data)
    for mmap in (False, True):
        assert_same(ms.load(tmp_path / "w.params", mmap=mmap), data)


def test_metadata(tmp_path):
    path = tmp_path / "w.safetensors"
    ms.save(path, {"w": A}, metadata={"größe": "7"})
    assert ms.load_metadata(path) == ms.load_metadata(path.read_bytes()) == {"größe": "7"}
    assert ms.load_metadata(dump("safetensors", A)) == ms.load_metadata(dump("npy", A)) == {}


@pytest.mark.parametrize("format", MAPPABLE)
def test_a_mapped_tensor_is_a_read_only_view_of_the_file(tmp_path, format):
    path = tmp_path / "w"
    ms.save(path, A, format=format)
    mapped = only(ms.load(path, mmap=True))
    doubled = mapped * 2
    with open(path, "r+b") as file:
        file.seek(path.read_bytes().index(A.tobytes()))
        file.write(bytes(A.nbytes))
    assert_same([mapped, doubled], [A * 0, A * 2])
    with pytest.raises(ValueError, match="read-only"):
        mapped[0] = 1


@pytest.mark.parametrize("format", MAPPABLE)
def test_saving_over_a_mapped_file_is_safe(tmp_path, format):
    path, array = tmp_path / "w", ramp((300, 301))
    ms.save(path, array, format=format)
    mapped = only(ms.load(path, mmap=True))
    ms.save(path, mapped[:2], format=format)
    assert_same([mapped, only(ms.load(path))], [array, array[:2]])


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        (A.astype(BFLOAT16), {}, ValueError, "use format 'safetensors'"),
        ({"a\0": A}, {}, ValueError, "NUL"),
        (A, {"format": "mshadow"}, ValueError, "save_binary"),
        (A, {"metadata": {"k": "v"}}, ValueError, "cannot hold metadata"),
        (A, {"format": "safetensors", "metadata": {"k": 1}}, TypeError, "must be str"),
        ({1: A}, {}, TypeError, "names must be str"),
        ({"a": {"b": A}}, {}, TypeError, "got dict"),
        (None, {}, TypeError, "got NoneType"),
        (np.array(["text"]), {}, TypeError, "numbers or bools"),
        (np.ma.masked_equal(A, 1), {}, TypeError, "mask"),
    ],
)
def test_a_refused_save_leaves_the_old_file(tmp_path, data, options, error, message):
    path = tmp_path / "w"
    path.write_bytes(b"old")
    with pytest.raises(error, match=message):
        ms.save(path, data, **options)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ms.save(A, "w.npy"), TypeError, "path or a binary stream first"),
        (lambda: ms.save(io.StringIO(), A), TypeError, "'wb'"),
        (lambda: ms.load(io.StringIO("{}")), TypeError, "'rb'"),
        (lambda: ms.load(3), TypeError, "got int"),
        (lambda: ms.load(b""), EOFError, "at its end"),
        (lambda: ms.load(dump("npy", A)[:-3]), ms.FormatError, "expected 24 bytes .* found 21"),
        (lambda: ms.load(dump("npy", A), format="hdf5"), ValueError, "format must be one of"),
        (lambda: ms.load(dump("npy", A), device="tpu"), ValueError, "tpu"),
    ],
)
def test_bad_calls_say_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message):
        call()


MEASURED = """
import subprocess, sys
import mshadowpy as ms

def peak():
    with open("/proc/self/status") as status:
        sizes = dict(line.split()[:2] for line in status if line.endswith("kB\\n"))
    return int(sizes["VmHWM:"]) - int(sizes["RssFile:"]) << 10  # LLVM's code alone may map over 100 MB

before = peak()
{}
print((peak() - before) / w.nbytes)
"""
SAVE = """
w = ms.TensorContainer((50_000, 1001), 1.5).eval()
for format, tensor in (("npz", w), ("nd4j", w[::-1]), ("safetensors", w * 2 + 1)):
    with open("/dev/null", "wb") as sink:
        ms.save(sink, tensor, format=format)
"""
LOAD_FROM_PIPE = """
sender = "import sys, numpy as np, mshadowpy as ms; ms.save(sys.stdout.buffer, np.ones(50_000_000, 'f4'))"
with subprocess.Popen([sys.executable, "-c", sender], stdout=subprocess.PIPE) as process:
    w = ms.load(process.stdout)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("work", [SAVE, LOAD_FROM_PIPE], ids=["save", "load from a pipe"])
def test_there_is_never_a_second_copy(work):
    copies = float(subprocess.check_output([sys.executable, "-c", MEASURED.format(work)]))
    assert 0.9 < copies < 1.5
