from libc.stdint cimport int64_t

from mshadowpy._graph.layout cimport Layout


cdef enum Mode:  # what becomes of an index out of range
    RAISE, WRAP, CLIP

cdef enum Span:  # where some indices lie
    WITHIN  # from 0 to the length less one
    WRAPPING  # in range, but some count from the end
    OUTSIDE

# The axis of a source that indices choose from.
cdef struct Choice:
    Py_ssize_t length, stride
    Mode mode


# Indices are aligned int32 or int64.
cdef Span find_span(const char* indices, Layout layout, Py_ssize_t length) except? OUTSIDE  # `layout` is dense
# Fill `target` in C order with the elements of `lines`, each moved along the chosen axis by its index, which
# broadcasts. Return the address of the first index out of range, or NULL.
cdef const char* pick(char* target, const char* source, Layout lines, const char* indices, Layout index_layout,
                      Choice choice) except? NULL


cdef inline bint resolve(int64_t* index, Choice choice) noexcept nogil:
    """Bring an index into range, or return False."""
    if choice.mode == CLIP:
        index[0] = min(max(index[0], 0), choice.length - 1)
    elif not -choice.length <= index[0] < choice.length:
        if choice.mode == RAISE:
            return False
        index[0] %= choice.length
    index[0] += choice.length if index[0] < 0 else 0
    return True
