cdef enum:
    MAX_THREADS = 256
    SHARE_NS = 1200  # the least work that is worth handing to one more thread that is awake
    # With less than this for each thread, a share is claimed whole: its tiles are in its own thread's cache, and would
    # take longer to move than to wait for.
    BALANCED_NS = 20000

# `worker` is 0 for the caller, and below the number of threads. No two calls with the same one run at once.
# `is_first` marks the first call that each gets from one `run_tiles`.
ctypedef void (*TileRunner)(void* job, int worker, Py_ssize_t tile, bint is_first) noexcept nogil

cdef int threads_for(double work_ns, int others) noexcept  # beside `others` passes; needs the GIL, and starts workers
# `tile_ns` is an estimate. `measured_ns` gets what the caller's own tiles took on average.
cdef void run_tiles(TileRunner runner, void* job, int job_bytes, Py_ssize_t first, Py_ssize_t end, int threads,
                    double tile_ns, double* measured_ns=*) noexcept nogil
