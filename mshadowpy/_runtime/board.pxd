from mshadowpy._runtime.executor cimport Job


cdef enum:
    BOARD_BYTES = 2048

# Copies a job to the start of `board`, which is aligned to a line, and returns its size; or 0 if it does not fit.
cdef int post(const Job* job, char* board) noexcept
