cimport cython

from mshadowpy._runtime.executor cimport Job
from mshadowpy._runtime.routine cimport Call, Operand


cdef struct Entry:
    const Call* call
    const Operand* operands
    Py_ssize_t rows, cols

# An operand that lies at an offset from an access's address.
cdef struct Patch:
    char** data
    Py_ssize_t offset
    int access


@cython.final
@cython.no_gc
cdef class Tape:
    cdef Entry* entries
    cdef Operand* operands
    cdef Patch* patches
    cdef int entry_count, operand_count, patch_count


# Of a job, or of the two of a split reduction, which have been set up for one thread. None if they are too large.
cdef Tape record(Job* jobs, int count)


cdef inline void play(Tape tape, char** addresses) noexcept:
    """All tapes share their scratch, so this keeps the GIL."""
    cdef const Patch* patch = tape.patches
    cdef const Entry* entry = tape.entries
    for _ in range(tape.patch_count):
        patch.data[0] = addresses[patch.access] + patch.offset
        patch += 1
    for _ in range(tape.entry_count):
        entry.call.function(entry.call, entry.operands, entry.rows, entry.cols, False)
        entry += 1
