"""DLPack and the CUDA array interface on a GPU: with stand-ins for other libraries, and with PyTorch and CuPy."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from checks import BFLOAT16, assert_same

import mshadowpy as ms
from mshadowpy.dlpack import _described

ARRAY = np.arange(12, dtype="f4").reshape(3, 4)


class Producer:
    """Offers a tensor through DLPack alone. An `old` one knows no version."""

    def __init__(self, tensor, old=False):
        self.tensor, self.old, self.streams = tensor, old, []

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream=None, **options):
        if self.old and options:
            raise TypeError("unexpected keyword")
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=stream, **options)


class Described:
    """Offers a tensor through the CUDA array interface alone."""

    def __init__(self, tensor, **changes):
        self.tensor = tensor
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__ | changes


IMPORTS = {
    "dlpack": lambda tensor: ms.from_dlpack(Producer(tensor)),
    "interface": lambda tensor: ms.asarray(Described(tensor[...]), copy=False),
}


def is_private(tensor):
    """Only memory that no other library can write is left inside a pending expression."""
    return tensor[...].copy().pending


def read_on(simulated, stream, address, count):
    """Read floats as another library would: through the driver, on its own stream."""
    result, handle = np.empty(count, "f4"), ctypes.c_void_p(stream)
    target, size = ctypes.c_void_p(result.ctypes.data), ctypes.c_size_t(result.nbytes)
    assert simulated.library.cuMemcpyDtoHAsync_v2(target, ctypes.c_void_p(address), size, handle) == 0
    return result, lambda: simulated.library.cuStreamSynchronize(handle)


@pytest.mark.parametrize("way", IMPORTS)
def test_memory_is_shared_both_ways_with_its_strides(cuda, way):
    x = ms.TensorContainer((3, 3), ARRAY[:, :3], device=cuda)
    shared = IMPORTS[way](x.T[::-1])
    assert (shared.device, shared.strides) == (cuda, (-4, 16))
    before = x * 2
    assert not is_private(x) and not is_private(shared)
    shared += 1
    x[0, 0] = 50
    expected = ARRAY[:, :3] + 1
    expected[0, 0] = 50
    assert_same(shared.to_device("cpu"), expected.T[::-1])
    assert_same(before.to_device("cpu"), ARRAY[:, :3] * 2)
    del shared
    assert is_private(x)


@pytest.mark.parametrize("way", IMPORTS)
def test_an_import_outlives_a_resize_and_keeps_its_work_safe(cuda, way):
    x = ms.TensorContainer((3, 4), ARRAY, device=cuda)
    shared = IMPORTS[way](x)
    x.resize((3, 4), 0)
    with ms.Stream(cuda):
        doubled = shared * 2
    del shared
    assert ms.full((3, 4), 9, "f4", device=cuda).tolist() == [[9] * 4] * 3
    assert_same(doubled.to_device("cpu"), ARRAY * 2)


@pytest.mark.parametrize("way", IMPORTS)
def test_an_import_waits_for_the_producers_stream(cuda, way):
    x = ms.asarray(ARRAY, device=cuda)
    with ms.Stream(cuda):
        x += 1
    with ms.Stream(cuda):
        assert_same(IMPORTS[way](x).to_device("cpu"), ARRAY + 1)


@pytest.mark.parametrize("way", IMPORTS)
def test_read_only_empty_and_scalar_tensors_cross(cuda, way):
    x = ms.asarray(ARRAY, device=cuda)
    assert not IMPORTS[way](ms.broadcast_to(x, (2, 3, 4))).flags.writeable
    assert is_private(x)
    for tensor, expected in ((x[:0], ARRAY[:0]), (x.sum(), ARRAY.sum())):
        assert_same(IMPORTS[way](tensor).to_device("cpu"), expected)


def test_a_capsule_names_the_gpu_and_the_producer_is_told_the_stream(cuda):
    x = ms.asarray(ARRAY.astype(BFLOAT16), device=cuda)
    assert x.__dlpack_device__() == (2, 0)
    for capsule in (x.__dlpack__(), x.__dlpack__(max_version=(1, 0), dl_device=(2, 0), stream=-1)):
        assert (tuple(_described(capsule).device), _described(capsule).code) == ((2, 0), 4)
    producer, stream = Producer(x, old=True), ms.Stream(cuda)
    ms.from_dlpack(producer)
    with stream:
        assert_same(ms.from_dlpack(producer).to_device("cpu"), ARRAY.astype(BFLOAT16))
    assert producer.streams == [1, stream.handle]


@pytest.mark.parametrize("given", [None, 1, 2, "its own"])
def test_the_consumers_stream_waits_for_ours_and_our_pool_for_the_consumer(simulated, cuda, given):
    ms.empty_cache()
    foreign = ms.Stream(cuda)
    stream = foreign.handle if given == "its own" else given
    with ms.Stream(cuda):
        x = ms.asarray(ARRAY, device=cuda)
        x += 1
        capsule = x.__dlpack__(stream=stream)
        seen, finish = read_on(simulated, stream or 1, _described(capsule).data, 12)
        del x, capsule
        assert ms.full(12, 9, "f4", device=cuda).tolist() == [9] * 12
    finish()
    assert seen.tolist() == list(range(1, 13))


def test_the_interface_is_version_3_and_ready_on_its_stream(simulated, cuda):
    with ms.Stream(cuda):
        x = ms.asarray(ARRAY, device=cuda) + 1
        interface = x.__cuda_array_interface__
    address = interface["data"][0]
    expected = {"version": 3, "shape": (3, 4), "typestr": "<f4", "data": (address, False), "strides": None, "stream": 1}
    assert interface == expected
    seen, finish = read_on(simulated, 1, address, 12)
    finish()
    assert seen.tolist() == list(range(1, 13))
    assert not hasattr(ms.ones(1, device="cpu_pinned"), "__cuda_array_interface__")


def test_an_interface_that_names_a_stream_is_waited_for(cuda):
    x, stream = ms.asarray(ARRAY, device=cuda), ms.Stream(cuda)
    described = Described(x, stream=stream.handle)
    with stream:
        x += 1
    assert_same(ms.asarray(described, copy=False).to_device("cpu"), ARRAY + 1)


def test_asarray_copies_a_foreign_array_by_default_and_lets_it_go(cuda):
    x = ms.asarray(ARRAY, device=cuda)
    described = Described(x[...])
    copied, on_host, alive = ms.asarray(described, "f8"), ms.asarray(described, device="cpu"), weakref.ref(described)
    del described
    gc.collect()
    x[...] = 0
    assert alive() is None and is_private(copied)
    assert_same(copied.to_device("cpu"), ARRAY.astype("f8"))
    assert_same(on_host, ARRAY)


def test_dlpack_copies_between_devices_only_when_asked(cuda):
    x = ms.asarray(ARRAY, device=cuda)
    assert_same(ms.from_dlpack(Producer(x), device="cpu"), ARRAY)
    assert ms.from_dlpack(ARRAY, device=cuda).device == ms.from_dlpack(ms.asarray(ARRAY), device=cuda).device == cuda
    copied = ms.from_dlpack(Producer(x), copy=True)
    copied += 1
    assert_same(x.to_device("cpu"), ARRAY)
    with pytest.raises((RuntimeError, BufferError), match="device"):
        np.from_dlpack(x)
    with pytest.raises(BufferError):
        ms.from_dlpack(Producer(x), device="cpu", copy=False)
    with pytest.raises(ValueError, match="avoid a copy"):
        ms.from_dlpack(ARRAY, device=cuda, copy=False)


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"stream": 0}, ValueError, "default stream is 1"),
        ({"mask": ARRAY}, TypeError, "masked"),
        ({"typestr": ">f4"}, TypeError, "byte order"),
        ({"typestr": "<U3"}, TypeError, "U3"),
        ({"strides": (4,)}, ValueError, "strides"),
        ({"data": (ARRAY.ctypes.data, False)}, ValueError, "not in memory that CUDA knows"),
    ],
)
def test_a_bad_interface_is_refused(cuda, changes, error, words):
    with pytest.raises(error, match=words):
        ms.asarray(Described(ms.asarray(ARRAY, device=cuda), **changes))


def test_a_bad_stream_is_refused_and_leaves_no_export(cuda):
    x = ms.asarray(ARRAY, device=cuda)
    for stream, error in ((0, ValueError), (-2, ValueError), ("default", TypeError)):
        with pytest.raises(error, match="stream"):
            x.__dlpack__(stream=stream)
    assert is_private(x)


def test_pytorch_shares_memory_both_ways_on_its_own_stream(gpu):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    ours = ms.ones(2**26, "f4", device=gpu) * 3
    with torch.cuda.stream(torch.cuda.Stream()):
        theirs = torch.from_dlpack(ours).mul_(2)
        back = ms.from_dlpack(theirs)
    assert back.min().item() == ours.max().item() == 6
    assert torch.as_tensor(ours, device=gpu).data_ptr() == theirs.data_ptr()
    assert ms.asarray(theirs[::2]).sum(dtype="f8").item() == 6 * 2**25


def test_cupy_shares_memory_both_ways_on_its_own_stream(gpu):
    cupy = pytest.importorskip("cupy")
    ours = ms.ones(2**26, "f4", device=gpu) * 3
    with cupy.cuda.Stream(non_blocking=True):
        theirs = cupy.from_dlpack(ours)
        theirs *= 2
        for back in (ms.from_dlpack(theirs), ms.asarray(theirs, copy=False)):
            assert back.min().item() == 6
        assert cupy.asarray(ours).data.ptr == theirs.data.ptr
