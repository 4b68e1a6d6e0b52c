from cpython.object cimport PyObject

from mshadowpy._graph.block cimport Block
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.loops cimport Loop, Operation


# Each is as `map_node`, and returns None where NumPy must do the work.
cdef Block power_node(Loop loop, PyObject** operands, Layout layout)
cdef Block division_node(Loop loop, PyObject** operands, Layout layout)
cdef Block beyond_range_node(Operation operation, PyObject** operands, Layout layout)
