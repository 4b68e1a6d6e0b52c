cimport cython


cdef struct Operand:
    char* data
    Py_ssize_t row_stride, col_stride  # in bytes

# The signature of NumPy's inner loops, which ours share.
ctypedef int (*StridedLoop)(void* context, char** data, const Py_ssize_t* count, const Py_ssize_t* strides,
                            void* auxdata) noexcept nogil

# Works on one tile: its operands are the inputs, then the outputs. With `stream`, the pass is larger than the cache.
# A kernel may then prefetch, and write past the cache the outputs that it streams, which are aligned to 64 bytes.
ctypedef void (*TileFunction)(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                              int stream) noexcept nogil

cdef struct Call:
    TileFunction function
    StridedLoop loop
    void* context
    void* auxdata
    int operand_count
    Py_ssize_t itemsize
    int strands, turn  # of a kernel: how many runs of a large tile it likes to take turns at, and the points in a turn
    char identity[32]  # of a fold


@cython.final
cdef class Routine:
    cdef Call call
    cdef object owner  # keeps the code alive


cdef Routine tile_routine(TileFunction function, Py_ssize_t itemsize)
cdef Routine loop_routine(StridedLoop loop, int operand_count, void* context, void* auxdata, object owner)
