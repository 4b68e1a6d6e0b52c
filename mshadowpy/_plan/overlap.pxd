from mshadowpy._plan.domain cimport Domain, Strides
from mshadowpy._plan.lowering cimport Access, Lowering


cdef bint overlaps(Lowering lowering) noexcept


cdef inline char* reach(const Domain* domain, const Access* access, int sign, Py_ssize_t period) noexcept:
    """The lowest address of the access, or the end of its highest element; less any steps of whole periods."""
    cdef const Strides* strides = &domain.strides[access.strides]
    cdef char* address = access.data + (strides.itemsize if sign > 0 else 0)
    cdef int axis
    for axis in range(domain.count):
        if strides.along[axis] * sign > 0 and (period == 0 or strides.along[axis] % period):
            address += strides.along[axis] * (domain.extents[axis] - 1)
    return address
