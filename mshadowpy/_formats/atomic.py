"""Replacing a file so that, whatever happens meanwhile, its path holds either the old bytes or all the new."""

import errno
import io
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

# Small arrays and their headers reach the system in few calls.
BUFFER_BYTES = 256 << 10
WRITEBACK_BYTES = 8 << 20


class _EagerFile(io.FileIO):
    """A file that sets the disk to work as bytes arrive, so that the final sync has little left to wait for."""

    _unsent_bytes = 0

    def write(self, data: Any, /) -> int:
        count = super().write(data)
        self._unsent_bytes += count
        if self._unsent_bytes >= WRITEBACK_BYTES and hasattr(os, "posix_fadvise"):
            # This advice starts the writeback of dirty pages. Only the few that are already clean leave the cache.
            start = max(self.tell() - self._unsent_bytes, 0)
            os.posix_fadvise(self.fileno(), start, self._unsent_bytes, os.POSIX_FADV_DONTNEED)
            self._unsent_bytes = 0
        return count


@contextmanager
def replacing(path: str, *, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """A stream whose bytes become the file at `path`, durably, if the block ends without an exception.

    The old file is never written to, so whoever has it open or mapped keeps seeing the old bytes.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if not os.path.basename(path) or (old and not stat.S_ISREG(old.st_mode)):
        with open(path, "wb") as stream:  # A pipe or a device has no bytes to lose, and a directory raises.
            yield stream
        return
    target = os.path.realpath(path)
    if not overwrite:
        _refuse_existing(path)
    if old and not os.access(target, os.W_OK):  # A rename would get around the file's write protection.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        descriptor = os.open(temporary, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    try:
        with io.BufferedRandom(_EagerFile(descriptor, "r+"), BUFFER_BYTES) as file:
            if old:
                _inherit(descriptor, temporary, target, old)
            yield file
            file.flush()
            os.fsync(descriptor)
        if not overwrite:
            _refuse_existing(path)
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise
    _sync_folder(folder)


def _refuse_existing(path: str) -> None:
    if os.path.exists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)


def _inherit(descriptor: int, temporary: str, target: str, old: os.stat_result) -> None:
    """Give the new file the old one's group, mode, access lists and owner, as far as this user may."""
    _change_owner(descriptor, -1, old.st_gid)
    with suppress(OSError):  # Some file systems have no modes; the file then stays private.
        shutil.copystat(target, temporary)
        os.utime(temporary)
    _change_owner(descriptor, old.st_uid, -1)


def _change_owner(descriptor: int, user: int, group: int) -> None:
    if hasattr(os, "fchown"):  # Windows has none
        with suppress(OSError):
            os.fchown(descriptor, user, group)


def _sync_folder(folder: str) -> None:
    """Make the rename durable, where the folder can be opened, as on Windows it cannot, and synced."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise
