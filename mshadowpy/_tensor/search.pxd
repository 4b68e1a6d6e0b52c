from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport View
from mshadowpy._graph.layout cimport Layout


cdef Py_ssize_t reduced_length(Layout layout, uint64_t axes) noexcept

cdef bint numpy_searches_sooner(View x, uint64_t axes) noexcept
cdef View search(bint greatest, View x, uint64_t axes, bint keepdims)  # gives positions

# Of many stored bools, over all the axes or along long rows; or None if a pass is to find it.
cdef View extreme_bool(bint greatest, View x, uint64_t axes, bint keepdims)
