"""Arranges a pass's axes as outer axes, rows and columns, and classifies how each access moves over a tile."""

from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport Block
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.dtypes cimport FLOAT64
from mshadowpy._ops.order cimport CHAIN, LANES_PIECE, MIN_KEPT_RUN
from mshadowpy._plan.codes cimport (
    ABOVE, COLS, EVERY_2, EVERY_4, HEADER, LARGE, NEARBY, REVERSED, ROWS, SCATTERED, SHORT, STEP_UNIT, STORE, STRIDED,
    TRAILS, TRANSPOSED, UNIT, WOVEN, Code
)
from mshadowpy._plan.domain cimport NO_STRIDES, Domain, Strides
from mshadowpy._plan.lowering cimport CONSTANT, GATHER, READ, Access, Lowering
from mshadowpy._storage.system cimport STREAMED_BYTES, magnitude

cdef enum:
    SHORT_ROW_BYTES = 64  # shorter rows are joined, at the price of packing the accesses that do not run on
    SHORT_ROW = 12
    VECTOR_BYTES = 32  # but a row that fills a vector is not, if that packs an access whose rows have gaps
    LIGHT_COST = 20  # below this, so it is with a number for each row; more work is better done in whole vectors
    TINY_TILE = 256
    TINY_TRANSPOSE = 64
    TRAIL_BYTES = 1 << 18  # what was read no further back than this is still in a core's own cache
    MAX_BAND_PITCH = 6144  # bytes; a band of longer rows outgrows the first-level cache, and the prefetcher loses it
    CROWDING_PITCH = 2048  # rows that are a multiple of this apart compete for a few sets of the cache
    MAP_SCALE = 3  # a result that is made from little else stays in the cache, for its reader and the next of its size


cdef inline bint runs_on(const Strides* strides, int outer, int inner, Py_ssize_t inner_extent) noexcept:
    return strides.along[outer] == strides.along[inner] * inner_extent


cdef inline void clear(Group* group) noexcept:
    group.count = 0
    group.length = 1


cdef void gather_axes(const Domain* domain, uint64_t chosen, Group* group) noexcept:
    """Fill `group` with the chosen axes, as one wherever every access runs on from one into the next."""
    cdef int axis, number
    cdef bint joins
    clear(group)
    for axis in range(domain.count):
        if not chosen >> axis & 1:
            continue
        joins = group.count > 0
        number = NO_STRIDES + 1
        while joins and number < domain.strides_count:
            joins = runs_on(&domain.strides[number], group.axes[group.count - 1], axis, domain.extents[axis])
            number += 1
        if not joins:
            group.extents[group.count] = 1
            group.count += 1
        group.axes[group.count - 1] = axis
        group.extents[group.count - 1] *= domain.extents[axis]
        group.length *= domain.extents[axis]


cdef void move_axis(Group* source, int position, Group* target) noexcept:
    """Make one of the source's axes the target's outermost."""
    cdef int place
    for place in range(target.count, 0, -1):
        target.axes[place] = target.axes[place - 1]
        target.extents[place] = target.extents[place - 1]
    target.axes[0] = source.axes[position]
    target.extents[0] = source.extents[position]
    target.length *= source.extents[position]
    target.count += 1
    source.count -= 1
    source.length = 1
    for place in range(source.count):
        if place >= position:
            source.axes[place] = source.axes[place + 1]
            source.extents[place] = source.extents[place + 1]
        source.length *= source.extents[place]


cdef void take_columns(Geometry* geometry, Py_ssize_t enough) noexcept:
    clear(&geometry.cols)
    while geometry.outer.count and geometry.cols.length < enough:
        move_axis(&geometry.outer, geometry.outer.count - 1, &geometry.cols)


cdef Py_ssize_t widest_item(const Domain* domain) noexcept:
    cdef Py_ssize_t itemsize = 1
    cdef int number
    for number in range(NO_STRIDES + 1, domain.strides_count):
        itemsize = max(itemsize, domain.strides[number].itemsize)
    return itemsize


cdef Py_ssize_t enough_columns(Lowering lowering, const Group* axes) noexcept:
    """How many columns an element-wise pass over several axes is to have."""
    cdef const Domain* domain = &lowering.domain
    cdef bint is_light = (<Block>lowering.visited[lowering.visited_count - 1]).cost < LIGHT_COST
    cdef const Strides* strides
    cdef Py_ssize_t itemsize = widest_item(domain), row = axes.extents[axes.count - 1]
    cdef int number, inner = axes.axes[axes.count - 1], outer = axes.axes[axes.count - 2]
    cdef bint has_gaps = False
    for number in range(NO_STRIDES + 1, domain.strides_count):
        strides = &domain.strides[number]
        if strides.along[outer] and (strides.along[inner] or is_light):
            has_gaps |= not runs_on(strides, outer, inner, row)
    return row if has_gaps and row * itemsize >= VECTOR_BYTES else max(SHORT_ROW, SHORT_ROW_BYTES // itemsize)


cdef bint scales_points(Lowering lowering, const Group* axes) noexcept:
    """Say whether an element-wise pass is one over woven points, with some operand that has one element for each.

    Packing that operand would take longer than a kernel takes to part the points and weave them again.
    """
    cdef const Access* access
    cdef const Strides* strides
    cdef Py_ssize_t row = axes.extents[axes.count - 1] if axes.count > 1 else 0
    if not EVERY_2 <= row <= EVERY_4 or axes.extents[axes.count - 2] < SHORT_ROW:
        return False
    cdef int number, inner = axes.axes[axes.count - 1], outer = axes.axes[axes.count - 2]
    cdef bint has_scale = False
    for number in range(lowering.access_count):
        access = &lowering.accesses[number]
        if access.strides == NO_STRIDES:
            continue
        strides = &lowering.domain.strides[access.strides]
        if access.role == GATHER or access.role == CONSTANT or (<Layout>strides.layout).dtype.code > FLOAT64:
            return False
        if strides.along[inner] and strides.along[outer]:
            if strides.along[inner] != strides.itemsize or not runs_on(strides, outer, inner, row):
                return False
        has_scale |= strides.along[outer] and not strides.along[inner]
    return has_scale


cdef void take_kept_columns(const Domain* domain, Geometry* geometry) noexcept:
    """Where rows are reduced, a tile has only one kept axis. So a long one, though strided, beats a short one."""
    cdef int position, last = geometry.outer.count - 1
    if last > 0 and geometry.outer.extents[last] < SHORT_ROW:
        for position in range(last - 1, -1, -1):
            if geometry.outer.extents[position] >= TINY_TILE // 4:
                clear(&geometry.cols)
                move_axis(&geometry.outer, position, &geometry.cols)
                geometry.interleaved = True
                return
    take_columns(geometry, max(min(MIN_KEPT_RUN, VECTOR_BYTES // widest_item(domain)), 2))


cdef int transposed_axis(const Domain* domain, const Geometry* geometry) noexcept:
    """The outer axis along which a transposed access is consecutive, or -1."""
    cdef const Strides* strides
    cdef int number, position, col = geometry.cols.axes[geometry.cols.count - 1]
    for number in range(NO_STRIDES + 1, domain.strides_count):
        strides = &domain.strides[number]
        if magnitude(strides.along[col]) > strides.itemsize:
            for position in range(geometry.outer.count):
                if magnitude(strides.along[geometry.outer.axes[position]]) == strides.itemsize:
                    return position
    return -1


cdef int best_row_axis(const Domain* domain, const Geometry* geometry) noexcept:
    """That axis, so that a tile uses whole cache lines of the access, or else the innermost.

    If that leaves tiles tiny, one that is much longer is taken.
    """
    cdef int position, best = transposed_axis(domain, geometry)
    cdef Py_ssize_t enough = TINY_TILE if best < 0 else TINY_TRANSPOSE
    best = geometry.outer.count - 1 if best < 0 else best
    for position in range(geometry.outer.count - 1, -1, -1):
        if geometry.outer.extents[best] * geometry.cols.length >= enough:
            break
        if geometry.outer.extents[position] >= 4 * geometry.outer.extents[best]:
            best = position
    return best


cdef inline bint has_one_stride(const Strides* strides, const Group* group, Py_ssize_t* stride,
                                bint* varies) noexcept:
    cdef int position
    cdef bint single = True
    stride[0] = strides.along[group.axes[group.count - 1]] if group.count else 0
    varies[0] = stride[0] != 0
    for position in range(group.count - 1):
        varies[0] |= strides.along[group.axes[position]] != 0
        single &= runs_on(strides, group.axes[position], group.axes[position + 1], group.extents[position + 1])
    return single


cdef void classify(Strides* strides, Geometry* geometry) noexcept:
    cdef bint over_rows, over_cols
    cdef bint single = has_one_stride(strides, &geometry.rows, &strides.row, &over_rows)
    single &= has_one_stride(strides, &geometry.cols, &strides.col, &over_cols)
    cdef Py_ssize_t stride = strides.col if over_cols else strides.row
    cdef int step = STRIDED
    if not single or not (<Layout>strides.layout).aligned:
        step = SCATTERED
    elif stride == strides.itemsize or stride == 0:
        step = UNIT
    elif stride == -strides.itemsize:
        step = REVERSED
    elif over_cols and strides.row == strides.itemsize and min(geometry.rows.length,
                                                               geometry.cols.length) >= MIN_TRANSPOSED:
        step = TRANSPOSED
        geometry.transposed = True
    elif EVERY_2 * strides.itemsize <= stride <= EVERY_4 * strides.itemsize and stride % strides.itemsize == 0:
        step = stride // strides.itemsize
    strides.access = ROWS * over_rows + COLS * over_cols + STEP_UNIT * step
    if EVERY_2 <= step <= EVERY_4 and step == geometry.rows.length and geometry.reduced != COLS:
        if over_cols and strides.row == strides.itemsize:
            strides.access += WOVEN
            geometry.woven = True


cdef void arrange(Lowering lowering, Geometry* geometry) noexcept:
    cdef Domain* domain = &lowering.domain
    cdef int number
    gather_axes(domain, ~domain.reduced, &geometry.outer)
    clear(&geometry.rows)
    geometry.split = geometry.transposed = geometry.interleaved = geometry.woven = False
    if not domain.reduced and scales_points(lowering, &geometry.outer):
        geometry.reduced = 0
        move_axis(&geometry.outer, geometry.outer.count - 1, &geometry.rows)
        take_columns(geometry, 2)
    elif not domain.reduced:
        geometry.reduced = 0
        take_columns(geometry, enough_columns(lowering, &geometry.outer) if geometry.outer.count > 1 else 2)
    elif lowering.in_lanes:
        geometry.reduced = COLS
        gather_axes(domain, domain.reduced, &geometry.cols)
        geometry.split = geometry.cols.length > LANES_PIECE and not lowering.phased
    else:
        geometry.reduced = ROWS
        gather_axes(domain, domain.reduced, &geometry.rows)
        take_kept_columns(domain, geometry)
        geometry.split = geometry.rows.length > CHAIN * CHAIN and not lowering.phased
    if geometry.outer.count and geometry.rows.count == 0:
        number = best_row_axis(domain, geometry)
        geometry.interleaved = number < geometry.outer.count - 1 and geometry.cols.length < TINY_TILE
        move_axis(&geometry.outer, number, &geometry.rows)
    for number in range(NO_STRIDES + 1, domain.strides_count):
        classify(&domain.strides[number], geometry)
    complete_key(lowering, geometry)


cdef inline bint suits_bands(const Strides* strides, const Geometry* geometry) noexcept:
    """Say whether a kernel may well go down a band of rows, and then on to the next columns."""
    return not geometry.reduced and magnitude(strides.row) <= MAX_BAND_PITCH and strides.row % CROWDING_PITCH != 0


cdef int neighbours(Lowering lowering, int number, Py_ssize_t row_stride) noexcept:
    """What a load's access says of the other loads of its block: TRAILS, and a multiple of ABOVE."""
    cdef const Access* own = &lowering.accesses[number]
    cdef const Access* other
    cdef int position, trails = 0, below = 0
    for position in range(max(number - NEARBY + 1, 0), min(number + NEARBY, lowering.access_count)):
        other = &lowering.accesses[position]
        if other.block == own.block and other.role == READ and other.strides == own.strides:
            trails |= 0 < other.data - own.data <= TRAIL_BYTES
            if row_stride and other.data - own.data == row_stride:
                below = NEARBY + position - number
    return TRAILS * trails + ABOVE * below


cdef void complete_key(Lowering lowering, Geometry* geometry) noexcept:
    cdef Code* code = &lowering.codes[0]
    code.head = HEADER
    code.fields[0] = geometry.reduced + (STEP_UNIT * geometry.rows.length if geometry.woven else 0)
    code.fields[1] = ROWS * (geometry.rows.count > 0) + COLS
    code.fields[2] = SHORT if geometry.reduced == ROWS and geometry.rows.length <= CHAIN else geometry.split
    cdef const Access* access
    cdef const Strides* strides
    cdef Py_ssize_t moved_bytes = 0  # for each point
    cdef int number
    for number in range(lowering.access_count):
        access = &lowering.accesses[number]
        if access.strides == NO_STRIDES:
            continue
        strides = &lowering.domain.strides[access.strides]
        code = &lowering.codes[access.value]
        code.fields[1] = strides.access
        if <size_t>access.data & ((<Layout>strides.layout).dtype.alignment - 1):
            code.fields[1] = strides.access % STEP_UNIT + STEP_UNIT * SCATTERED
        if code.head == STORE and geometry.reduced == ROWS and geometry.cols.count == 0:
            # Such a reduction still gives a row of results, though it is one long.
            code.fields[1] = strides.access % STEP_UNIT + COLS + STEP_UNIT * SCATTERED
        if access.role == READ and strides.col == strides.itemsize:
            code.fields[1] += neighbours(lowering, number, strides.row if suits_bands(strides, geometry) else 0)
        if code.head == STORE or (geometry.reduced != COLS and not code.fields[1] & TRAILS):
            moved_bytes += strides.itemsize if strides.access % STEP_UNIT == lowering.codes[0].fields[1] else 0
    cdef double points = <double>geometry.outer.length * geometry.rows.length * geometry.cols.length
    geometry.large = points * moved_bytes >= (STREAMED_BYTES if geometry.reduced else MAP_SCALE * STREAMED_BYTES)
    lowering.codes[0].fields[1] += LARGE * geometry.large
