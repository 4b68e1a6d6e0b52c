import errno
import os
import signal
import stat
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from mshadowpy._formats.atomic import replacing


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(b"old")
    return path


def write(path, **options):
    with replacing(str(path), **options) as stream:
        stream.write(b"new")


def assert_untouched(old):
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


def run_python(code, *arguments):
    code = "import os, sys\nfrom mshadowpy._formats.atomic import replacing\n" + textwrap.dedent(code)
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_exception_leaves_the_old_file_and_no_other(old, error):
    with pytest.raises(error), replacing(str(old)) as stream:
        stream.write(bytes(1 << 20))
        raise error
    assert_untouched(old)


@pytest.mark.parametrize("size", [5000, 1 << 20], ids=["at the flush", "while writing"])
def test_running_out_of_space_leaves_the_old_file(old, size):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        with replacing(sys.argv[1]) as stream:
            stream.write(bytes(int(sys.argv[2])))
    """
    assert os.strerror(errno.EFBIG) in run_python(code, old, size).stderr
    assert_untouched(old)


def test_a_full_disk_found_at_the_sync_leaves_the_old_file(old, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write(old)
    assert_untouched(old)


def test_kill_9_leaves_the_old_file(old):
    code = """
        with replacing(sys.argv[1]) as stream:
            stream.write(bytes(1 << 20))
            os.kill(os.getpid(), 9)
    """
    assert run_python(code, old).returncode == -signal.SIGKILL
    assert old.read_bytes() == b"old"


def test_the_data_is_synced_before_the_rename_and_the_folder_after(old, monkeypatch):
    synced = []

    def record(descriptor):
        status = os.fstat(descriptor)
        synced.append(("folder" if stat.S_ISDIR(status.st_mode) else status.st_size, old.read_bytes()))

    monkeypatch.setattr(os, "fsync", record)
    write(old)
    assert synced == [(3, b"old"), ("folder", b"new")]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o750])
def test_permissions_are_kept_from_the_first_byte(old, mode):
    old.chmod(mode)
    os.utime(old, (0, 0))
    with replacing(str(old)) as stream:
        assert stat.S_IMODE(os.fstat(stream.fileno()).st_mode) == mode
    assert stat.S_IMODE(old.stat().st_mode) == mode
    assert old.stat().st_mtime > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept(old):
    os.chown(old, 1234, 5678)
    write(old)
    assert (old.stat().st_uid, old.stat().st_gid) == (1234, 5678)


def test_a_write_protected_file_is_not_replaced(old, monkeypatch):
    old.chmod(0o444)
    if os.geteuid() == 0:  # root may write anything
        monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(PermissionError):
        write(old)
    assert_untouched(old)


def test_a_new_file_gets_the_usual_permissions_and_may_have_the_longest_name(old):
    path = old.with_name("é" * 127)
    write(path)
    assert path.stat().st_mode == old.stat().st_mode


@pytest.mark.parametrize("target", ["weights", "absent"])
def test_symlinks_are_followed(old, target):
    link = old.with_name("link")
    link.symlink_to(target)
    write(link)
    assert link.is_symlink()
    assert old.with_name(target).read_bytes() == b"new"


def test_a_named_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        write(pipe)
        assert received.result() == b"new"
    assert pipe.is_fifo()


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    path = tmp_path / "weights"
    with pytest.raises(FileExistsError), replacing(str(path), overwrite=False):
        path.write_bytes(b"old")
    assert_untouched(path)


@pytest.mark.parametrize("name", ["absent/weights", "absent/", "."])
def test_errors_name_the_path_that_was_given(tmp_path, name):
    with pytest.raises(OSError) as raised:
        write(f"{tmp_path}/{name}")
    assert raised.value.filename == f"{tmp_path}/{name}"
    assert not list(tmp_path.iterdir())
