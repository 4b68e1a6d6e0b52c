import ctypes.util
import functools
import os
import sys
import tempfile

import pytest
from checks import run_python
from hypothesis import HealthCheck, settings

import mshadowpy as ms
from mshadowpy._runtime import plans, programs

_kernels = tempfile.TemporaryDirectory()
os.environ.setdefault("MSHADOWPY_CACHE_DIR", _kernels.name)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=["executor", "compiler"])
def tier(request):
    plans.force_tier(request.param)
    yield request.param
    plans.force_tier(None)


@pytest.fixture(params=[1, 4], ids=["serial", "threaded"])
def threads(request):
    before = ms.get_num_threads()
    ms.set_num_threads(request.param)
    yield request.param
    ms.set_num_threads(before)


@pytest.fixture
def engine(tier, threads):
    """Every tier, on one thread and on several."""


@functools.cache
def _has_gpu():
    """Asked without starting the driver in this process, which can load only one."""
    if os.environ.get("MSHADOWPY_TEST_SIMULATOR") or not ctypes.util.find_library(
        "nvcuda" if os.name == "nt" else "cuda"
    ):
        return False
    return "cuda:0" in run_python("print(ms.__array_namespace_info__().devices())")


@pytest.fixture(scope="session")
def _simulator(tmp_path_factory):
    """The simulated driver, or None where there is a GPU."""
    if _has_gpu():
        return None
    if sys.platform != "linux" or programs.compiler() is None:
        pytest.skip("there is no GPU, and the simulated one needs Linux and LLVM")
    import simulator

    return simulator.Simulator(simulator.build(tmp_path_factory.mktemp("simulator")))


@pytest.fixture
def cuda(_simulator):
    """The name of a GPU: the real one if there is one, and else a simulated one."""
    yield "cuda:0"
    try:
        ms.synchronize()
    finally:
        assert _simulator is None or not _simulator.take_fault()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """The CPU, and then `cuda`."""
    return "cpu" if request.param == "cpu" else request.getfixturevalue("cuda")


@pytest.fixture
def simulated(_simulator, cuda):
    """The simulated driver, for a test that looks into it."""
    return _simulator or pytest.skip("the real driver is in use; MSHADOWPY_TEST_SIMULATOR=1 runs this")


@pytest.fixture
def gpu(request):
    """The name of a real GPU."""
    return request.getfixturevalue("cuda") if _has_gpu() else pytest.skip("needs an NVIDIA GPU and its driver")


def pytest_collection_modifyitems(items):
    for item in items:
        on_device = getattr(item, "callspec", None) and item.callspec.params.get("device") == "cuda"
        if on_device or {"cuda", "gpu"} & set(item.fixturenames):
            item.add_marker(pytest.mark.cuda)


def pytest_unconfigure():
    _kernels.cleanup()
