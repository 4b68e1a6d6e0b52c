import os

import pytest

from mshadowpy._runtime import cores


@pytest.fixture(autouse=True)
def host(monkeypatch, tmp_path):
    """A machine with 64 cores, whose control groups are under `tmp_path`."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(cores, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(cores, "OWN_CGROUPS", tmp_path / "own")
    for variable in ("MSHADOWPY_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"own": "0::/", "cpu.max": "max 100000"}, 64),
        ({"own": "0::/", "cpu.max": "150000 100000"}, 2),
        ({"own": "0::/a/b", "a/b/cpu.max": "800000 100000", "a/cpu.max": "300000 100000"}, 3),
        ({"own": "0::/outside/the/container", "cpu.max": "10000 100000"}, 1),
        ({"own": "3:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ({"own": "4:memory:/\n3:cpu:/a", "cpu/a/cpu.cfs_quota_us": "200000", "cpu/a/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_a_quota_limits_the_threads(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores.default_threads() == expected


@pytest.mark.parametrize(
    ("ours", "openmp", "expected"), [("3", "5", 3), ("", "5", 5), ("", "4,2", 4), ("", "many", 64)]
)
def test_the_environment_sets_the_threads(monkeypatch, ours, openmp, expected):
    monkeypatch.setenv("MSHADOWPY_NUM_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert cores.default_threads() == expected


@pytest.mark.parametrize("text", ["0", "-2", "many"])
def test_a_bad_setting_of_our_own_is_named(monkeypatch, text):
    monkeypatch.setenv("MSHADOWPY_NUM_THREADS", text)
    with pytest.raises(ValueError, match="MSHADOWPY_NUM_THREADS"):
        cores.default_threads()
