"""Machine code, kept between runs. A cache that is damaged, shared or cannot be written costs only time."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

MAX_ENTRIES = 2048  # of about 4 kB each
_DIGEST_BYTES = 32


def _folder() -> Path | None:
    """Return the cache's folder, if no other user can write to it. MSHADOWPY_CACHE_DIR="" turns the cache off."""
    name = os.environ.get("MSHADOWPY_CACHE_DIR")
    if name is None:
        base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
        name = os.path.join(base, "mshadowpy") if os.path.isabs(base) else ""
    if not name:
        return None
    os.makedirs(name, mode=0o700, exist_ok=True)
    status = os.stat(name)
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)):
        return None
    return Path(name)


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _save(path: Path, code: bytes) -> None:
    draft = path.with_suffix(f".{os.urandom(8).hex()}.kernel")
    draft.write_bytes(_checksum(path, code) + code)
    draft.replace(path)
    if path.name.startswith("0"):  # one save in sixteen
        entries = list(path.parent.glob("*.kernel"))
        if len(entries) > MAX_ENTRIES:
            for entry in sorted(entries, key=os.path.getmtime)[: -MAX_ENTRIES // 2]:
                entry.unlink()


def fetch(key: str, compile_code: Callable[[], bytes]) -> bytes:
    """Return the code for `key`, which must hold everything that the code depends on."""
    path = None
    with contextlib.suppress(OSError):
        if folder := _folder():
            path = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.kernel"
            entry = path.read_bytes()
            if entry[:_DIGEST_BYTES] == _checksum(path, entry[_DIGEST_BYTES:]):
                return entry[_DIGEST_BYTES:]
    code = compile_code()
    if path is not None:
        with contextlib.suppress(OSError):
            _save(path, code)
    return code
