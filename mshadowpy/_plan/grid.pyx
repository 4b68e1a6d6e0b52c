"""Arranges a pass's axes for a grid of GPU threads, chooses its schedule, and gives the key of its kernels."""

import struct
from typing import NamedTuple

from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.order cimport CHAIN, LANES_PIECE
from mshadowpy._plan.codes cimport COLS, FOLD, HEADER, ROWS, SCATTERED, STEP_UNIT, STRIDED, TRANSPOSED, UNIT, Code
from mshadowpy._plan.domain cimport NO_STRIDES, Strides
from mshadowpy._plan.geometry cimport Group, gather_axes
from mshadowpy._plan.lowering cimport CONSTANT, GATHER, READ, Access, Lowering
from mshadowpy._storage.system cimport ceil_div, magnitude

from mshadowpy._plan.passes import decode

cdef enum:
    GRID_HEAD = 0xFFFF  # which no key of the CPU's starts with
    MAX_VECTOR_VALUES = 512  # each element of a vector repeats the pass's code
    FLAT_VECTOR = 4  # elements, where rows are short or odd; each finds its own coordinates
    MIN_RAGGED_VECTORS = 8  # in a row whose last vector is not full
    MIN_TILE_SIDE = 16
    MAX_TRANSPOSED = 4  # each takes up to 8.25 kB of the 48 kB of shared memory
    MAX_WHOLE_ROW = 4 * LANES_PIECE  # a longer one is cut into pieces, to spread it over more of the GPU
    LONG_ROW_BITS = 15  # from here on one kernel serves every length, which is more than a block holds in registers
    MAX_NARROW = 0x7FF00000  # short of 2**31, to leave room for the threads that overshoot


class Operand(NamedTuple):
    """How an access moves."""

    axes: tuple  # those along which its stride is not 0
    leader: int  # the first access that has the same strides
    is_scalar: bool  # its value is a parameter
    is_dense: bool  # its elements follow each other, in the order of the grid's


class Shape(NamedTuple):
    """What a key says beside its pass."""

    schedule: Schedule
    kept_rank: int
    rank: int
    vector: int
    flat: bool
    wide: bool
    rounds: int  # 2 stands for more too
    length_bits: int  # the last kernel reduces at most 2 ** length_bits terms
    operands: tuple


cdef inline Strides* strides_of(Lowering lowering, int number) noexcept:
    return &lowering.domain.strides[lowering.accesses[number].strides]


cdef inline bint touches_memory(const Access* access) noexcept:
    return access.role != CONSTANT and access.role != GATHER


cdef void add_axes(Lowering lowering, Grid* grid, uint64_t chosen, Py_ssize_t* length) noexcept:
    cdef Group group
    cdef int position
    gather_axes(&lowering.domain, chosen, &group)
    for position in range(group.count):
        grid.axes[grid.rank] = group.axes[position]
        grid.extents[grid.rank] = grid.counts[grid.rank] = group.extents[position]
        grid.rank += 1
    length[0] = group.length


cdef bint is_aligned(Lowering lowering, const Grid* grid, int number, int rank, size_t unit) noexcept:
    """Say whether an access starts on a multiple of `unit`, and stays on one along the first `rank` axes."""
    cdef size_t bits = <size_t>lowering.accesses[number].data
    cdef int axis
    for axis in range(rank):
        bits |= <size_t>strides_of(lowering, number).along[grid.axes[axis]]
    return bits & (unit - 1) == 0


cdef int choose_vector(Lowering lowering, const Grid* grid) noexcept:
    """How many neighbours a thread moves at once. Unless all accesses can, single elements coalesce better."""
    cdef int number, vector = VECTOR_BYTES, last = grid.rank - 1
    cdef const Strides* strides
    for number in range(lowering.access_count):
        strides = strides_of(lowering, number)
        if lowering.accesses[number].role == GATHER:
            return 1
        if lowering.accesses[number].role > READ or (lowering.accesses[number].role == READ
                                                     and strides.along[grid.axes[last]]):
            if strides.along[grid.axes[last]] != strides.itemsize or strides.itemsize >= VECTOR_BYTES:
                return 1
            vector = min(vector, VECTOR_BYTES // strides.itemsize)
    while vector > 1 and vector * lowering.value_count > MAX_VECTOR_VALUES:
        vector //= 2
    if last and grid.extents[last] & (vector - 1) and grid.extents[last] < MIN_RAGGED_VECTORS * vector:
        return 1
    for number in range(lowering.access_count):
        strides = strides_of(lowering, number)
        if touches_memory(&lowering.accesses[number]) and strides.along[grid.axes[last]]:
            if not is_aligned(lowering, grid, number, last, vector * strides.itemsize):
                return 1
    return vector


cdef bint is_dense(Lowering lowering, const Grid* grid, int number) noexcept:
    cdef const Strides* strides = strides_of(lowering, number)
    cdef Py_ssize_t stride = strides.itemsize
    cdef int axis
    if not touches_memory(&lowering.accesses[number]):
        return False
    for axis in range(grid.rank - 1, -1, -1):
        if strides.along[grid.axes[axis]] != stride:
            return False
        stride *= grid.extents[axis]
    return True


cdef bint suits_flat_vectors(Lowering lowering, const Grid* grid) noexcept:
    """Say whether each access is dense and aligned, or else a broadcast, which the cache holds."""
    cdef int number, axis
    cdef bint repeats
    for number in range(lowering.access_count):
        if is_dense(lowering, grid, number):
            if <size_t>lowering.accesses[number].data % VECTOR_BYTES:
                return False
            if FLAT_VECTOR * strides_of(lowering, number).itemsize > VECTOR_BYTES:
                return False
            continue
        repeats = False
        for axis in range(grid.rank):
            repeats |= strides_of(lowering, number).along[grid.axes[axis]] == 0
        if lowering.accesses[number].role != CONSTANT and not (lowering.accesses[number].role == READ and repeats):
            return False
    return FLAT_VECTOR * lowering.value_count <= MAX_VECTOR_VALUES


cdef bint is_transposed(Lowering lowering, const Grid* grid, int number, int axis) noexcept:
    """Say whether a read is consecutive along `axis`, and not along the last."""
    cdef const Strides* strides = strides_of(lowering, number)
    return (lowering.accesses[number].role == READ and strides.itemsize <= 8
            and magnitude(strides.along[grid.axes[axis]]) == strides.itemsize
            and magnitude(strides.along[grid.axes[grid.rank - 1]]) > strides.itemsize)


cdef bint arrange_tiles(Lowering lowering, Grid* grid) noexcept:
    """If some read is transposed, make the axis along which it is consecutive the last but one."""
    cdef int number, axis, last = grid.rank - 1
    for axis in range(last if grid.extents[last] >= MIN_TILE_SIDE else 0):
        for number in range(lowering.access_count if grid.extents[axis] >= MIN_TILE_SIDE else 0):
            if is_transposed(lowering, grid, number, axis):
                grid.axes[axis], grid.axes[last - 1] = grid.axes[last - 1], grid.axes[axis]
                grid.extents[axis], grid.extents[last - 1] = grid.extents[last - 1], grid.extents[axis]
                grid.counts[axis] = grid.extents[axis]
                grid.counts[last - 1] = ceil_div(grid.extents[last - 1], TILE_SIDE)
                grid.counts[last] = ceil_div(grid.extents[last], TILE_SIDE)
                return True
    return False


cdef void arrange_elements(Lowering lowering, Grid* grid) noexcept:
    cdef int axis, last = grid.rank - 1
    grid.schedule = ELEMENTS
    if grid.rank == 0:
        return
    if arrange_tiles(lowering, grid):
        grid.schedule = TILES
    else:
        grid.vector = choose_vector(lowering, grid)
        grid.flat = grid.vector == 1 and last > 0 and suits_flat_vectors(lowering, grid)
        grid.counts[last] = ceil_div(grid.extents[last], grid.vector)
    grid.units = 1
    for axis in range(grid.rank):
        grid.units *= grid.counts[axis]


cdef int arrange_reduction(Lowering lowering, Grid* grid) noexcept:
    """Return the bits of the length that is left for the last kernel."""
    cdef Py_ssize_t length = grid.length
    cdef int position, bits = 0
    grid.schedule = IN_LANES if lowering.in_lanes else IN_CHAINS
    grid.piece = LANES_PIECE if lowering.in_lanes else CHAIN * CHAIN
    while not lowering.phased and length > (MAX_WHOLE_ROW if lowering.in_lanes else grid.piece):
        length = ceil_div(length, grid.piece)
        grid.rounds += 1
    for position in range(1, lowering.value_count if grid.rounds else 0):
        grid.fold_count += lowering.codes[position].head == FOLD
    while 1LL << bits < length:
        bits += 1
    return min(bits, <int>LONG_ROW_BITS) if lowering.in_lanes else bits


cdef bint needs_wide(Lowering lowering, const Grid* grid) noexcept:
    cdef double reach, points = 1
    cdef int number, axis
    for axis in range(grid.rank):
        points *= grid.extents[axis]
    for number in range(NO_STRIDES + 1, lowering.domain.strides_count):
        reach = 0
        for axis in range(grid.rank):
            reach += <double>magnitude(lowering.domain.strides[number].along[grid.axes[axis]]) * grid.extents[axis]
        if reach > MAX_NARROW:
            return True
    return points > MAX_NARROW


cdef inline Code code_of(int head, int first, int second, int third) noexcept:
    cdef Code code
    code.head = head
    code.fields[:] = [<uint16_t>first, <uint16_t>second, <uint16_t>third]
    return code


cdef void describe_accesses(Lowering lowering, const Grid* grid, Code* codes, Code* notes) noexcept:
    """Give each access its step among the codes, and two notes: the axes it moves along, and its strides' entry."""
    cdef int number, axis, step, transposed = 0
    cdef const Access* access
    cdef const Strides* strides
    cdef uint64_t moves
    cdef bint is_unit
    for number in range(lowering.access_count):
        access, strides = &lowering.accesses[number], strides_of(lowering, number)
        moves = 0
        for axis in range(grid.rank):
            moves |= <uint64_t>(strides.along[grid.axes[axis]] != 0) << axis
        is_unit = moves and touches_memory(access) and strides.along[grid.axes[grid.rank - 1]] == strides.itemsize
        step = UNIT if is_unit else STRIDED
        if access.role != CONSTANT and not is_aligned(lowering, grid, number, grid.rank,
                                                      (<Layout>strides.layout).dtype.alignment):
            step = SCATTERED
        elif grid.schedule == TILES and transposed < MAX_TRANSPOSED and is_transposed(lowering, grid, number,
                                                                                      grid.rank - 2):
            step = TRANSPOSED
            transposed += 1
        codes[access.value].fields[1] = (ROWS * (moves & ((1ULL << grid.kept_rank) - 1) != 0)
                                         + COLS * (moves >> grid.kept_rank != 0) + STEP_UNIT * step)
        memcpy(&notes[2 * number], &moves, sizeof(Code))
        notes[2 * number + 1] = code_of(access.strides, grid.flat and is_dense(lowering, grid, number), 0, 0)


cdef int arrange_grid(Lowering lowering, Grid* grid, Code* key) noexcept:
    cdef int length_bits = 0
    grid.rank = grid.rounds = grid.fold_count = 0
    grid.vector, grid.flat = 1, False
    add_axes(lowering, grid, ~lowering.domain.reduced, &grid.units)
    grid.kept_rank = grid.rank
    add_axes(lowering, grid, lowering.domain.reduced, &grid.length)
    if lowering.domain.reduced:
        length_bits = arrange_reduction(lowering, grid)
    else:
        arrange_elements(lowering, grid)
    grid.counts[grid.rank] = grid.units
    if grid.flat:
        grid.vector, grid.units = FLAT_VECTOR, ceil_div(grid.units, FLAT_VECTOR)
    grid.wide = needs_wide(lowering, grid)
    key[0] = code_of(GRID_HEAD, lowering.device, lowering.value_count, length_bits)
    key[1] = code_of(grid.schedule, grid.kept_rank, grid.rank, grid.vector)
    key[2] = code_of(grid.wide, min(grid.rounds, 2), grid.flat, 0)
    cdef Code* codes = key + 3
    memcpy(codes, lowering.codes, lowering.value_count * sizeof(Code))
    codes[0] = code_of(HEADER, COLS if lowering.domain.reduced else 0, ROWS | COLS, grid.rounds > 0)
    describe_accesses(lowering, grid, codes, codes + lowering.value_count)
    return 3 + lowering.value_count + 2 * lowering.access_count


def decode_grid(bytes key):
    """Return the pass and the shape that a key describes. The pass's rows are its kept axes, its columns the rest."""
    value_count, length_bits, schedule, kept_rank, rank, vector, wide, rounds, flat = struct.unpack_from("=4x9H", key)
    end = (3 + value_count) * sizeof(Code)
    leaders = {}
    operands = [
        Operand(tuple([axis for axis in range(rank) if moves >> axis & 1]), leaders.setdefault(entry, number),
                entry == NO_STRIDES, bool(dense))
        for number, (moves, entry, dense) in enumerate(struct.iter_unpack("=Q2H4x", key[end:]))
    ]
    shape = Shape(Schedule(schedule), kept_rank, rank, vector, bool(flat), bool(wide), rounds, length_bits,
                  tuple(operands))
    return decode(key[3 * sizeof(Code):end]), shape
