"""Casts of consecutive elements, with the answers of _ops/casts.py. A 16-bit float pairs only with a wider float."""

from libc.math cimport fabs
from libc.stdint cimport (
    INT32_MIN, INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)
from libc.string cimport memcpy, memset

from mshadowpy._ops.dtypes cimport (
    BFLOAT16, BOOL, CLONGDOUBLE, COMPLEX64, FLOAT16, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, LONGDOUBLE, UINT8,
    UINT16, UINT32, UINT64, to_dtype
)
from mshadowpy._runtime.routine cimport loop_routine

ctypedef long double extended

ctypedef fused Source:
    char  # a bool
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float
    double
    extended

ctypedef fused Target:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    extended

ctypedef fused Real:
    float
    double
    extended

# The steps are 2 for the real parts of complex numbers, and else 1.
cdef struct Run:
    Py_ssize_t count, source_step, target_step


cdef inline int32_t to_int32(Real x) noexcept nogil:
    cdef Real limit = -<Real>INT32_MIN
    return <int32_t>(x if (x < limit) & (x > -limit) else -limit)


cdef inline int64_t to_int64(Real x) noexcept nogil:
    cdef Real limit = -<Real>INT64_MIN
    return <int64_t>(x if (x < limit) & (x > -limit) else -limit)


cdef inline void convert_one(Source x, Target* place, int code) noexcept nogil:
    if Source is char:
        place[0] = x != 0
    elif Source not in Real or Target in Real:
        place[0] = <Target>x
    elif code == UINT64 and x >= -<Source>INT64_MIN:
        place[0] = <Target>(to_int64(<Source>(x + <Source>INT64_MIN)) ^ INT64_MIN)
    elif code == UINT32 or sizeof(Target) == 8:
        place[0] = <Target>to_int64(x)
    else:
        place[0] = <Target>to_int32(x)


cdef inline void convert(const Source* source, Target* target, Run run, int code) noexcept nogil:
    cdef Py_ssize_t i
    if run.source_step == run.target_step:
        for i in range(run.count * run.source_step):
            convert_one(<Source>source[i], &target[i], code)
    else:
        for i in range(run.count):
            convert_one(<Source>source[i * run.source_step], &target[i * run.target_step], code)


cdef void convert_from(Source* source, char* target, Run run, int code) noexcept nogil:
    cdef Py_ssize_t i
    if code == BOOL and run.source_step == 1:
        for i in range(run.count):
            target[i] = source[i] != 0
    elif code == BOOL:
        for i in range(run.count):
            target[i] = (source[2 * i] != 0) | (source[2 * i + 1] != 0)
    elif code <= UINT8:
        convert(source, <uint8_t*>target, run, UINT8)
    elif code <= UINT16:
        convert(source, <uint16_t*>target, run, UINT16)
    elif code == INT32:
        convert(source, <uint32_t*>target, run, INT32)
    elif code == UINT32:
        convert(source, <uint32_t*>target, run, UINT32)
    elif code <= UINT64:
        convert(source, <uint64_t*>target, run, code)
    elif code == FLOAT32:
        convert(source, <float*>target, run, FLOAT32)
    elif code == FLOAT64:
        convert(source, <double*>target, run, FLOAT64)
    else:
        convert(source, <extended*>target, run, LONGDOUBLE)


cdef inline int take_real_part(int code, Py_ssize_t* step) noexcept nogil:
    step[0] = 2 if COMPLEX64 <= code <= CLONGDOUBLE else 1
    return code - COMPLEX64 + FLOAT32 if step[0] == 2 else code


cdef int cast_numbers(void* source_code, char** data, const Py_ssize_t* count, const Py_ssize_t* strides,
                      void* target_code) noexcept nogil:
    cdef Run run
    cdef int source = take_real_part(<int><size_t>source_code, &run.source_step)
    cdef int target = take_real_part(<int><size_t>target_code, &run.target_step)
    run.count = count[0]
    if run.target_step > run.source_step:
        memset(data[1], 0, 2 * run.count * (4 if target == FLOAT32 else 8 if target == FLOAT64 else sizeof(extended)))
    if source == BOOL:
        convert_from(<char*>data[0], data[1], run, target)
    elif source == INT8:
        convert_from(<int8_t*>data[0], data[1], run, target)
    elif source == UINT8:
        convert_from(<uint8_t*>data[0], data[1], run, target)
    elif source == INT16:
        convert_from(<int16_t*>data[0], data[1], run, target)
    elif source == UINT16:
        convert_from(<uint16_t*>data[0], data[1], run, target)
    elif source == INT32:
        convert_from(<int32_t*>data[0], data[1], run, target)
    elif source == UINT32:
        convert_from(<uint32_t*>data[0], data[1], run, target)
    elif source == INT64:
        convert_from(<int64_t*>data[0], data[1], run, target)
    elif source == UINT64:
        convert_from(<uint64_t*>data[0], data[1], run, target)
    elif source == FLOAT32:
        convert_from(<float*>data[0], data[1], run, target)
    elif source == FLOAT64:
        convert_from(<double*>data[0], data[1], run, target)
    else:
        convert_from(<extended*>data[0], data[1], run, target)
    return 0


cdef inline uint32_t widen_float16(uint32_t half) noexcept nogil:
    cdef uint32_t size = half & 0x7FFF, bits
    cdef float subnormal = <int32_t>size * <float>5.9604644775390625e-08  # 2**-24
    memcpy(&bits, &subnormal, 4)
    if size >= 0x400:
        bits = (size << 13) + (0x70000000 if size >= 0x7C00 else 0x38000000)
    return (half & 0x8000) << 16 | bits


cdef inline uint16_t round_float16(double x) noexcept nogil:
    cdef uint64_t bits, size
    cdef double shifted = (-x if x < 0 else x) + 268435456.0  # 2**28, whose last place is a subnormal float16's
    memcpy(&bits, &x, 8)
    size = bits & 0x7FFFFFFFFFFFFFFFULL
    if x != x:
        size = 0x7E00 | size >> 42 & 0x3FF
    elif size < 0x3F10000000000000ULL:  # 2**-14
        memcpy(&size, &shifted, 8)
        size &= 0x7FF
    else:
        size = min(((size + 0x1FFFFFFFFFFULL + (size >> 42 & 1)) >> 42) - 0xFC000, <uint64_t>0x7C00)
    return bits >> 48 & 0x8000 | size


cdef inline uint16_t round_bfloat16(uint32_t bits) noexcept nogil:
    cdef uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1)
    return (bits | 0x400000 if bits & 0x7FFFFFFF > 0x7F800000 else rounded) >> 16


cdef inline uint32_t round_to_odd(double x) noexcept nogil:
    cdef float nearest = <float>x
    cdef uint32_t bits
    memcpy(&bits, &nearest, 4)
    return (bits - (fabs(nearest) > fabs(x))) | (nearest != x)


cdef int cast_halves(void* source_code, char** data, const Py_ssize_t* count, const Py_ssize_t* strides,
                     void* target_code) noexcept nogil:
    cdef char* source = data[0]
    cdef char* target = data[1]
    cdef Py_ssize_t i, n = count[0]
    if <size_t>source_code == FLOAT16:
        for i in range(n):
            (<uint32_t*>target)[i] = widen_float16((<uint16_t*>source)[i])
    elif <size_t>source_code == BFLOAT16:
        for i in range(n):
            (<uint32_t*>target)[i] = <uint32_t>(<uint16_t*>source)[i] << 16
    elif <size_t>target_code == BFLOAT16 and <size_t>source_code == FLOAT64:
        for i in range(n):
            (<uint16_t*>target)[i] = round_bfloat16(round_to_odd((<double*>source)[i]))
    elif <size_t>target_code == BFLOAT16:
        for i in range(n):
            (<uint16_t*>target)[i] = round_bfloat16((<uint32_t*>source)[i])
    elif <size_t>source_code == FLOAT32:
        for i in range(n):
            (<uint16_t*>target)[i] = round_float16((<float*>source)[i])
    else:
        for i in range(n):
            (<uint16_t*>target)[i] = round_float16((<double*>source)[i])
    return 0


def cast_routine(source, target):
    """Return the routine that casts between two dtypes."""
    cdef size_t first = to_dtype(source).code, second = to_dtype(target).code
    cdef bint halves = first in (FLOAT16, BFLOAT16) or second in (FLOAT16, BFLOAT16)
    return loop_routine(cast_halves if halves else cast_numbers, 2, <void*>first, <void*>second, None)
