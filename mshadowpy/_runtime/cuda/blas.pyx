"""Matrix products on cuBLAS, which is loaded for the first one."""

import ctypes

from libc.stdint cimport int64_t

from mshadowpy._graph.block cimport View
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.dtypes cimport BFLOAT16, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64
from mshadowpy._runtime.cuda.driver cimport find_symbol
from mshadowpy._runtime.cuda.gpu cimport Gpu, region_of
from mshadowpy._runtime.cuda.streams cimport Queue, order
from mshadowpy._storage.memory cimport device_at

LIBRARY = None  # a path; or None for the one that is loaded already, or else in NVIDIA's wheel or toolkit

cdef struct Cublas:
    int (*create)(void** handle) noexcept nogil
    int (*set_stream)(void* handle, void* stream) noexcept nogil
    int (*set_math_mode)(void* handle, int mode) noexcept nogil
    const char* (*status_text)(int status) noexcept nogil
    int (*gemm)(void* handle, int transpose_a, int transpose_b, int64_t m, int64_t n, int64_t k, const void* alpha,
                const void* a, int a_type, int64_t a_pitch, int64_t a_stride, const void* b, int b_type,
                int64_t b_pitch, int64_t b_stride, const void* beta, void* c, int c_type, int64_t c_pitch,
                int64_t c_stride, int64_t count, int compute_type, int algorithm) noexcept nogil

# One factor as cuBLAS sees it. It reads by columns, so to it a matrix in C order is its own transpose.
cdef struct Factor:
    bint by_columns
    int64_t pitch, stride  # in elements: between rows or columns, and between matrices

cdef enum:
    ALLOCATION_FAILED = 3  # CUBLAS_STATUS_ALLOC_FAILED
    COMPUTE_SINGLE = 68  # CUBLAS_COMPUTE_32F, which does not round to TF32
    COMPUTE_DOUBLE = 70
    DEFAULT_ALGORITHM = -1
    FULL_PRECISION_SUMS = 16  # CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION

cdef dict DATA_TYPES = {FLOAT32: 0, FLOAT64: 1, FLOAT16: 2, COMPLEX64: 4, COMPLEX128: 5, BFLOAT16: 14}  # cudaDataType
cdef Cublas cublas
cdef dict handles = {}  # by device


cdef str find_library():
    try:
        from cuda import pathfinder

        return pathfinder.load_nvidia_dynamic_lib("cublas").abs_path
    except (ImportError, RuntimeError) as error:
        raise ImportError("matrix products on a GPU need cuBLAS: pip install 'mshadowpy[cuda]'") from error


cdef int load() except -1:
    library = ctypes.CDLL(LIBRARY or find_library())
    (<void**>&cublas.create)[0] = find_symbol(library, "cublasCreate_v2")
    (<void**>&cublas.set_stream)[0] = find_symbol(library, "cublasSetStream_v2")
    (<void**>&cublas.set_math_mode)[0] = find_symbol(library, "cublasSetMathMode")
    (<void**>&cublas.status_text)[0] = find_symbol(library, "cublasGetStatusString")
    (<void**>&cublas.gemm)[0] = find_symbol(library, "cublasGemmStridedBatchedEx_64")
    return 0


cdef int check(int status, str action) except -1:
    if status:
        kind = MemoryError if status == ALLOCATION_FAILED else RuntimeError
        raise kind(f"cuBLAS could not {action}: {cublas.status_text(status).decode()}")
    return 0


cdef void* handle_for(Gpu gpu) except NULL:
    """The GPU's context must be the thread's."""
    cdef void* handle = NULL
    cdef int status
    if gpu.number not in handles:
        if cublas.gemm == NULL:
            load()
        status = cublas.create(&handle)
        if status == ALLOCATION_FAILED:
            gpu.pool.empty()
            status = cublas.create(&handle)
        check(status, "start (its major version must not be newer than the driver's)")
        check(cublas.set_math_mode(handle, FULL_PRECISION_SUMS), "set its precision")
        handles[gpu.number] = <size_t>handle
    return <void*><size_t>handles[gpu.number]


cdef bint describe(View stack, Factor* factor) noexcept:
    """Say whether cuBLAS can read a matrix, or a stack of them, as it lies; and how."""
    cdef Layout layout = stack.layout
    cdef int inner, outer, last = layout.ndim - 1
    cdef Py_ssize_t pitch_bytes, itemsize = layout.dtype.itemsize
    cdef Py_ssize_t stride_bytes = layout.strides[0] if last == 2 and layout.shape[0] > 1 else 0
    for inner in range(last, last - 2, -1):
        outer = 2 * last - 1 - inner
        pitch_bytes = layout.strides[outer] if layout.shape[outer] > 1 else layout.shape[inner] * itemsize
        if layout.shape[inner] == 1 or layout.strides[inner] == itemsize:
            if pitch_bytes >= layout.shape[inner] * itemsize and stride_bytes >= 0:
                factor[0] = Factor(inner != last, pitch_bytes // itemsize, stride_bytes // itemsize)
                return (<size_t>stack.block.data + stack.offset_bytes | pitch_bytes | stride_bytes) % itemsize == 0
    return False


def can_read(View stack not None):
    """Say whether `multiply` takes this evaluated tensor, of two or three axes, as it lies in memory."""
    cdef Factor factor
    return describe(stack, &factor)


def multiply(View out not None, View left not None, View right not None):
    """Queue the products of matrices or stacks that it `can_read`, into a new C-contiguous tensor of their dtype."""
    cdef Gpu gpu = <Gpu>device_at(out.block.device)
    cdef int code = out.layout.dtype.code
    if code not in DATA_TYPES:
        raise TypeError(f'matmul has no form for {out.dtype} on {gpu.name}; use to_device("cpu") first')
    cdef int kind = DATA_TYPES[code]
    cdef bint is_double = code == FLOAT64 or code == COMPLEX128
    cdef float[2] single_one = [1, 0]
    cdef double[2] double_one = [1, 0]
    cdef double[2] zero = [0, 0]
    cdef int64_t rows = left.layout.shape[left.layout.ndim - 2], cols = right.layout.shape[right.layout.ndim - 1]
    cdef Factor a, b
    cdef Queue queue = gpu.current_queue()
    cdef View view
    cdef void* handle
    describe(left, &a)
    describe(right, &b)
    cdef void* former = gpu.context.enter()
    try:
        handle = handle_for(gpu)
        for view in (left, right, out):
            view.block.ensure_memory()
            order(region_of(view.block), queue, view is out)
        # The GIL is kept, so no other thread can give the handle another stream between these two.
        check(cublas.set_stream(handle, queue.stream), "change its stream")
        check(cublas.gemm(handle, b.by_columns, a.by_columns, cols, rows, left.layout.shape[left.layout.ndim - 1],
                          <void*>double_one if is_double else <void*>single_one,
                          right.block.data + right.offset_bytes, kind, b.pitch, b.stride,
                          left.block.data + left.offset_bytes, kind, a.pitch, a.stride,
                          zero, out.block.data, kind, cols, rows * cols, out.layout.size // (rows * cols),
                          COMPUTE_DOUBLE if is_double else COMPUTE_SINGLE, DEFAULT_ALGORITHM), "multiply")
    finally:
        gpu.context.leave(former)
