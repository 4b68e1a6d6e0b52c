from mshadowpy._plan.lowering cimport Lowering


cdef bint overlaps(Lowering lowering) noexcept
