"""A program: a schedule whose stages have their routines, laid out for the executor."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING

from mshadowpy._plan.codes cimport COLS, SCATTERED
from mshadowpy._runtime.routine cimport Call, Routine, TileFunction


cdef void* reserve(Program program, size_t size_bytes) except NULL:
    memory = bytearray(size_bytes + 1)
    program.keep.append(memory)
    return PyByteArray_AS_STRING(memory)


cdef int* integers(Program program, numbers) except NULL:
    cdef int* array = <int*>reserve(program, len(numbers) * sizeof(int))
    for position, number in enumerate(numbers):
        array[position] = number
    return array


cdef const Call* diverted(Program twin, const Call* real, int count, TileFunction function, void* auxdata) except NULL:
    cdef Call* call = <Call*>reserve(twin, sizeof(Call))
    call[0] = real[0]
    call.function, call.context, call.auxdata, call.operand_count = function, <void*>real, auxdata, count
    return call


@cython.final
cdef class Program:
    """`routines` has, for each stage, its own routine, and then its reductions' or a copy for small tiles."""

    def __init__(self, schedule, list routines, bint fused, double point_ns, Py_ssize_t touched_bytes):
        cdef Stage* stage
        self.keep = [routines]
        self.fused = fused
        self.point_ns = point_ns
        self.touched_bytes = touched_bytes
        self.argument_count = schedule.argument_count
        self.buffer_count = len(schedule.buffers)
        self.buffers = <Buffer*>reserve(self, self.buffer_count * sizeof(Buffer))
        for position, buffer in enumerate(schedule.buffers):
            self.buffers[position] = Buffer(buffer.varies, buffer.itemsize)
            self.scratch_bytes += buffer.itemsize if buffer.varies & COLS else 0
        self.stage_count = len(schedule.stages)
        self.stages = <Stage*>reserve(self, self.stage_count * sizeof(Stage))
        for position, (planned, calls) in enumerate(zip(schedule.stages, routines)):
            stage = &self.stages[position]
            stage.kind = PACK if planned.kind == "pack" else UNPACK if planned.kind == "unpack" else COMPUTE
            stage.varies = planned.varies
            stage.scattered = planned.value.step == SCATTERED
            stage.call = &(<Routine?>calls[0]).call
            stage.small_call = &(<Routine?>calls[len(calls) - 1]).call
            stage.count = len(planned.slots)
            stage.slots = integers(self, planned.slots)
            stage.fold_count = len(planned.folds)
            stage.folds = <const Call**>reserve(self, stage.fold_count * sizeof(Call*))
            for number in range(stage.fold_count):
                stage.folds[number] = &(<Routine?>calls[1 + number]).call
            streams = [value for value in planned.kernel.values if value.streams] if planned.kernel else []
            stage.stream_count = len(streams)
            stage.streams = integers(self, [value.argument for value in streams])
            self.fold_bytes = max(self.fold_bytes, sum([value.dtype.itemsize for value in planned.folds]))
            self.max_operands = max(self.max_operands, stage.count)

    cdef Program twin(self, TileFunction function, void* auxdata):
        cdef Program twin = Program.__new__(Program)
        cdef const Stage* real
        cdef Stage* stage
        twin.keep = [self]
        twin.buffers, twin.buffer_count, twin.argument_count = self.buffers, self.buffer_count, self.argument_count
        twin.stage_count, twin.max_operands = self.stage_count, self.max_operands
        twin.stages = <Stage*>reserve(twin, self.stage_count * sizeof(Stage))
        for position in range(self.stage_count):
            real, stage = &self.stages[position], &twin.stages[position]
            stage[0] = real[0]
            stage.call = stage.small_call = diverted(twin, real.call, real.count, function, auxdata)
            if real.small_call != real.call:
                stage.small_call = diverted(twin, real.small_call, real.count, function, auxdata)
            stage.folds = <const Call**>reserve(twin, real.fold_count * sizeof(Call*))
            for number in range(real.fold_count):
                stage.folds[number] = diverted(twin, real.folds[number], 2, function, auxdata)
        return twin
