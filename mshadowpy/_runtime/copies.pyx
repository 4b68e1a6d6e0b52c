"""Routines that move a tile between any strides, and that write out an index. Operands: the source, the target."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove, memset

from mshadowpy._runtime.routine cimport Call, Operand, tile_routine
from mshadowpy._storage.system cimport LINE_BYTES, magnitude

cdef extern from *:
    """
    #ifdef __GNUC__
    typedef uint32_t ms_four __attribute__((vector_size(16), aligned(1), may_alias));
    #define ms_zip(a, b, k) ((ms_four){a[k], b[k], a[k + 1], b[k + 1]})
    #define ms_halves(a, b, k) ((ms_four){a[k], a[k + 1], b[k], b[k + 1]})
    static inline void ms_transpose4(char *to, Py_ssize_t row, const char *from, Py_ssize_t col) {
        ms_four a = *(ms_four *)from, b = *(ms_four *)(from + col);
        ms_four c = *(ms_four *)(from + 2 * col), d = *(ms_four *)(from + 3 * col);
        ms_four p = ms_zip(a, b, 0), q = ms_zip(c, d, 0), r = ms_zip(a, b, 2), s = ms_zip(c, d, 2);
    #ifdef __SSE2__
        __asm__("" : "+x"(p), "+x"(q), "+x"(r), "+x"(s));  /* or GCC takes the vectors apart into words again */
    #endif
        *(ms_four *)to = ms_halves(p, q, 0);
        *(ms_four *)(to + row) = ms_halves(p, q, 2);
        *(ms_four *)(to + 2 * row) = ms_halves(r, s, 0);
        *(ms_four *)(to + 3 * row) = ms_halves(r, s, 2);
    }
    #else
    static inline void ms_transpose4(char *to, Py_ssize_t row, const char *from, Py_ssize_t col) {
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 4; j++) memcpy(to + i * row + 4 * j, from + j * col + 4 * i, 4);
    }
    #endif
    #if defined(__SSE2__) || defined(_M_X64)
    #include <emmintrin.h>
    #define ms_stream(to, from) _mm_stream_si128((__m128i *)(to), _mm_loadu_si128((const __m128i *)(from)))
    #define ms_end_stream() _mm_sfence()
    #else
    #define ms_stream(to, from) memcpy(to, from, 16)
    #define ms_end_stream() ((void)0)
    #endif
    """
    void stream_chunk "ms_stream"(char* target, const char* source) noexcept nogil  # to an aligned target
    void order_stores "ms_end_stream"() noexcept nogil
    # 4 by 4 words of 4 bytes, from consecutive columns to consecutive rows.
    void transpose4 "ms_transpose4"(char* target, Py_ssize_t row_stride, const char* source,
                                    Py_ssize_t col_stride) noexcept nogil

cdef enum:
    FEW_COLS = 8
    CHUNK_BYTES = 16
    SHORT_ROW_BYTES = 256  # a call of memcpy costs as much as copying this
    STRING_BYTES = 2048  # from about here memcpy uses a string instruction
    PAGE_BYTES = 4096
    STREAMED_ROW_BYTES = 1024  # the lines at the ends of a shorter row would be much of it
    MAX_WAYS = 4  # of a weave

ctypedef fused scalar:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline Operand turned(Operand operand) noexcept nogil:
    return Operand(operand.data, operand.col_stride, operand.row_stride)


cdef inline void copy_words(word* kind, Operand source, Operand target, Py_ssize_t rows,
                            Py_ssize_t cols) noexcept nogil:
    cdef Py_ssize_t row, col
    cdef char* read
    cdef char* write
    cdef word item
    for row in range(rows):
        read, write = source.data + row * source.row_stride, target.data + row * target.row_stride
        if source.col_stride == 0 and target.col_stride == sizeof(word):
            memcpy(&item, read, sizeof(word))
            if cols * sizeof(word) > SHORT_ROW_BYTES and memcmp(read, read + 1, sizeof(word) - 1) == 0:
                memset(write, read[0], cols * sizeof(word))  # which has the widest stores that the processor has
                continue
            for col in range(cols):
                memcpy(write + col * sizeof(word), &item, sizeof(word))
        elif source.col_stride == -<Py_ssize_t>sizeof(word) and target.col_stride == sizeof(word):
            for col in range(cols):
                memcpy(&item, read - col * sizeof(word), sizeof(word))
                memcpy(write + col * sizeof(word), &item, sizeof(word))
        else:
            for _ in range(cols >> 2):
                memcpy(write, read, sizeof(word))
                memcpy(write + target.col_stride, read + source.col_stride, sizeof(word))
                memcpy(write + 2 * target.col_stride, read + 2 * source.col_stride, sizeof(word))
                memcpy(write + 3 * target.col_stride, read + 3 * source.col_stride, sizeof(word))
                read += 4 * source.col_stride
                write += 4 * target.col_stride
            for col in range(cols & 3):
                memcpy(write + col * target.col_stride, read + col * source.col_stride, sizeof(word))


cdef void move_run(char* target, const char* source, Py_ssize_t size) noexcept nogil:
    """On Zen 3, memcpy takes 20 times as long where the target is a few bytes further into its page, as in a shift."""
    cdef Py_ssize_t distance = target - source, at = size - 2 * CHUNK_BYTES
    if size <= STRING_BYTES or not 0 < distance & (PAGE_BYTES - 1) < 2 * CHUNK_BYTES or magnitude(distance) < size:
        memmove(target, source, size)
        return
    while at > 0:  # downwards, so that no load seems to read what has just been stored
        memcpy(target + at, source + at, 2 * CHUNK_BYTES)
        at -= 2 * CHUNK_BYTES
    memcpy(target, source, 2 * CHUNK_BYTES)


cdef inline void copy_ends(Operand source, Operand target, Py_ssize_t rows, size_t size, size_t part) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        copy_two(target.data + row * target.row_stride, source.data + row * source.row_stride, size, part)


cdef inline void copy_short_rows(Operand source, Operand target, Py_ssize_t rows, Py_ssize_t size) noexcept nogil:
    """The last two chunks of a row overlap those before."""
    cdef Py_ssize_t at, last = size - 2 * CHUNK_BYTES
    for _ in range(rows):
        at = 0
        while at < last:
            memcpy(target.data + at, source.data + at, 2 * CHUNK_BYTES)
            at += 2 * CHUNK_BYTES
        memcpy(target.data + last, source.data + last, 2 * CHUNK_BYTES)
        source.data += source.row_stride
        target.data += target.row_stride


cdef void stream_rows(Operand source, Operand target, Py_ssize_t rows, Py_ssize_t size) noexcept nogil:
    """Only whole cache lines are streamed."""
    cdef Py_ssize_t at, chunk
    for _ in range(rows):
        at = -<size_t>target.data & (LINE_BYTES - 1)
        # A load that seems, by its place in a page, to read the line just streamed would wait for it to reach memory.
        if 0 < (target.data - source.data) & (PAGE_BYTES - 1) < LINE_BYTES:
            at = size
        move_run(target.data, source.data, at)
        while at + LINE_BYTES <= size:
            for chunk in range(LINE_BYTES // CHUNK_BYTES):
                stream_chunk(target.data + at + chunk * CHUNK_BYTES, source.data + at + chunk * CHUNK_BYTES)
            at += LINE_BYTES
        memcpy(target.data + at, source.data + at, size - at)
        source.data += source.row_stride
        target.data += target.row_stride


cdef void end_stream() noexcept nogil:
    order_stores()


cdef inline void transpose_words(Operand source, Operand target, Py_ssize_t rows, Py_ssize_t cols) noexcept nogil:
    """The last square on each side overlaps the one before."""
    cdef Py_ssize_t row = 0, col
    cdef char* read
    cdef char* write
    while row < rows:
        row = min(row, rows - 4)
        read, write = source.data + 4 * row, target.data + row * target.row_stride
        for col in range(cols >> 2):
            transpose4(write + 16 * col, target.row_stride, read + 4 * col * source.col_stride, source.col_stride)
        if cols & 3:
            transpose4(write + 4 * (cols - 4), target.row_stride, read + (cols - 4) * source.col_stride,
                       source.col_stride)
        row += 4


cdef inline void weave(scalar* kind, char* target, const char* source, Py_ssize_t apart, Py_ssize_t rows,
                       Py_ssize_t ways) noexcept nogil:
    """Take a word in turn from each of a few runs."""
    cdef Py_ssize_t row, way
    cdef scalar item
    for row in range(rows):
        for way in range(ways):
            memcpy(&item, source + way * apart + row * sizeof(scalar), sizeof(scalar))
            memcpy(target + (row * ways + way) * sizeof(scalar), &item, sizeof(scalar))


cdef inline void thin(scalar* kind, Operand source, Operand target, Py_ssize_t rows, Py_ssize_t cols,
                      Py_ssize_t every) noexcept nogil:
    cdef Py_ssize_t col
    cdef scalar item
    for _ in range(rows):
        for col in range(cols):
            memcpy(&item, source.data + col * every * sizeof(scalar), sizeof(scalar))
            memcpy(target.data + col * sizeof(scalar), &item, sizeof(scalar))
        source.data += source.row_stride
        target.data += target.row_stride


cdef inline bint shuffle_words(scalar* kind, Operand source, Operand target, Py_ssize_t rows,
                               Py_ssize_t cols) noexcept nogil:
    """Each call has its own constant, so that it is compiled by itself."""
    cdef Py_ssize_t size = sizeof(scalar)
    if source.row_stride == size and target.row_stride == cols * size and 2 <= cols <= MAX_WAYS:
        if cols == 2:
            weave(kind, target.data, source.data, source.col_stride, rows, 2)
        elif cols == 3:
            weave(kind, target.data, source.data, source.col_stride, rows, 3)
        else:
            weave(kind, target.data, source.data, source.col_stride, rows, 4)
    elif cols <= MAX_WAYS:
        return False
    elif source.col_stride == 2 * size:
        thin(kind, source, target, rows, cols, 2)
    elif source.col_stride == 3 * size:
        thin(kind, source, target, rows, cols, 3)
    elif source.col_stride == 4 * size:
        thin(kind, source, target, rows, cols, 4)
    else:
        return False
    return True


cdef void copy_rows(Operand source, Operand target, Py_ssize_t rows, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t row, done = size
    if target.row_stride == size and source.row_stride == size:
        move_run(target.data, source.data, rows * size)
    elif target.row_stride == size and source.row_stride == 0:
        memcpy(target.data, source.data, size)
        while done < rows * size:
            move_run(target.data + done, target.data, min(done, rows * size - done))
            done *= 2
    elif size > SHORT_ROW_BYTES:
        for row in range(rows):
            move_run(target.data + row * target.row_stride, source.data + row * source.row_stride, size)
    elif size > 2 * CHUNK_BYTES:
        copy_short_rows(source, target, rows, size)
    elif size >= 16:
        copy_ends(source, target, rows, size, 16)
    elif size >= 8:
        copy_ends(source, target, rows, size, 8)
    elif size >= 4:
        copy_ends(source, target, rows, size, 4)
    elif size >= 2:
        copy_ends(source, target, rows, size, 2)
    else:
        copy_ends(source, target, rows, size, 1)


cdef inline bint shuffle(Operand source, Operand target, Py_ssize_t rows, Py_ssize_t cols,
                         Py_ssize_t itemsize) noexcept nogil:
    """Copy to consecutive columns with vector shuffles, or return False if the strides have none."""
    if itemsize == 4 and source.row_stride == 4 and rows >= 4 and cols >= 4:
        transpose_words(source, target, rows, cols)
        return True
    if itemsize == 4:
        return shuffle_words(<uint32_t*>NULL, source, target, rows, cols)
    if itemsize == 8:
        return shuffle_words(<uint64_t*>NULL, source, target, rows, cols)
    if itemsize == 2:
        return shuffle_words(<uint16_t*>NULL, source, target, rows, cols)
    return itemsize == 1 and shuffle_words(<uint8_t*>NULL, source, target, rows, cols)


cdef void copy_strided(const Operand* operands, Py_ssize_t rows, Py_ssize_t cols, Py_ssize_t itemsize,
                       bint stream) noexcept nogil:
    cdef Operand source = operands[0], target = operands[1]
    cdef Py_ssize_t row
    if source.col_stride == itemsize and target.col_stride == itemsize:
        if stream and cols * itemsize >= STREAMED_ROW_BYTES:
            stream_rows(source, target, rows, cols * itemsize)
        else:
            copy_rows(source, target, rows, cols * itemsize)
        return
    if target.col_stride == itemsize and shuffle(source, target, rows, cols, itemsize):
        return
    if rows > 1 and target.row_stride == itemsize and shuffle(turned(source), turned(target), cols, rows, itemsize):
        return
    if rows > cols if min(rows, cols) < FEW_COLS else magnitude(target.row_stride) < magnitude(target.col_stride):
        source, target, rows, cols = turned(source), turned(target), cols, rows
    if itemsize == 4:
        copy_words(<uint32_t*>NULL, source, target, rows, cols)
    elif itemsize == 8:
        copy_words(<uint64_t*>NULL, source, target, rows, cols)
    elif itemsize == 1:
        copy_words(<uint8_t*>NULL, source, target, rows, cols)
    elif itemsize == 2:
        copy_words(<uint16_t*>NULL, source, target, rows, cols)
    elif itemsize == 16:
        copy_words(<Pair*>NULL, source, target, rows, cols)
    else:
        for row in range(rows):
            copy_rows(Operand(source.data + row * source.row_stride, source.col_stride, 0),
                      Operand(target.data + row * target.row_stride, target.col_stride, 0), cols, itemsize)


cdef void copy_tile(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                    int stream) noexcept nogil:
    copy_strided(operands, rows, cols, call.itemsize, False)


cdef void count_tile(const Call* call, const Operand* operands, Py_ssize_t rows, Py_ssize_t cols,
                     int stream) noexcept nogil:
    cdef size_t shift = <size_t>call.auxdata
    cdef Py_ssize_t row, col, first, step = operands[0].col_stride >> shift
    cdef char* target
    for row in range(rows):
        first = (<Py_ssize_t>operands[0].data + row * operands[0].row_stride) >> shift
        target = operands[1].data + row * operands[1].row_stride
        if call.itemsize == 4:
            for col in range(cols):
                (<int32_t*>target)[col] = <int32_t>first + <int32_t>col * <int32_t>step
        else:
            for col in range(cols):
                (<int64_t*>target)[col] = first + col * step


def copy_routine(Py_ssize_t itemsize):
    """Return the routine that copies elements of this size, aligned or not."""
    return tile_routine(copy_tile, itemsize)


def index_routine(Py_ssize_t itemsize, size_t shift):
    """Return the routine that writes each element's address, shifted right."""
    routine = tile_routine(count_tile, itemsize)
    routine.call.auxdata = <void*>shift
    return routine
