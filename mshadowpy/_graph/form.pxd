cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.loops cimport MAX_OPERANDS


cdef enum:
    MAX_COST = 1 << 20  # what a reduction costs: it is never worth repeating

cdef enum State:
    MEMORY  # holds its elements; `data` is NULL until first use
    DISCARDED  # was a temporary that a write consumed
    INDEX  # pending: each element is its own position
    MAP  # pending: a loop over operands that broadcast
    REDUCE  # pending: a loop folded over some axes of one operand
    PRODUCT  # pending: the matrix product of two operands, which BLAS computes and no pass does

# What tells one form from another. Whatever does not apply is 0.
cdef struct Outline:
    PyObject* layout  # of the result; dense
    PyObject* loop  # borrowed
    PyObject* operands[MAX_OPERANDS]  # layouts; NULL for a number
    uint64_t reduced_axes  # a bit for each of the operand's
    State state
    int operand_count


# All that a node is, but for the memory and the numbers that it reads. Equal forms are usually one object.
@cython.final
@cython.no_gc
cdef class Form:
    cdef Outline outline  # whose layouts it owns
    cdef Py_ssize_t size_bytes
    cdef int cost
    cdef bint reduces
    cdef bint in_lanes  # a reduction's order; see _ops/order.pxd
    cdef Layout nominal  # a dense layout of a reduction's operand, which gives the order of its axes


cdef Form get_form(const Outline* outline)


cdef inline Outline outline_of(State state, Layout layout, PyObject* loop, int operand_count) noexcept:
    cdef Outline outline
    outline.state, outline.operand_count, outline.reduced_axes = state, operand_count, 0
    outline.layout, outline.loop = <PyObject*>layout, loop
    outline.operands[0] = outline.operands[1] = outline.operands[2] = NULL
    return outline
