from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport Block, View
from mshadowpy._runtime.launch cimport Launch, running


cdef int store(Block block) except -1
cdef int store_all(list blocks, uint64_t evaluation, list report) except -1
cdef int store_views(object views) except -1
cdef bint factors_are_ready(Block product, uint64_t evaluation, list report) except -1
cdef int store_cuts(list cuts, list roots, uint64_t evaluation, list report) except -1
cdef int add_roots(Launch launch, list blocks, Py_ssize_t first, void* layout) except -1
cdef int prepare(Block block, bint to_write) except -1
cdef int store_readers(Block block) except -1
cdef int keep_budget() except -1
cdef int keep_cap(Block block) except -1


cdef inline char* readable(View view) except NULL:
    """Return the address of the view's first element, once its elements are there."""
    if view.block.data == NULL or len(running):
        prepare(view.block, False)
    return view.block.data + view.offset_bytes


cdef inline char* writable(View view) except NULL:
    """As `readable`, and the elements may be written until Python code next runs."""
    if view.block.data == NULL or view.block.readers or len(running):
        prepare(view.block, True)
    return view.block.data + view.offset_bytes
