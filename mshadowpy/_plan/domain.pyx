"""The axes of a pass, and the index maps that carry them through views to the leaves."""

from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._graph.layout cimport MAX_DIMS, Layout
from mshadowpy._storage.system cimport magnitude


cdef inline IndexMap* draft_map(Domain* domain, int ndim) noexcept:
    cdef IndexMap* map = &domain.maps[domain.map_count]
    cdef int position
    map.ndim = ndim
    map.shifted = False
    map.flat = NULL
    for position in range(ndim):
        map.start[position] = 0
    for position in range(domain.count):
        map.axis[position] = -1
        map.step[position] = 0
    return map


cdef bint same_map(const IndexMap* a, const IndexMap* b, int count) noexcept:
    cdef int position
    if a.ndim != b.ndim or a.flat != b.flat:
        return False
    for position in range(count):
        if a.axis[position] != b.axis[position] or a.step[position] != b.step[position]:
            return False
    for position in range(a.ndim):
        if a.start[position] != b.start[position]:
            return False
    return True


cdef int keep_draft(Domain* domain) noexcept:
    cdef int number
    for number in range(domain.map_count):
        if same_map(&domain.maps[number], &domain.maps[domain.map_count], domain.count):
            return number
    if domain.map_count == MAX_MAPS:
        return -1
    domain.map_count += 1
    return domain.map_count - 1


cdef void start_domain(Domain* domain, Layout layout) noexcept:
    """Begin with the axes of `layout`, in the order of its memory."""
    cdef int position
    domain.count = layout.rank
    domain.reduced = 0
    domain.map_count = 0
    cdef IndexMap* map = draft_map(domain, layout.ndim)
    for position in range(layout.rank):
        domain.extents[position] = layout.shape[layout.order[position]]
        domain.strides[NO_STRIDES].along[position] = 0
        map.axis[position] = layout.order[position]
        map.step[position] = 1
    domain.map_count = domain.strides_count = 1


cdef int add_axis(Domain* domain, Py_ssize_t extent) noexcept:
    """Add an axis that nothing so far varies over, and return its number."""
    cdef int number, axis = domain.count
    domain.extents[axis] = extent
    domain.count += 1
    for number in range(domain.map_count):
        domain.maps[number].axis[axis] = -1
        domain.maps[number].step[axis] = 0
    for number in range(domain.strides_count):
        domain.strides[number].along[axis] = 0
    return axis


cdef int find_strides(Domain* domain, int map, Layout layout) noexcept:
    """Return the entry for `layout`, which broadcasts to the array that `map` indexes."""
    cdef int number, position, axis
    for number in range(domain.strides_count - 1, NO_STRIDES, -1):
        if domain.strides[number].layout == <PyObject*>layout and domain.strides[number].map == map:
            return number
    cdef const IndexMap* indices = &domain.maps[map]
    cdef Strides* strides = &domain.strides[domain.strides_count]
    strides.map = map
    strides.layout = <PyObject*>layout
    strides.itemsize = layout.dtype.itemsize
    for position in range(domain.count):
        axis = indices.axis[position] - (indices.ndim - layout.ndim)
        strides.along[position] = 0
        if axis >= 0 and layout.shape[axis] != 1:
            strides.along[position] = indices.step[position] * layout.strides[axis]
    domain.strides_count += 1
    return domain.strides_count - 1


cdef Py_ssize_t start_offset(const IndexMap* map, Layout layout) noexcept:
    cdef Py_ssize_t offset = 0
    cdef int position, axis
    for position in range(layout.rank):
        axis = layout.order[position]
        offset += map.start[axis + map.ndim - layout.ndim] * layout.strides[axis]
    return offset


cdef bint split_by_axis(const Domain* domain, const Strides* strides, Py_ssize_t offset, Layout layout,
                        IndexMap* map) noexcept:
    """Express an offset and strides as indices into a dense layout, if each pass axis stays within one of its axes."""
    cdef Py_ssize_t lowest[MAX_DIMS]
    cdef Py_ssize_t highest[MAX_DIMS]
    cdef Py_ssize_t stride, step
    cdef int position, place, axis
    for place in range(layout.rank):
        axis = layout.order[place]
        if offset:
            map.start[axis] = offset // layout.strides[axis]
            offset -= map.start[axis] * layout.strides[axis]
        lowest[axis] = highest[axis] = map.start[axis]
    for position in range(domain.count):
        stride = strides.along[position]
        if stride == 0:
            continue
        for place in range(layout.rank):
            axis = layout.order[place]
            if magnitude(stride) >= layout.strides[axis]:
                break
        else:
            return False
        step = 1 if stride == layout.strides[axis] else stride // layout.strides[axis]
        if step < 0:
            lowest[axis] += step * (domain.extents[position] - 1)
        else:
            highest[axis] += step * (domain.extents[position] - 1)
        if step * layout.strides[axis] != stride or lowest[axis] < 0 or highest[axis] >= layout.shape[axis]:
            return False
        map.axis[position] = axis
        map.step[position] = step
    return offset == 0


cdef int view_map(Domain* domain, const Strides* strides, Py_ssize_t offset, PyObject* block, Layout layout) noexcept:
    """The map into a pending block of this `layout`, for a view that reads it at `offset` with `strides`."""
    cdef IndexMap* map = draft_map(domain, layout.ndim)
    cdef Py_ssize_t itemsize = layout.dtype.itemsize
    cdef int position, inner
    if not split_by_axis(domain, strides, offset, layout, map):
        if layout.rank == 0 or offset % itemsize:
            return -1
        inner = layout.order[layout.rank - 1]
        map = draft_map(domain, layout.ndim)
        map.flat = block
        map.start[inner] = offset // itemsize
        for position in range(domain.count):
            if strides.along[position] % itemsize:
                return -1
            map.step[position] = strides.along[position] // itemsize
            map.axis[position] = inner if map.step[position] else -1
    map.shifted = offset != 0
    return keep_draft(domain)


cdef int operand_map(Domain* domain, int map, Layout operand, uint64_t reduced_axes, const int* axes) noexcept:
    """The map into a reduction's operand. `axes` gives the operand's axis for each reduced axis of the pass."""
    cdef const IndexMap* result = &domain.maps[map]
    cdef IndexMap* draft = draft_map(domain, operand.ndim)
    cdef int source[MAX_DIMS]
    cdef int axis, position, count = 0
    for axis in range(operand.ndim):
        if result.ndim == operand.ndim or not reduced_axes >> axis & 1:
            source[count] = axis
            draft.start[axis] = result.start[count]
            count += 1
    draft.shifted = result.shifted
    count = 0
    for position in range(domain.count):
        if domain.reduced >> position & 1:
            draft.axis[position] = axes[count]
            draft.step[position] = 1
            count += 1
        elif result.axis[position] >= 0:
            draft.axis[position] = source[result.axis[position]]
            draft.step[position] = result.step[position]
    return keep_draft(domain)


cdef bint covers(const Domain* domain, int map, Layout layout) noexcept:
    """Say whether the pass computes each element of `layout` in exactly one tile, so that it can store them."""
    cdef const IndexMap* indices = &domain.maps[map]
    cdef uint64_t unmapped = 0, seen = 0
    cdef int position, axis, count = 0
    for position in range(domain.count):
        axis = indices.axis[position]
        if axis < 0:
            unmapped |= 1ULL << position
        elif seen >> axis & 1 or domain.extents[position] != layout.shape[axis]:
            return False
        else:
            seen |= 1ULL << axis
            count += 1
    return not indices.flat and count == layout.rank and (unmapped == 0 or unmapped == domain.reduced)
