"""What cannot be done on a GPU raises where it is written, names the cause, and changes nothing."""

import ctypes
import os

import numpy as np
import pytest
from checks import assert_same, run_python

import mshadowpy as ms
from mshadowpy._runtime import plans

ARRAY = np.arange(6, dtype="f4").reshape(2, 3)

MIXED = {
    "tensors": lambda here, there: here + there,
    "an ndarray": lambda here, there: there * ARRAY,
    "in place": lambda here, there: there.__iadd__(here),
    "in place on the host": lambda here, there: here.__iadd__(there),
    "out": lambda here, there: ms.add(here, here, out=there),
    "out on the host": lambda here, there: ms.negative(there, out=here),
    "where": lambda here, there: ms.where(here > 0, there, 0),
    "a product": lambda here, there: there @ here.T,
    "assignment to the host": lambda here, there: here.__setitem__(..., there),
    "assign": lambda here, there: ms.assign([there, here], [there * 2, there]),
}
HOST_ONLY = {
    "asarray": np.asarray,
    "numpy": lambda x: x.numpy(),
    "memoryview": memoryview,
    "sort": np.sort,
    "a mask": lambda x: x[x > 2],
    "solve": lambda x: ms.linalg.inv(x[:, :2]),
    "fft": lambda x: ms.fft.fft(x),
    "a borrowed loop": np.spacing,
    "a cast to a long double": lambda x: x.astype("g"),
    "complex math": lambda x: ms.exp(x * 1j),
    "a complex maximum": lambda x: (x * 1j).max(),
}


@pytest.mark.parametrize("name", MIXED)
def test_mixed_devices_are_refused(cuda, name):
    here, there = ms.asarray(ARRAY), ms.asarray(ARRAY, device=cuda)
    with pytest.raises(ValueError, match=r"different devices.*cuda:0.*to_device"):
        MIXED[name](here, there)
    assert_same(here, ARRAY)
    assert_same(there.to_device("cpu"), ARRAY)


@pytest.mark.parametrize("name", HOST_ONLY)
def test_nothing_is_copied_to_the_host_silently(cuda, name):
    with pytest.raises(TypeError, match=r'no form on cuda:0.*to_device\("cpu"\)'):
        HOST_ONLY[name](ms.asarray(ARRAY, device=cuda))


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:x", "CUDA", 0, ["cuda"]], ids=repr)
def test_a_name_that_is_no_devices_is_refused(name):
    for use in (lambda: ms.zeros(1, device=name), lambda: ms.ones(1).to_device(name), lambda: ms.Stream(name)):
        with pytest.raises(ValueError, match="unknown device"):
            use()


def test_a_gpu_that_is_not_there_is_refused(cuda):
    with pytest.raises(ValueError, match=r"no device 'cuda:99'.*sees \d+ GPU"):
        ms.zeros(1, device="cuda:99")


def test_importing_and_working_on_the_cpu_never_touch_cuda():
    loaded = run_python("""
        import sys
        x = ms.asarray([1.0], device="cpu").to_device("cpu") * 2
        with ms.Stream("cpu"):
            x.eval()
        ms.synchronize(), ms.empty_cache(), ms.memory_info(), hasattr(x, "__cuda_array_interface__")
        print([name for name in sys.modules if "cuda" in name])
    """)
    assert loaded == "[]"


def test_no_driver_is_named_as_the_cause():
    printed = run_python("""
        from mshadowpy._runtime.cuda import driver
        driver.LIBRARY = "no-such-driver.so"
        for device in ("cuda", "cpu_pinned"):
            try:
                ms.zeros(3, device=device)
            except RuntimeError as error:
                print(error)
        print(ms.__array_namespace_info__().devices(), ms.ones(2).sum())
    """).splitlines()
    assert all("needs NVIDIA's driver" in line and "no-such-driver.so" in line for line in printed[:2])
    assert printed[2:] == ["['cpu'] 2.0"]


def test_a_driver_that_will_not_do_is_named_as_the_cause(simulated):
    printed = run_python(f"""
        import ctypes
        from mshadowpy._runtime.cuda import driver
        driver.LIBRARY = {simulated.path!r}
        for name, value in ("init_status", 100), ("init_status", 3), ("version", 11080), ("capability", 6):
            setting = ctypes.c_int.in_dll(ctypes.CDLL(driver.LIBRARY), "sim_" + name)
            usual, setting.value = setting.value, value
            try:
                ms.zeros(3, device="cuda")
            except RuntimeError as error:
                print(error)
            setting.value = usual
        print(ms.zeros(3, device="cuda").device)
    """).splitlines()
    causes = ["CUDA_ERROR_NO_DEVICE", "forked", "CUDA 11.8; 12.1 or later", "compute capability 6", "cuda:0"]
    assert [cause in line for cause, line in zip(causes, printed, strict=True)] == [True] * 5


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_to_spawn_and_keeps_the_cpu(cuda):
    x = ms.asarray(ARRAY, device=cuda)
    stream, _ = ms.Stream(cuda), (x + 1).eval()
    child = os.fork()
    if child == 0:
        refusals = 0
        try:
            for use in (lambda: (x + 1).eval(), x.tolist, stream.synchronize, ms.Stream, x.copy().eval, ms.synchronize):
                try:
                    use()
                except RuntimeError as error:
                    refusals += "spawn" in str(error)
            del stream, use
            plans.force_tier(None)
            ms.empty_cache()
            refusals += ms.asarray(ARRAY).sum().item() == 15
        finally:
            os._exit(refusals)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    assert (x + 1).sum().item() == 21


def test_a_kernel_that_does_not_load_leaves_the_tensor_pending(simulated, cuda, monkeypatch):
    result = ms.asarray(ARRAY, device=cuda) * 3
    plans.force_tier(None)
    with monkeypatch.context() as patched:
        patched.setattr("mshadowpy._runtime.cuda.compiler.to_ptx", lambda text: b"nonsense")
        with pytest.raises(RuntimeError, match=r"load a kernel \(the image did not compile\).*INVALID_PTX"):
            result.eval()
    assert result.pending
    assert_same(result.to_device("cpu"), ARRAY * 3)


def test_a_fault_is_reported_by_the_next_wait(simulated, cuda):
    """This also shows that the simulator would catch a kernel that strayed."""

    class Overstated:
        def __init__(self):
            self.memory = ms.zeros(128, "f4", device=cuda)
            self.__cuda_array_interface__ = self.memory.__cuda_array_interface__ | {"shape": (129,)}

    x = ms.asarray(Overstated(), copy=False)
    x += 1
    with pytest.raises(RuntimeError, match=r"outside any allocation.*ILLEGAL_ADDRESS"):
        ms.synchronize(cuda)
    assert simulated.take_fault()


def test_the_threads_context_is_left_as_it_was(simulated, cuda):
    def context():
        handle = ctypes.c_void_p()
        assert simulated.library.cuCtxGetCurrent(ctypes.byref(handle)) == 0
        return handle.value

    ms.ones(3, device=cuda).tolist()
    before = context()
    assert ms.ones(3, device="cuda:1").sum().item() == 3
    assert context() == before
