"""Tapes: the calls that the executor makes for a brief pass, written down so that only their addresses need setting.

On a thousand elements, finding tiles, slots and packed operands takes as long as the kernels. To record them, the
executor runs a twin of the program, whose routines only take notes, on addresses that tell which access they are from.
"""

cimport cython
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from libc.string cimport memcpy

from mshadowpy._plan.codes cimport COLS
from mshadowpy._plan.lowering cimport Access, reserve
from mshadowpy._plan.pattern cimport MAX_PATTERN_ACCESSES
from mshadowpy._runtime.executor cimport Job, partials_of, run_tile
from mshadowpy._runtime.program cimport Program
from mshadowpy._runtime.routine cimport Call, Operand
from mshadowpy._storage.system cimport LINE_BYTES, allocate_aligned, round_up

cdef enum:
    MAX_ENTRIES = 64  # with more, a tape would take more memory than it is worth
    MAX_OPERANDS = 384
    MAX_PARTIALS = 16
    SCRATCH_BYTES = 1 << 17
    REACH_BITS = 44  # no operand is further than half of this from its access's address

cdef size_t FIRST_ADDRESS = <size_t>1 << 62  # of the accesses that are recorded; no memory is there

cdef struct Notes:
    int entry_count, operand_count
    Entry entries[MAX_ENTRIES]
    Operand operands[MAX_OPERANDS]

cdef char* scratch = <char*>allocate_aligned(SCRATCH_BYTES)
if scratch == NULL:
    raise MemoryError()


@cython.final
@cython.no_gc
cdef class Tape:
    """Calls of routines, with their operands. Whoever plays it keeps their programs alive."""

    def __dealloc__(self):
        PyMem_Free(self.entries)
        PyMem_Free(self.operands)
        PyMem_Free(self.patches)


cdef void take_note(const Call* twin, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                    int stream) noexcept nogil:
    cdef Notes* notes = <Notes*>twin.auxdata
    cdef Operand* place = notes.operands + min(notes.operand_count, <int>MAX_OPERANDS)
    notes.entry_count += 1
    notes.operand_count += twin.operand_count
    if notes.entry_count <= MAX_ENTRIES and notes.operand_count <= MAX_OPERANDS:
        notes.entries[notes.entry_count - 1] = Entry(<Call*>twin.context, place, rows, cols)
        memcpy(place, operands, twin.operand_count * sizeof(Operand))


cdef Tape transcribe(const Notes* notes):
    cdef Tape tape = Tape.__new__(Tape)
    cdef size_t distance
    cdef int number, access
    tape.entry_count, tape.operand_count = notes.entry_count, notes.operand_count
    tape.entries = <Entry*>reserve(tape.entry_count * sizeof(Entry))
    tape.operands = <Operand*>reserve(tape.operand_count * sizeof(Operand))
    tape.patches = <Patch*>reserve(tape.operand_count * sizeof(Patch))
    for number in range(tape.entry_count):
        tape.entries[number] = notes.entries[number]
        tape.entries[number].operands = tape.operands + (notes.entries[number].operands - notes.operands)
    for number in range(tape.operand_count):
        tape.operands[number] = notes.operands[number]
        if <size_t>(notes.operands[number].data - scratch) >= SCRATCH_BYTES:
            distance = <size_t>notes.operands[number].data - FIRST_ADDRESS
            access = <int>((distance + (<size_t>1 << (REACH_BITS - 1))) >> REACH_BITS)
            tape.patches[tape.patch_count] = Patch(&tape.operands[number].data,
                                                   distance - (<size_t>access << REACH_BITS), access)
            tape.patch_count += 1
    return tape


cdef Tape record(Job* jobs, int count):
    cdef Notes notes
    cdef Access accesses[MAX_PATTERN_ACCESSES]
    cdef char* partials[MAX_PARTIALS]
    cdef Py_ssize_t tile, used_bytes = 0
    cdef Py_ssize_t kept = jobs.setup.tiling.rows if jobs.geometry.reduced == COLS else jobs.setup.tiling.cols
    cdef int number, partial_count = partials_of(jobs)
    cdef Job job
    if partial_count > MAX_PARTIALS:
        return None
    for number in range(partial_count):
        partials[number] = scratch + used_bytes
        used_bytes += round_up(jobs.geometry.outer.length * jobs.pieces * kept * jobs.partial_itemsizes[number],
                               LINE_BYTES)
    for number in range(jobs.access_count):
        accesses[number] = jobs.accesses[number]
        accesses[number].data = <char*>(FIRST_ADDRESS + (<size_t>number << REACH_BITS))
    notes.entry_count = notes.operand_count = 0
    for number in range(count):
        job = jobs[number]
        if used_bytes + job.setup.frame_bytes > SCRATCH_BYTES or job.setup.stream:
            return None
        twin = (<Program>job.program).twin(take_note, &notes)
        job.program, job.accesses, job.partials, job.frames = <PyObject*>twin, accesses, partials, scratch + used_bytes
        for tile in range(job.setup.tiling.count):
            run_tile(&job, 0, tile, tile == 0)
    return transcribe(&notes) if notes.entry_count <= MAX_ENTRIES and notes.operand_count <= MAX_OPERANDS else None
