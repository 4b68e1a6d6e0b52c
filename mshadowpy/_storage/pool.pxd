# All need the GIL, and run no Python code unless they fail. A buffer is given back with the size it was taken with.
cdef char* take(Py_ssize_t size_bytes) except NULL
cdef char* take_or_null(Py_ssize_t size_bytes) noexcept
cdef void give(char* data, Py_ssize_t size_bytes) noexcept
