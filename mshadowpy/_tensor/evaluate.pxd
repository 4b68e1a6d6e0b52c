from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport MAX_ORPHAN_BYTES, Block, View, orphan_bytes
from mshadowpy._plan.pattern cimport Request
from mshadowpy._runtime.launch cimport Launch, running_count
from mshadowpy._storage.memory cimport HOST, refuse_host_access


cdef int store(Block block) except -1
cdef int store_all(list blocks, uint64_t evaluation, list report) except -1
cdef int store_views(object views) except -1
cdef bint factors_are_ready(Block product, uint64_t evaluation, list report) except -1
cdef int store_cuts(list cuts, list roots, uint64_t evaluation, list report) except -1
cdef void make_request(Request* request, View target, Block node, list blocks, Py_ssize_t first) noexcept
cdef int add_roots(Launch launch, list blocks, Py_ssize_t first, void* layout) except -1
cdef int prepare(Block block, bint to_write) except -1
cdef int store_readers(Block block) except -1
cdef int store_orphans_readers() except -1
cdef int keep_cap(Block block) except -1


cdef inline int keep_budget() except -1:
    return store_orphans_readers() if orphan_bytes > MAX_ORPHAN_BYTES else 0


cdef inline char* resident(View view) except NULL:
    """Return the address of the view's first element on its device, once its elements are there or on their way."""
    if view.block.data == NULL or running_count:
        prepare(view.block, False)
    return view.block.data + view.offset_bytes


cdef inline char* exclusive(View view) except NULL:
    """As `resident`, and the elements may be written until Python code next runs."""
    if view.block.data == NULL or view.block.readers or running_count:
        prepare(view.block, True)
    return view.block.data + view.offset_bytes


cdef inline char* readable(View view) except NULL:
    """As `resident`, for code that reads the elements on the host."""
    if view.block.device != HOST:
        refuse_host_access(view.block.device)
    return resident(view)


cdef inline char* writable(View view) except NULL:
    """As `exclusive`, for code that writes the elements on the host."""
    if view.block.device != HOST:
        refuse_host_access(view.block.device)
    return exclusive(view)
