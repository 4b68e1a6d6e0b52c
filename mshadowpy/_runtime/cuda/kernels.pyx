"""A kernel that is loaded on a GPU, and its launch: each parameter word is filled in as the kernel's list says."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport INT32_MAX, int64_t, uint64_t
from libc.string cimport memcpy

from mshadowpy._plan.grid cimport (
    ADDRESS, COUNT, EXTENT, KEPT, LENGTH, MAGIC, MAX_WORDS, PIECES, RESULTS, SCALAR, SHIFT, STRIDE, TERMS, UNITS, Grid
)
from mshadowpy._runtime.cuda cimport driver
from mshadowpy._runtime.cuda.driver cimport Context, check, cu
from mshadowpy._runtime.cuda.streams cimport Queue
from mshadowpy._storage.system cimport ceil_div, top_bit

cdef enum:
    ERROR_LOG = 5  # CU_JIT_ERROR_LOG_BUFFER
    ERROR_LOG_BYTES = 6  # CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
    LOG_BYTES = 2048


cdef inline int shift_for(uint64_t divisor) noexcept:
    return top_bit(divisor - 1) + 1 if divisor > 1 else 0


cdef uint64_t magic_for(uint64_t divisor, bint wide) noexcept:
    """The m for which n // divisor is (high half of n * m, plus n) >> shift, for any n that is not negative.

    Granlund and Montgomery, "Division by invariant integers using multiplication", 1994, figure 4.1.
    """
    cdef uint64_t quotient = 0, rest = (1ULL << shift_for(divisor)) - divisor
    if not wide:
        return (rest << 32) // divisor + 1
    for _ in range(64):
        rest <<= 1
        quotient = quotient << 1 | (rest >= divisor)
        if rest >= divisor:
            rest -= divisor
    return quotient + 1


cdef inline int64_t word_for(Parameter parameter, const Work* work, const Round* stage) noexcept:
    cdef const Grid* grid = work.grid
    cdef int64_t scalar
    cdef int word = parameter.word, first = parameter.first
    if word == ADDRESS:
        return <int64_t>work.accesses[first].data
    if word == SCALAR:
        memcpy(&scalar, work.accesses[first].data + 8 * parameter.second, 8)
        return scalar
    if word == STRIDE:
        return work.strides[work.accesses[first].strides].along[grid.axes[parameter.second]]
    if word == EXTENT:
        return grid.extents[first]
    if word == COUNT:
        return grid.counts[first]
    if word == MAGIC:
        return <int64_t>magic_for(grid.counts[first], grid.wide)
    if word == SHIFT:
        return shift_for(grid.counts[first])
    if word == UNITS:
        return grid.units * stage.pieces
    if word == KEPT:
        return grid.units
    if word == LENGTH:
        return stage.length
    if word == PIECES:
        return stage.pieces
    return <int64_t>(stage.terms if word == TERMS else stage.results if word == RESULTS else NULL)


@cython.final
@cython.no_gc
cdef class Kernel:
    """PTX that the driver has compiled for a GPU, and what to launch it with."""

    def __init__(self, Context context not None, bytes image not None, code):
        cdef char log[LOG_BYTES]
        cdef int[2] options = [ERROR_LOG, ERROR_LOG_BYTES]
        cdef void* values[2]
        cdef const char* text = image
        cdef bytes symbol = code.symbol.encode()
        cdef int status
        self.context = context
        self.threads = code.threads
        self.units_per_block = code.units_per_block
        if len(code.words) > MAX_WORDS:
            raise ValueError(f"this pass has too many operands and axes for one CUDA kernel: it needs "
                             f"{len(code.words)} parameters, of {<int>MAX_WORDS}; evaluate part of it first")
        self.parameters = <Parameter*>PyMem_Malloc(len(code.words) * sizeof(Parameter))
        if self.parameters == NULL:
            raise MemoryError()
        for word, first, second in code.words:
            self.parameters[self.parameter_count] = Parameter(word, first, second)
            self.parameter_count += 1
        log[0] = 0
        values[0], values[1] = log, <void*>LOG_BYTES
        cdef void* former = context.enter()
        with nogil:
            status = cu.load_module(&self.module, text, 2, options, values)
        if status == 0:
            status = cu.find_function(&self.function, self.module, symbol)
        context.leave(former)
        check(status, f"load a kernel ({log.decode('utf-8', 'replace').strip()})" if log[0] else "load a kernel")

    def __dealloc__(self):
        cdef void* former = NULL
        PyMem_Free(self.parameters)
        if self.module and not driver.forked and cu.get_context(&former) == 0:
            cu.set_context(self.context.handle)
            cu.wait_for_context()  # a launch may still be queued
            cu.unload_module(self.module)
            cu.set_context(former)

    cdef int launch(self, const Work* work, const Round* stage, Queue queue) except -1:
        """The kernel's context must be the thread's."""
        cdef int64_t words[MAX_WORDS]
        cdef void* parameter = words
        cdef int position
        cdef Py_ssize_t blocks = ceil_div(work.grid.units * stage.pieces, self.units_per_block)
        if blocks > INT32_MAX:
            raise ValueError(f"this pass is too large for one CUDA launch: it needs {blocks:,} blocks of threads")
        for position in range(self.parameter_count):
            words[position] = word_for(self.parameters[position], work, stage)
        return check(cu.launch(self.function, blocks, 1, 1, self.threads, 1, 1, 0, queue.stream, &parameter, NULL),
                     "launch a kernel")
