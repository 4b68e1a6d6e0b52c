cimport cython

from mshadowpy._graph.block cimport View
from mshadowpy._graph.layout cimport Layout
from mshadowpy._runtime.boxes cimport Box


# A new tensor, while its disjoint pieces are being put in.
@cython.final
@cython.no_gc
cdef class Assembly:
    cdef View result
    cdef Box* boxes
    cdef Py_ssize_t count
    cdef list sources  # the blocks that the boxes read

    cdef int add(self, Layout place, Py_ssize_t offset, View source) except -1  # which broadcasts, and is cast
    cdef View finish(self)


cdef Assembly start_assembly(Layout layout, int device, Py_ssize_t pieces)
