"""How LLVM is imported and used: under one lock, and where no signal handler can raise.

Nothing resets llvmlite's own lock after a fork, nor that of an import under way; so a fork waits for this one. An
exception at the wrong line of llvmlite leaves its lock held, or frees a module twice.
"""

import _thread
import atexit
import os
from collections.abc import Callable
from typing import Any
lazy import threading

compiling = _thread.RLock()
_is_ending = False


def uninterrupted[R](job: Callable[[], R]) -> R:
    """Do a job off the main thread, where alone handlers run. If the wait for it is interrupted, the job goes on."""
    if _is_ending or _thread.get_ident() != threading.main_thread().ident:
        return job()
    results: list[R] = []
    errors: list[BaseException] = []
    done = _thread.allocate_lock()

    def run() -> None:
        try:
            results.append(job())
        except BaseException as error:
            errors.append(error)
        finally:
            done.release()

    done.acquire()
    try:
        _thread.start_new_thread(run, ())  # in one step, unlike `Thread.start`
    except RuntimeError:  # no thread can be had
        return job()
    done.acquire()
    if errors:
        raise errors.pop()
    return results[0]


def with_llvm[R](job: Callable[..., R], *arguments: Any) -> R:
    """Do a job that enters LLVM."""
    was_ending = _is_ending

    def locked() -> R:
        with compiling:
            if _is_ending != was_ending:
                raise SystemExit  # which ends a thread quietly
            return job(*arguments)

    return uninterrupted(locked)


@atexit.register
def _end() -> None:
    """The process must not end under a job whose caller was interrupted."""
    global _is_ending
    with compiling:
        _is_ending = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release)
