"""Element-wise loops of our own: for what NumPy has no loop for, and where its answer depends on the processor."""

from libc.math cimport erf
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from mshadowpy._runtime.routine cimport StridedLoop, loop_routine

# In a loop, `context` is NULL. Its type only selects the specialisation.
ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef int choose_words(word* context, char** data, const Py_ssize_t* count, const Py_ssize_t* strides,
                      void* auxdata) noexcept nogil:
    cdef const uint8_t* condition = <uint8_t*>data[0]
    cdef const word* first = <word*>data[1]
    cdef const word* second = <word*>data[2]
    cdef word* out = <word*>data[3]
    cdef word a = first[0], b = second[0]
    cdef Py_ssize_t i, n = count[0]
    if strides[0] == 0:
        return choose_bytes(NULL, data, count, strides, <void*>sizeof(word))
    # Each case reads both sides before it chooses, so that it vectorises.
    if strides[1] and strides[2]:
        for i in range(n):
            a, b = first[i], second[i]
            out[i] = a if condition[i] else b
    elif strides[1]:
        for i in range(n):
            a = first[i]
            out[i] = a if condition[i] else b
    elif strides[2]:
        for i in range(n):
            b = second[i]
            out[i] = a if condition[i] else b
    else:
        for i in range(n):
            out[i] = a if condition[i] else b
    return 0


cdef inline void choose_each(char** data, Py_ssize_t count, const Py_ssize_t* strides, size_t itemsize) noexcept nogil:
    cdef char* places[4]
    cdef Py_ssize_t steps[4]
    cdef Py_ssize_t i, side
    memcpy(places, data, sizeof(places))
    memcpy(steps, strides, sizeof(steps))
    for i in range(count):
        side = 2 - (places[0][i * steps[0]] != 0)
        memmove(places[3] + i * steps[3], places[side] + i * steps[side], itemsize)


cdef int choose_bytes(void* context, char** data, const Py_ssize_t* count, const Py_ssize_t* strides,
                      void* itemsize) noexcept nogil:
    if <size_t>itemsize == 16:
        choose_each(data, count[0], strides, 16)
    else:
        choose_each(data, count[0], strides, <size_t>itemsize)
    return 0


cdef inline void fetch_each(char** data, Py_ssize_t count, const Py_ssize_t* strides, size_t itemsize) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t address
    for i in range(count):
        address = (<int64_t*>(data[0] + i * strides[0]))[0] + (<int64_t*>(data[1] + i * strides[1]))[0]
        memcpy(data[2] + i * itemsize, <char*>address, itemsize)


cdef int fetch(void* context, char** data, const Py_ssize_t* count, const Py_ssize_t* strides,
               void* itemsize) noexcept nogil:
    if <size_t>itemsize == 4:
        fetch_each(data, count[0], strides, 4)
    elif <size_t>itemsize == 8:
        fetch_each(data, count[0], strides, 8)
    else:
        fetch_each(data, count[0], strides, <size_t>itemsize)
    return 0


cdef int extreme(real* context, char** data, const Py_ssize_t* count, const Py_ssize_t* strides,
                 void* is_maximum) noexcept nogil:
    cdef const real* a = <real*>data[0]
    cdef const real* b = <real*>data[1]
    cdef real* out = <real*>data[2]
    cdef real x, y = b[0]
    cdef Py_ssize_t i, n = count[0]
    if strides[0] == sizeof(real) and strides[1] == sizeof(real):
        for i in range(n):
            out[i] = larger(a[i], b[i]) if is_maximum else smaller(a[i], b[i])
    elif strides[0] == sizeof(real) and strides[1] == 0:
        for i in range(n):
            out[i] = larger(a[i], y) if is_maximum else smaller(a[i], y)
    else:
        for i in range(n):
            x, y = (<real*>(data[0] + i * strides[0]))[0], (<real*>(data[1] + i * strides[1]))[0]
            out[i] = larger(x, y) if is_maximum else smaller(x, y)
    return 0


cdef int error_function(real* context, char** data, const Py_ssize_t* count, const Py_ssize_t* strides,
                        void* auxdata) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count[0]):
        (<real*>data[1])[i] = <real>erf((<real*>data[0])[i])
    return 0


cdef StridedLoop word_chooser(Py_ssize_t itemsize) noexcept:
    if itemsize == 1:
        return <StridedLoop>choose_words[uint8_t]
    if itemsize == 2:
        return <StridedLoop>choose_words[uint16_t]
    if itemsize == 4:
        return <StridedLoop>choose_words[uint32_t]
    return <StridedLoop>choose_words[uint64_t] if itemsize == 8 else choose_bytes


def own_routine(str name, tuple inputs, output):
    """Return our routine for a loop, or None if NumPy's serves."""
    cdef StridedLoop function
    cdef Py_ssize_t parameter = 0
    source = inputs[0]
    cdef bint single = source.char == "f"
    if name == "where":
        function, parameter = word_chooser(output.itemsize), output.itemsize
    elif name == "gather":
        function, parameter = fetch, output.itemsize
    elif source.char not in "fd":
        return None
    elif name in ("maximum", "minimum"):
        function = <StridedLoop>extreme[float] if single else <StridedLoop>extreme[double]
        parameter = name == "maximum"
    elif name == "erf":
        function = <StridedLoop>error_function[float] if single else <StridedLoop>error_function[double]
    else:
        return None
    return loop_routine(function, len(inputs) + 1, NULL, <void*>parameter, None)
