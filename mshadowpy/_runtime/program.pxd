cimport cython

from mshadowpy._runtime.routine cimport Call, TileFunction


cdef enum StageKind:
    COMPUTE
    PACK  # from an argument to a buffer
    UNPACK  # from any slot to an argument

cdef struct Stage:
    StageKind kind
    int varies
    const Call* call
    const Call* small_call  # of a transposing copy, for a tile that is too small for `call`
    bint scattered
    int count, fold_count, stream_count
    int* slots
    int* streams  # positions, among the operands, of the stores that may bypass the cache
    const Call** folds  # for the last operands: what combines the results of pieces

cdef struct Buffer:
    int varies
    Py_ssize_t itemsize


@cython.final
cdef class Program:
    cdef Stage* stages
    cdef Buffer* buffers
    cdef int stage_count, buffer_count, argument_count, max_operands
    cdef bint fused
    cdef Py_ssize_t scratch_bytes  # for each point of a tile
    cdef Py_ssize_t touched_bytes  # of arguments, for each point
    cdef Py_ssize_t fold_bytes  # for one result of each of a stage's reductions, at most
    cdef double point_ns
    cdef list keep

    # Its calls all go to `function`, with the real call as their context, `auxdata`, and their count of operands.
    cdef Program twin(self, TileFunction function, void* auxdata)
