import os

import pytest

from mshadowpy._runtime import disk_cache


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("MSHADOWPY_CACHE_DIR", str(tmp_path / "kernels"))
    return tmp_path / "kernels"


def fetch(key, code):
    return disk_cache.fetch(key, lambda: code)


def test_code_is_kept_by_key_in_a_private_folder(folder):
    assert [fetch("a", b"1"), fetch("b", b"2"), fetch("a", b"3")] == [b"1", b"2", b"1"]
    assert len(list(folder.iterdir())) == 2
    assert os.name != "posix" or folder.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_entry_is_replaced(folder, damage):
    fetch("a", b"first")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [fetch("a", b"second"), fetch("a", b"third")] == [b"second", b"second"]


def test_an_entry_under_another_key_is_not_used(folder):
    fetch("a", b"1")
    (first,) = folder.iterdir()
    fetch("b", b"2")
    (second,) = set(folder.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    assert fetch("b", b"3") == b"3"


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_a_folder_that_others_can_write_is_not_used(folder):
    fetch("a", b"1")
    folder.chmod(0o777)
    assert fetch("a", b"2") == b"2"


def test_a_folder_that_cannot_be_made_costs_only_time(folder):
    folder.write_text("a file")
    assert [fetch("a", b"1"), fetch("a", b"2")] == [b"1", b"2"]


def test_the_default_place_and_turning_it_off(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("MSHADOWPY_CACHE_DIR", "")
    assert [fetch("a", b"1"), fetch("a", b"2"), *tmp_path.iterdir()] == [b"1", b"2"]
    monkeypatch.delenv("MSHADOWPY_CACHE_DIR")
    fetch("a", b"1")
    assert len(list((tmp_path / "mshadowpy").iterdir())) == 1


def test_the_cache_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_ENTRIES", 20)
    for number in range(400):
        fetch(str(number), b"code")
    assert 10 <= len(list(folder.iterdir())) < 100
