"""One thread that compiles while the program goes on. It lives only while there is work for it."""

import os
import threading
from collections.abc import Callable
from typing import Any

from mshadowpy._runtime.llvm_lock import compiling, uninterrupted

Entry = tuple[Callable[[], Any], list[Any]]  # a job, and the list that gets its result

serving: list[Entry] = []  # the job that is under way
_waiting: list[Entry] = []
_changing = threading.RLock()


def submit(job: Callable[[], Any]) -> list[Any]:
    """Return a list that will get the job's result; or None if it fails or is given up, for the caller to do it."""
    outcome: list[Any] = []
    with _changing:
        _waiting.append((job, outcome))
        try:
            if not serving:
                # Not a daemon: the process must not end under a thread that is inside LLVM.
                uninterrupted(threading.Thread(target=_serve, name="mshadowpy-compiler", daemon=False).start)
        except RuntimeError:
            _give_up()
    return outcome


def _serve() -> None:
    """Only this thread records that there is one, so no interruption of `submit` can leave that record false."""
    entry = None
    while True:
        with _changing:
            if serving and serving[0] is not entry:
                return
            serving[:], _waiting[:] = _waiting[:1], _waiting[1:]
            if not serving:
                return
            entry = job, outcome = serving[0]
        with compiling:
            try:
                outcome.append(job() if threading.main_thread().is_alive() else None)
            except Exception:
                outcome.append(None)


def _give_up() -> None:
    for _, outcome in serving + _waiting:
        outcome.append(None)
    serving[:] = _waiting[:] = []


def _forget_thread() -> None:
    global _changing
    _changing = threading.RLock()
    _give_up()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_thread)
