"""Devices: which there are, waiting for them, and their memory. Nothing here starts one that it is not asked about."""

import sys

from mshadowpy._runtime.streams import Event, Stream, gpu_named
from mshadowpy._storage import pool
from mshadowpy._storage.device import CPU, CPU_PINNED, CUDA
from mshadowpy._storage.pool import MemoryInfo
lazy from mshadowpy._runtime.cuda.driver import device_count
lazy from mshadowpy._runtime.cuda.gpu import Gpu
lazy from mshadowpy._runtime.cuda.pool import Pool

__all__ = ["Event", "Stream", "available_devices", "empty_cache", "memory_info", "synchronize"]

_GPU_MODULE = "mshadowpy._runtime.cuda.gpu"


def _open_gpus() -> list[Gpu]:
    return sys.modules[_GPU_MODULE].open_gpus() if _GPU_MODULE in sys.modules else []


def _pinned_pool() -> Pool | None:
    return sys.modules[_GPU_MODULE].pinned_pool() if _GPU_MODULE in sys.modules else None


def available_devices() -> list[str]:
    """Return the names of the devices that can be used. This starts NVIDIA's driver, if there is one."""
    try:
        count = device_count()
    except RuntimeError:
        count = 0
    return [CPU, *[CPU_PINNED] * (count > 0), *(f"{CUDA}:{ordinal}" for ordinal in range(count))]


def synchronize(device: str | None = None) -> None:
    """Wait until a device, or every one in use, has finished the work that it was given. Nothing is evaluated."""
    for gpu in _open_gpus() if device is None else [gpu_named(device)]:
        if gpu is not None:
            gpu.synchronize()


def memory_info(device: str = CPU) -> MemoryInfo:
    """Return the bytes that are `in_use` by tensors on a device, and those `cached` for reuse."""
    if device == CPU:
        return pool.memory_info()
    gpu = gpu_named(device)
    held = _pinned_pool() if device == CPU_PINNED else gpu and gpu.pool
    return MemoryInfo(held.used_bytes, held.cached_bytes) if held else MemoryInfo(0, 0)


def empty_cache() -> None:
    """Give the cached bytes of every device back to the system."""
    pool.empty_cache()
    for held in (*(gpu.pool for gpu in _open_gpus()), _pinned_pool()):
        if held is not None:
            held.empty()
