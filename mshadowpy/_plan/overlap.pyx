"""Finds, by address, whether a pass would read or write again what it has written."""

from mshadowpy._graph.block cimport Block
from mshadowpy._plan.domain cimport Domain
from mshadowpy._plan.lowering cimport CONSTANT, FILL, GATHER, READ, WRITE, Access, Lowering
from mshadowpy._storage.system cimport magnitude


cdef bint same_elements(const Domain* domain, const Access* a, const Access* b) noexcept:
    cdef int axis
    if a.data != b.data or domain.strides[a.strides].itemsize != domain.strides[b.strides].itemsize:
        return False
    for axis in range(domain.count):
        if domain.strides[a.strides].along[axis] != domain.strides[b.strides].along[axis]:
            return False
    return True


cdef inline Py_ssize_t width(const Domain* domain, const Access* access, Py_ssize_t period) noexcept:
    return reach(domain, access, 1, period) - reach(domain, access, -1, period)


cdef bint share_bytes(const Domain* domain, const Access* a, const Access* b) noexcept:
    cdef Py_ssize_t period, gap
    cdef int axis
    if reach(domain, a, -1, 0) >= reach(domain, b, 1, 0) or reach(domain, b, -1, 0) >= reach(domain, a, 1, 0):
        return False
    # Two columns of a matrix span the same addresses, but lie apart within each row.
    for axis in range(domain.count):
        period = magnitude(domain.strides[a.strides].along[axis])
        if period > domain.strides[a.strides].itemsize:
            gap = ((reach(domain, b, -1, period) - reach(domain, a, -1, period)) % period + period) % period
            if width(domain, a, period) <= gap <= period - width(domain, b, period):
                return False
    return True


cdef bint shares_block(const Domain* domain, const Access* access, Block block) noexcept:
    return reach(domain, access, -1, 0) < block.data + block.size_bytes and block.data < reach(domain, access, 1, 0)


cdef bint overlaps(Lowering lowering) noexcept:
    """Say whether a write reaches memory that another point of the pass uses. Note exact aliases in the key."""
    cdef Access* write
    cdef Access* other
    cdef int first, second
    for first in range(lowering.access_count):
        write = &lowering.accesses[first]
        if write.role != WRITE:
            continue
        for second in range(lowering.access_count):
            other = &lowering.accesses[second]
            if other == write or other.role == CONSTANT or other.role == FILL:
                continue
            if other.role == GATHER:
                if shares_block(&lowering.domain, write, <Block>other.block):
                    return True
            elif other.role == READ and same_elements(&lowering.domain, write, other):
                lowering.codes[write.value].fields[2] = lowering.codes[other.value].fields[2] = True
            elif share_bytes(&lowering.domain, write, other):
                return True
    return False
