from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport Block, View, is_pending
from mshadowpy._runtime.launch cimport Launch


cdef int store(Block block) except -1
cdef int store_all(list blocks, uint64_t evaluation, list report) except -1
cdef int store_views(object views) except -1
cdef bint factors_are_ready(Block product, uint64_t evaluation, list report) except -1
cdef int store_cuts(Launch launch, list roots, uint64_t evaluation, list report) except -1
cdef int add_roots(Launch launch, list blocks, Py_ssize_t first, void* layout) except -1
cdef char* readable(View view) except NULL
cdef char* writable(View view) except NULL
cdef int store_readers(Block block) except -1
cdef int keep_budget() except -1
cdef int keep_cap(Block block) except -1
