from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport Block, View, new_block, new_view
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.loops cimport Loop


cdef enum:
    MAX_NODES = 160  # behind one block; it also bounds the depth of every walk over a graph

# An operand is a view, or a number that is packed as the loop's input dtype; None is returned if one does not fit.
# A node is on its operands' device. One that has only numbers is on the host, until its maker says otherwise.
cdef Block map_node(Loop loop, PyObject** operands, Layout layout)
cdef Block reduce_node(Loop loop, View operand, uint64_t axes, bint keepdims)
cdef Block product_node(View left, View right)  # of two matrices of one dtype, on the host
cdef Block index_node(Py_ssize_t length, int code, int device)  # of an int32 or int64 dtype
cdef int read_back(Block block, View target) except -1
cdef void refresh_costs(Block block, uint64_t stamp) noexcept
cdef bint over_cap(Block block) noexcept
cdef void forget_fusion(Block block) noexcept


cdef inline View view_of(Block node):
    """A view of all of a new node. One with no elements needs no evaluation, so it gets a block of memory."""
    cdef Block block = node if (<Layout>node.layout).size else new_block(0)
    block.device = node.device
    return new_view(block, <Layout>node.layout, 0, 0)
