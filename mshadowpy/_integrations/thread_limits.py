"""Lets threadpoolctl see and limit the thread pool."""

import os

import threadpoolctl

from mshadowpy import __version__
from mshadowpy._runtime import threads


class PoolController(threadpoolctl.LibController):  # type: ignore[misc]
    """threadpoolctl knows a pool by the shared library that holds it, which for ours is an extension module."""

    user_api = internal_api = "mshadowpy"
    filename_prefixes = (os.path.basename(threads.__file__).lower(),)
    check_symbols = ("PyInit_threads",)

    def get_num_threads(self) -> int:
        return threads.get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        threads.set_num_threads(max(num_threads, 1))

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(PoolController)
