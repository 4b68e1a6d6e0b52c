"""Tensors and containers on each device, and their ways between devices, files and pickles."""

import copy
import io
import pickle

import numpy as np
import pytest
from checks import DTYPES, assert_same, random_array
from operands import LAYOUTS

import mshadowpy as ms

ARRAY = np.arange(35, dtype="f4").reshape(5, 7)


@pytest.fixture(params=["cuda:0", "cpu_pinned"])
def place(request, cuda):
    return request.param


def check(tensor, device, expected):
    assert tensor.device == device
    assert_same(tensor.to_device("cpu"), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_goes_there_and_back(cuda, dtype):
    array = random_array(np.random.default_rng(0), (6, 5), dtype)
    check(ms.asarray(array, device="cuda")[::-1], cuda, array[::-1])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_goes_there_and_back(place, layout):
    moved = LAYOUTS[layout](ARRAY).to_device(place)
    check(moved, place, ARRAY)
    assert moved.to_device(place) is moved
    assert moved.flags.f_contiguous == (layout == "transposed")


MAKERS = {
    "zeros": lambda xp, **on: xp.zeros((2, 3), "i2", **on),
    "ones": lambda xp, **on: xp.ones((2, 3), order="F", **on),
    "full": lambda xp, **on: xp.full((2, 3), np.float32(1.5), **on),
    "full of rows": lambda xp, **on: xp.full((2, 3), [1, 2, 3], **on),
    "full of complex": lambda xp, **on: xp.full(2, 1 + 2j, "c8", **on),
    "like": lambda xp, **on: xp.full_like(ARRAY, 7, **on),
    "eye": lambda xp, **on: xp.eye(3, 4, 1, **on),
    "list": lambda xp, **on: xp.asarray([[1, 2]], "u1", **on),
    "cast": lambda xp, **on: xp.asarray(ARRAY, "i8", **on),
    "no elements": lambda xp, **on: xp.asarray(np.ones((0, 3)), **on),
    "no axes": lambda xp, **on: xp.asarray(2.5, **on),
}


@pytest.mark.parametrize("name", MAKERS)
def test_creation_takes_a_device(place, name):
    check(MAKERS[name](ms, device=place), place, MAKERS[name](np))


def test_what_is_made_from_a_tensor_is_on_its_device(device):
    x = ms.asarray(ARRAY, device=device)
    for make in (
        np.zeros_like,
        np.tril,
        np.copy,
        lambda x: np.full_like(x, 3),
        lambda x: x[:0].sum(0),
        lambda x: x[1, 2],
    ):
        check(make(x), device, make(ARRAY))
    assert ms.empty_like(x).device == ms.TensorContainer(x.shape, x).device == device
    assert ms.zeros_like(x, device="cpu").device == "cpu"


def test_constants_take_no_memory_on_a_gpu(cuda):
    before = ms.memory_info(cuda).in_use
    constants = (
        ms.zeros(10**10, device=cuda),
        ms.eye(10**5, device=cuda),
        ms.TensorContainer((10**5, 10**5), device=cuda),
    )
    assert ms.memory_info(cuda).in_use == before
    assert constants[1][7, 7].item() == 1


def test_asarray_copies_only_when_it_must_or_is_asked(place):
    x = ms.asarray(ARRAY, device=place)
    assert ms.asarray(x) is ms.asarray(x, device=place) is ms.asarray(x, device=place, copy=False) is x
    other = ms.asarray(x, device=place, copy=True)
    other[...] = 0
    check(x, place, ARRAY)
    check(other, place, ARRAY * 0)
    with pytest.raises(ValueError, match="unable to avoid a copy"):
        ms.asarray(ARRAY, device=place, copy=False)


def test_a_pending_expression_ignores_a_later_write(device):
    a = ms.asarray([1.0, 2.0, 3.0], device=device)
    doubled = a * 2
    a.fill(0)
    check(doubled, device, np.array([2.0, 4, 6]))


def test_a_move_is_a_copy_of_the_elements_as_they_were(cuda):
    source = ARRAY.copy()
    moved = ms.asarray(source, copy=False).to_device(cuda)
    back = moved.to_device("cpu")
    source[...] = 0
    check(moved, cuda, ARRAY)
    moved[...] = 0
    check(back, "cpu", ARRAY)


def test_host_data_can_be_assigned(cuda):
    x, expected = ms.zeros((5, 7), "f4", device=cuda), np.zeros((5, 7), "f4")
    before = x + 1
    for target in (x, expected):
        target[...] = ARRAY
        target[1:, ::2] = [1, 2, 3, 4]
        target[0, 0] = True
        target[:, 1] = ms.asarray(np.arange(5.0)) * 2
        target[target > 30] = -1
    check(x, cuda, expected)
    check(before, cuda, np.ones((5, 7), "f4"))


def test_assign_takes_targets_on_several_devices(cuda):
    here, there = ms.asarray(ARRAY), ms.asarray(ARRAY, device=cuda)
    ms.assign([here, there], [here * 2, here])
    check(here, "cpu", ARRAY * 2)
    check(there, cuda, ARRAY)


def test_eval_takes_tensors_on_several_devices_after_it_has_learnt_the_form(cuda):
    here, other = ms.asarray(ARRAY), ms.asarray(ARRAY)
    for _ in range(500):
        ms.eval(here * 2, other * 3)
    check(ms.eval(here * 2, other.to_device(cuda) * 3)[1], cuda, ARRAY * 3)


def test_pinned_memory_is_the_hosts_and_takes_results_from_a_gpu(cuda):
    buffer = ms.empty((5, 7), "f4", device="cpu_pinned")
    view = buffer.numpy()
    buffer[...] = ms.asarray(ARRAY, device=cuda) + 1
    assert np.array_equal(view, ARRAY + 1)
    buffer[:, 0] = ms.zeros(5, device=cuda)
    assert view[:, 0].tolist() == [0] * 5
    assert (buffer[1:].device, (buffer * 2).device) == ("cpu_pinned", "cpu")
    assert ms.memory_info("cpu_pinned").in_use >= buffer.nbytes


def test_tensors_move_between_gpus(simulated, cuda):
    first = ms.asarray(ARRAY, device=cuda) * 2
    second = first.T.to_device("cuda:1") + 1
    check(second, "cuda:1", ARRAY.T * 2 + 1)
    check(second.to_device(cuda) - first.T, cuda, np.ones((7, 5), "f4"))
    with pytest.raises(ValueError, match="different devices, cuda:0 and cuda:1"):
        first.T + second


def test_numbers_and_text_come_to_the_host_when_asked_for(cuda):
    x = ms.asarray(ARRAY, device=cuda)
    total = x.sum()
    assert (float(total), int(total), bool(total), hash(total), f"{total:.1f}") == (595.0, 595, True, 595, "595.0")
    assert (x.tolist(), x.item(8), str(x)) == (ARRAY.tolist(), 8.0, str(ARRAY))
    assert hash(total.to_device("cpu")) == 595


def test_a_container_is_pitched_and_resizes_within_its_capacity(place):
    container = ms.TensorContainer((5, 7), ARRAY, device=place)
    assert (container.stride, container.capacity) == (8, 160)
    row = container[1]
    container.resize((3, 3), 2)
    check(row, place, ARRAY[1])
    check(container, place, np.full((3, 3), 2, "f4"))
    del row
    container.resize((4, 70), np.arange(70))
    in_use = ms.memory_info(place).in_use
    container.resize((2, 5), container[0, 1:6] * 2)
    assert ms.memory_info(place).in_use <= in_use + 20
    check(container, place, np.array([[2, 4, 6, 8, 10]] * 2, "f4"))
    container.release()
    assert (container.shape, container.device) == ((0,), place)
    assert ms.memory_info(place).in_use <= in_use - 4 * 70 * 4


def test_a_container_grows_by_rows_from_either_side(cuda):
    container = ms.TensorContainer(device=cuda)
    container.append(ARRAY[0])
    container.append(ms.asarray(ARRAY[1], device=cuda))
    container.extend(ARRAY[2:4].tolist())
    container.reserve(100)
    container.extend(ms.asarray(ARRAY, device=cuda)[4:])
    check(container, cuda, ARRAY)


def test_a_container_stays_one_when_it_is_moved_or_copied(place):
    moved = ms.TensorContainer((5, 7), ARRAY).to_device(place)
    for each, device in ((moved, place), (moved.copy(), place), (moved.to_device("cpu"), "cpu")):
        assert (type(each), each.stride) == (ms.TensorContainer, 8)
        check(each, device, ARRAY)


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_keeps_the_device(place, protocol):
    x = ms.asarray(ARRAY, device=place)
    for tensor, expected in ((x[::2], ARRAY[::2]), (ms.TensorContainer((5, 7), ARRAY, device=place), ARRAY)):
        restored = pickle.loads(pickle.dumps(tensor, protocol))
        assert type(restored) is type(tensor)
        check(restored, place, expected)


def test_copies_and_pickled_scalars_stay_on_a_gpu(cuda):
    x = ms.asarray(ARRAY, device=cuda)
    check(copy.deepcopy(x), cuda, ARRAY)
    total = pickle.loads(pickle.dumps(x.sum()))
    assert (total.device, hash(total)) == (cuda, 595)


def saved(data, format):
    stream = io.BytesIO()
    ms.save(stream, data, format=format)
    return stream.getvalue()


@pytest.mark.parametrize("format", ["mxnet", "nd4j", "nd4j-json", "npz", "safetensors"])
def test_files_have_the_same_bytes_from_any_device_and_load_onto_it(cuda, format):
    def tensors(device):
        return [x := ms.TensorContainer((5, 7), ARRAY, device=device), x[::2] * 2][: 1 + (format != "nd4j-json")]

    data = saved(tensors(cuda), format)
    assert data == saved(tensors("cpu"), format)
    loaded = ms.load(data, device=cuda)
    first = loaded if isinstance(loaded, ms.Tensor) else loaded[0] if isinstance(loaded, list) else loaded["arr_0"]
    check(first, cuda, ARRAY)


def test_a_large_tensor_is_saved_in_pieces_and_loads_from_a_map(cuda, tmp_path):
    array = np.arange(1_500_000, dtype="i4").reshape(1000, -1)
    x = ms.asarray(array, device=cuda)
    assert max(piece.nbytes for piece in x.pieces(1 << 20)) <= 1 << 20
    ms.save(tmp_path / "x.npy", x)
    assert np.array_equal(np.load(tmp_path / "x.npy"), array)
    check(ms.load(tmp_path / "x.npy", mmap=True, device=cuda), cuda, array)


def test_records_go_from_and_to_a_device(place):
    stream, reference = io.BytesIO(), io.BytesIO()
    ms.TensorContainer((5, 7), ARRAY, device=place).save_binary(stream)
    ms.asarray(ARRAY).save_binary(reference)
    assert stream.getvalue() == reference.getvalue()
    container, tensor = ms.TensorContainer(device=place), ms.zeros((7, 5), "f4", device=place).T
    for target in (container, tensor):
        target.load_binary(io.BytesIO(stream.getvalue()), ndim=2)
        with pytest.raises(ms.FormatError):
            target.load_binary(io.BytesIO(stream.getvalue()[:-3]))
        check(target, place, ARRAY)


def test_the_inspection_api_lists_the_devices(cuda):
    info = ms.__array_namespace_info__()
    assert info.devices()[:3] == ["cpu", "cpu_pinned", cuda]
    assert [ms.zeros(1, device=device).device for device in info.devices()] == info.devices()
    assert info.default_device() == "cpu"
    assert info.dtypes(device=cuda) == info.dtypes()


def test_a_scalar_rounds_to_a_python_number(device):
    assert round(ms.asarray([1.25, 1.5], device=device).sum()) == 3
