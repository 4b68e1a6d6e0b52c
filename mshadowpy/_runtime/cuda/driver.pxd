cimport cython

# cuda.h's CUdeviceptr is an integer of a pointer's size, and is passed as a pointer is. Its handles are pointers.
cdef struct Driver:
    int (*init)(unsigned int flags) noexcept nogil
    int (*version)(int* version) noexcept nogil
    int (*error_name)(int status, const char** text) noexcept nogil
    int (*error_text)(int status, const char** text) noexcept nogil
    int (*device_count)(int* count) noexcept nogil
    int (*device_at)(int* device, int ordinal) noexcept nogil
    int (*device_attribute)(int* value, int attribute, int device) noexcept nogil
    int (*retain_context)(void** context, int device) noexcept nogil
    int (*get_context)(void** context) noexcept nogil
    int (*set_context)(void* context) noexcept nogil
    int (*wait_for_context)() noexcept nogil
    int (*memory_info)(size_t* free_bytes, size_t* total_bytes) noexcept nogil
    int (*allocate)(char** data, size_t size_bytes) noexcept nogil
    int (*deallocate)(char* data) noexcept nogil
    int (*allocate_pinned)(char** data, size_t size_bytes, unsigned int flags) noexcept nogil
    int (*deallocate_pinned)(char* data) noexcept nogil
    int (*pointer_attribute)(void* value, int attribute, char* data) noexcept nogil
    int (*upload)(char* target, const char* source, size_t size_bytes, void* stream) noexcept nogil
    int (*download)(char* target, const char* source, size_t size_bytes, void* stream) noexcept nogil
    int (*copy_across)(char* target, void* target_context, const char* source, void* source_context, size_t size_bytes,
                       void* stream) noexcept nogil
    int (*create_stream)(void** stream, unsigned int flags) noexcept nogil
    int (*destroy_stream)(void* stream) noexcept nogil
    int (*wait_for_stream)(void* stream) noexcept nogil
    int (*queue_wait)(void* stream, void* event, unsigned int flags) noexcept nogil
    int (*create_event)(void** event, unsigned int flags) noexcept nogil
    int (*destroy_event)(void* event) noexcept nogil
    int (*record_event)(void* event, void* stream) noexcept nogil
    int (*query_event)(void* event) noexcept nogil
    int (*wait_for_event)(void* event) noexcept nogil
    int (*elapsed_ms)(float* milliseconds, void* start, void* end) noexcept nogil
    int (*load_module)(void** module, const char* image, unsigned int count, int* options, void** values) noexcept nogil
    int (*find_function)(void** function, void* module, const char* name) noexcept nogil
    int (*unload_module)(void* module) noexcept nogil
    int (*launch)(void* function, unsigned int blocks_x, unsigned int blocks_y, unsigned int blocks_z,
                  unsigned int threads_x, unsigned int threads_y, unsigned int threads_z, unsigned int shared_bytes,
                  void* stream, void** parameters, void** extra) noexcept nogil

cdef enum:  # of CUresult
    OUT_OF_MEMORY = 2
    NOT_READY = 600

cdef Driver cu
cdef bint forked  # this process is the child of one that had started CUDA, so it must not call the driver


# A GPU's primary context, which PyTorch and CuPy use too. Most calls of the driver go between `enter` and `leave`.
@cython.final
@cython.no_gc
cdef class Context:
    cdef void* handle
    cdef readonly int ordinal

    cdef void* enter(self) except? NULL  # returns the thread's former context
    cdef void leave(self, void* former) noexcept
    cdef int synchronize(self, bint keep_gil) except -1


cdef void* find_symbol(object library, str name) except NULL
cdef int fail(int status, str action) except -1


cdef inline int check(int status, str action) except -1:
    return fail(status, action) if status else 0
