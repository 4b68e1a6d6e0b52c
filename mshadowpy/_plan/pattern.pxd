cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport State
from mshadowpy._ops.loops cimport MAX_OPERANDS
from mshadowpy._plan.lowering cimport Access, Lowering


cdef enum:
    MAX_ROOTS = 32  # of one pass

# What a pass is asked for. Everything is borrowed.
cdef struct Request:
    PyObject* target  # a view to which the first root is written, or NULL
    int count
    PyObject* roots[MAX_ROOTS]  # pending blocks

cdef enum Kind:
    NUMBER
    STORED
    NEW_NODE  # the first operand that leads to its node
    KNOWN_NODE

cdef struct Link:
    Kind kind
    int node
    PyObject* layout
    Py_ssize_t offset  # into a node; a stored operand may start anywhere

cdef struct Node:
    State state
    int link_count, visits
    bint computed_before
    PyObject* loop
    PyObject* layout
    uint64_t reduced_axes
    Link links[MAX_OPERANDS]

# Where an access finds its address: in an operand of a node.
cdef struct Binding:
    int node, position, access
    int code  # a number's dtype
    bint repeats  # an earlier binding has given the access its address, and this operand must agree
    Py_ssize_t shift
    size_t alignment_mask

# A read, by its address less that of the write: what it was, and the open interval in which the two share bytes.
cdef struct Clearance:
    int access
    Py_ssize_t distance, lowest, highest
    bint aliased


@cython.final
@cython.no_gc
cdef class Pattern:
    cdef Node* nodes  # each before its operands
    cdef Binding* numbers
    cdef Binding* addresses
    cdef Clearance* clearances
    cdef Access* accesses
    cdef int* filled  # the node of each access that fills one
    cdef int root_nodes[MAX_ROOTS]  # -1 for a root that the pass leaves for another
    cdef int root_count, node_count, number_count, address_count, clearance_count, access_count, fill_count
    cdef int write  # an access, or -1
    cdef PyObject* target_layout
    cdef PyObject** layouts  # each is held, so that no other can have its address
    cdef int layout_count

    cdef bint bind(self, const Request* request, Lowering lowering) noexcept


cdef Pattern find_pattern(const Request* request, Lowering lowering)  # runs no Python code; None if there is none
