"""One thread that compiles while the program goes on. It lives only while there is work for it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any

from mshadowpy._runtime.llvm_lock import compiling

# Each job, and the list that gets its result. The first is under way.
waiting: list[tuple[Callable[[], Any], list[Any]]] = []
_changing = threading.RLock()


def submit(job: Callable[[], Any]) -> list[Any]:
    """Return a list that will get the job's result; or None if it fails or is given up, for the caller to do it."""
    outcome: list[Any] = []
    with _changing:
        waiting.append((job, outcome))
        if len(waiting) == 1:
            try:
                # Not a daemon: the process must not end under a thread that is inside LLVM.
                threading.Thread(target=_serve, name="mshadowpy-compiler", daemon=False).start()
            except RuntimeError:
                _give_up()
    return outcome


def _serve() -> None:
    more = True
    while more:
        job, outcome = waiting[0]
        with compiling:
            try:
                outcome.append(job() if threading.main_thread().is_alive() else None)
            except Exception:
                outcome.append(None)
        with _changing:
            del waiting[0]
            more = bool(waiting)


def _give_up() -> None:
    while waiting:
        waiting.pop()[1].append(None)


def _forget_thread() -> None:
    global _changing
    _changing = threading.RLock()
    _give_up()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_thread)
