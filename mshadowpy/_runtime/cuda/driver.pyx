"""NVIDIA's driver as a table of C functions, its errors, and its contexts."""

import ctypes
import os
import sys

cimport cython

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"

cdef enum:
    OLDEST_VERSION = 12010  # the first to take more than 4 kB of parameters for a kernel
    OLDEST_CAPABILITY = 7  # the kernels' PTX is for sm_70
    CAPABILITY_MAJOR = 75  # of CUdevice_attribute
    DEVICE_ORDINAL = 9  # of CUpointer_attribute
    NOT_INITIALIZED = 3  # of CUresult

cdef str AFTER_FORK = ("CUDA cannot be used in a process that was forked after its parent had started it; "
                       'start workers with multiprocessing\'s "spawn" or "forkserver" method')

cdef bint started = False
forked = False


cdef void* find_symbol(object library, str name) except NULL:
    return <void*><size_t>ctypes.cast(getattr(library, name), ctypes.c_void_p).value


cdef int bind(object library) except -1:
    (<void**>&cu.init)[0] = find_symbol(library, "cuInit")
    (<void**>&cu.version)[0] = find_symbol(library, "cuDriverGetVersion")
    (<void**>&cu.error_name)[0] = find_symbol(library, "cuGetErrorName")
    (<void**>&cu.error_text)[0] = find_symbol(library, "cuGetErrorString")
    (<void**>&cu.device_count)[0] = find_symbol(library, "cuDeviceGetCount")
    (<void**>&cu.device_at)[0] = find_symbol(library, "cuDeviceGet")
    (<void**>&cu.device_attribute)[0] = find_symbol(library, "cuDeviceGetAttribute")
    (<void**>&cu.retain_context)[0] = find_symbol(library, "cuDevicePrimaryCtxRetain")
    (<void**>&cu.get_context)[0] = find_symbol(library, "cuCtxGetCurrent")
    (<void**>&cu.set_context)[0] = find_symbol(library, "cuCtxSetCurrent")
    (<void**>&cu.wait_for_context)[0] = find_symbol(library, "cuCtxSynchronize")
    (<void**>&cu.memory_info)[0] = find_symbol(library, "cuMemGetInfo_v2")
    (<void**>&cu.allocate)[0] = find_symbol(library, "cuMemAlloc_v2")
    (<void**>&cu.deallocate)[0] = find_symbol(library, "cuMemFree_v2")
    (<void**>&cu.allocate_pinned)[0] = find_symbol(library, "cuMemHostAlloc")
    (<void**>&cu.deallocate_pinned)[0] = find_symbol(library, "cuMemFreeHost")
    (<void**>&cu.pointer_attribute)[0] = find_symbol(library, "cuPointerGetAttribute")
    (<void**>&cu.upload)[0] = find_symbol(library, "cuMemcpyHtoDAsync_v2")
    (<void**>&cu.download)[0] = find_symbol(library, "cuMemcpyDtoHAsync_v2")
    (<void**>&cu.copy_across)[0] = find_symbol(library, "cuMemcpyPeerAsync")
    (<void**>&cu.create_stream)[0] = find_symbol(library, "cuStreamCreate")
    (<void**>&cu.destroy_stream)[0] = find_symbol(library, "cuStreamDestroy_v2")
    (<void**>&cu.wait_for_stream)[0] = find_symbol(library, "cuStreamSynchronize")
    (<void**>&cu.queue_wait)[0] = find_symbol(library, "cuStreamWaitEvent")
    (<void**>&cu.create_event)[0] = find_symbol(library, "cuEventCreate")
    (<void**>&cu.destroy_event)[0] = find_symbol(library, "cuEventDestroy_v2")
    (<void**>&cu.record_event)[0] = find_symbol(library, "cuEventRecord")
    (<void**>&cu.query_event)[0] = find_symbol(library, "cuEventQuery")
    (<void**>&cu.wait_for_event)[0] = find_symbol(library, "cuEventSynchronize")
    (<void**>&cu.elapsed_ms)[0] = find_symbol(library, "cuEventElapsedTime")  # its _v2 came only with CUDA 12.8
    (<void**>&cu.load_module)[0] = find_symbol(library, "cuModuleLoadDataEx")
    (<void**>&cu.find_function)[0] = find_symbol(library, "cuModuleGetFunction")
    (<void**>&cu.unload_module)[0] = find_symbol(library, "cuModuleUnload")
    (<void**>&cu.launch)[0] = find_symbol(library, "cuLaunchKernel")
    return 0


cdef int fail(int status, str action) except -1:
    cdef const char* name = NULL
    cdef const char* text = NULL
    cu.error_name(status, &name)
    cu.error_text(status, &text)
    cause = f"{text.decode()} ({name.decode()})" if name and text else f"error {status}"
    raise (MemoryError if status == OUT_OF_MEMORY else RuntimeError)(f"CUDA could not {action}: {cause}")


def _note_fork():
    global forked
    forked = True


cdef int start() except -1:
    global started
    cdef int status, version = 0
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise RuntimeError(f"CUDA needs NVIDIA's driver, which could not be loaded: {error}") from None
    bind(library)
    with nogil:
        status = cu.init(0)
    if status == NOT_INITIALIZED:  # which is how the driver answers a child of a process where another library used it
        raise RuntimeError(f"CUDA could not start (CUDA_ERROR_NOT_INITIALIZED). The usual cause: {AFTER_FORK}")
    check(status, "start")
    check(cu.version(&version), "tell its version")
    if version < OLDEST_VERSION:
        raise RuntimeError(f"NVIDIA's driver is for CUDA {version // 1000}.{version % 1000 // 10}; "
                           f"12.1 or later is needed")
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_note_fork)
    started = True
    return 0


def device_count():
    """Start the driver and return how many GPUs it has. Raises RuntimeError, with the cause, if it cannot start."""
    cdef int count = 0
    if forked:
        raise RuntimeError(AFTER_FORK)
    if not started:
        start()
    check(cu.device_count(&count), "count its devices")
    return count


def ordinal_of(size_t address):
    """Return the number of the GPU that holds an address."""
    cdef int ordinal = 0
    device_count()
    if cu.pointer_attribute(&ordinal, DEVICE_ORDINAL, <char*>address):
        raise ValueError(f"address {address:#x} is not in memory that CUDA knows")
    return ordinal


@cython.final
@cython.no_gc
cdef class Context:
    """The state that the driver keeps for one GPU."""

    def __init__(self, ordinal):
        cdef int status, device = 0, capability = 0, count = device_count()
        if ordinal >= count:
            raise ValueError(f"there is no device 'cuda:{ordinal}': the driver sees {count} GPU{'s' * (count != 1)}")
        self.ordinal = ordinal
        check(cu.device_at(&device, self.ordinal), "find the device")
        check(cu.device_attribute(&capability, CAPABILITY_MAJOR, device), "describe the device")
        if capability < OLDEST_CAPABILITY:
            raise RuntimeError(f"cuda:{ordinal} has compute capability {capability}; 7.0 or later is needed")
        with nogil:
            status = cu.retain_context(&self.handle, device)
        check(status, f"open cuda:{ordinal}")

    cdef void* enter(self) except? NULL:
        cdef void* former = NULL
        if forked:
            raise RuntimeError(AFTER_FORK)
        check(cu.get_context(&former), "find the thread's context")
        if former != self.handle:
            check(cu.set_context(self.handle), "switch context")
        return former

    cdef void leave(self, void* former) noexcept:
        # Other libraries take the thread's context for their current device, and no context for the first device.
        if former != self.handle and (former != NULL or self.ordinal):
            cu.set_context(former)

    cdef int synchronize(self, bint keep_gil) except -1:
        cdef void* former = self.enter()
        cdef int status
        if keep_gil:
            status = cu.wait_for_context()
        else:
            with nogil:
                status = cu.wait_for_context()
        self.leave(former)
        return check(status, "finish its work")
