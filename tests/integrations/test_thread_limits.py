import subprocess
import sys

import pytest
from checks import run_python

import mshadowpy as ms

threadpoolctl = pytest.importorskip("threadpoolctl")


def our_pools():
    return [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "mshadowpy"]


def test_threadpoolctl_sees_the_pool(threads):
    assert [(pool["num_threads"], pool["version"]) for pool in our_pools()] == [(threads, ms.__version__)]


@pytest.mark.parametrize(("user_api", "inside"), [(None, 2), ("mshadowpy", 2), ("blas", None)])
def test_threadpoolctl_limits_the_pool_and_restores_it(threads, user_api, inside):
    with threadpoolctl.threadpool_limits(2, user_api):
        assert ms.get_num_threads() == (inside or threads)
    assert ms.get_num_threads() == threads


@pytest.mark.parametrize("order", ["threadpoolctl, mshadowpy", "mshadowpy, threadpoolctl"])
def test_either_library_can_be_imported_first(order):
    code = f"import {order}; print(sum(p['user_api'] == 'mshadowpy' for p in threadpoolctl.threadpool_info()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"


def test_a_version_that_we_cannot_register_with_still_imports(tmp_path):
    (tmp_path / "threadpoolctl.py").write_text("version = 2")
    code = f"""
        import sys, warnings
        sys.path.insert(0, {str(tmp_path)!r})
        with warnings.catch_warnings(record=True) as caught:
            import threadpoolctl
        print(threadpoolctl.version, caught[0].message)
    """
    assert run_python(code).startswith("2 mshadowpy cannot register with this version of threadpoolctl")
