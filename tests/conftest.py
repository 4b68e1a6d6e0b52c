import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import mshadowpy as ms
from mshadowpy._runtime import plans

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


def pytest_unconfigure():
    _kernels.cleanup()
