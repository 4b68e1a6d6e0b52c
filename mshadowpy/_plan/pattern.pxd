cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._graph.form cimport State
from mshadowpy._plan.lowering cimport Access, Lowering


cdef enum:
    MAX_ROOTS = 32  # of one pass
    MAX_PATTERN_NODES = 256
    MAX_PATTERN_ACCESSES = 512

# What a pass is asked for. Everything is borrowed.
cdef struct Request:
    PyObject* target  # a view to which the first root is written, or NULL
    int count
    PyObject* roots[MAX_ROOTS]  # pending blocks

# An operand of a node.
cdef struct Link:
    int node
    int edge_bytes  # where its edge is in the node's block

cdef struct Node:
    PyObject* form  # held, so that no other can have its address
    Link parent  # the first operand that leads to it, unless it is a root
    Py_ssize_t offset  # of that operand
    State state
    int visits
    unsigned int references  # from the other nodes
    bint computed_before
    bint filled

# A further operand that leads to a node.
cdef struct Sharing:
    Link link
    int node
    Py_ssize_t offset

# The operand in which an access finds its address or its number.
cdef struct Binding:
    Link link
    int access
    bint repeats  # an earlier binding has given the access its address, and this operand must agree
    Py_ssize_t shift
    unsigned char alignment_mask, residue  # of the address
    int itemsize  # of a number

# A read, by its address less that of the write: what it was, and the open interval in which the two share bytes.
cdef struct Clearance:
    int access
    Py_ssize_t distance, lowest, highest
    bint aliased

# Two accesses whose kernel counts on the distance between their addresses.
cdef struct Pairing:
    int access, other
    Py_ssize_t distance

# A graph that fits a pattern. It is borrowed, so it is void as soon as any Python code has run.
cdef struct Match:
    int outliving_count
    bint is_held  # by more than its readers: some node that the pass does not store
    PyObject* nodes[MAX_PATTERN_NODES]
    char* addresses[MAX_PATTERN_ACCESSES]  # by access, but for those that fill a block; a number is in its edge
    PyObject* blocks[MAX_PATTERN_ACCESSES]  # by access, for those that read or write one
    PyObject* outliving[MAX_PATTERN_NODES]  # the nodes that the pass computes and leaves pending


@cython.final
@cython.no_gc
cdef class Pattern:
    cdef Node* nodes  # the roots, and then each after its parent
    cdef Sharing* sharings
    cdef Binding* numbers
    cdef Binding* addresses
    cdef Clearance* clearances
    cdef Pairing* pairings
    cdef Link* ties  # the operands that are stored once the pass has run
    cdef Access* accesses
    cdef int* filled  # the node of each access that fills one
    cdef int* indices  # the accesses whose `data` is the same every time
    cdef int roots[MAX_ROOTS]  # for each root among the nodes, its place in the request
    cdef int request_count, root_count, node_count, sharing_count, number_count, address_count, clearance_count
    cdef int access_count, fill_count, index_count, pairing_count, tie_count
    cdef int device
    cdef int write  # an access, or -1
    cdef unsigned char write_mask, write_residue
    cdef PyObject* target_layout  # held

    cdef bint match(self, const Request* request, uint64_t evaluation, Match* match) noexcept
    cdef void bind(self, const Match* match, Lowering lowering) noexcept  # sets the accesses, and copies the numbers
    # After the pass: gives its blocks their buffers, and takes the graph apart. Where it cannot, it does nothing.
    cdef bint dismantle(self, const Match* match, char** buffers) noexcept


# Runs no Python code; None if there is none. What suits the pass may depend on its addresses modulo `vector_bytes`.
cdef Pattern find_pattern(const Request* request, Lowering lowering, int vector_bytes)
