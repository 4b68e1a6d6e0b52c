from mshadowpy._graph.block cimport Block
from mshadowpy._graph.layout cimport Layout


cdef enum:
    MAX_AXES = 8  # of a box, once those that run on are merged
    SMALL_COPY_BYTES = 1 << 16  # beyond this a pass wins, by its threads and its wider vectors
    SMALL_RUN_BYTES = 1 << 17  # likewise for one run of bytes, which memcpy moves faster than any loop
    BYTES_PER_NS = 16  # what one thread moves, to judge whether work is worth sharing

cdef struct Axis:
    Py_ssize_t extent
    Py_ssize_t target, source  # strides, in bytes

# A strided copy between memory that does not overlap.
cdef struct Box:
    char* target
    const char* source
    Py_ssize_t size_bytes
    Py_ssize_t word_bytes  # what is moved as one: an element, or a short run of them
    Axis rows, cols
    int outer_count
    Axis outer[MAX_AXES]


# Set all but the two addresses, or return False if there are too many axes. The target has elements and no negative
# stride, and the source broadcasts to it; None stands for one element.
cdef bint describe_box(Box* box, Layout target, Layout source) noexcept
cdef int copy_boxes(const Box* boxes, Py_ssize_t count) except -1  # which are disjoint; may release the GIL
cdef bint store_copy(Block node) except -1  # False unless it is a small copy of the host's memory, or a fill


cdef inline int append_axis(Axis* axes, int count, Axis axis) noexcept nogil:
    """Add an innermost axis, as part of the one before if both sides run on into it. Return the new count."""
    if count and axes[count - 1].target == axis.extent * axis.target:
        if axes[count - 1].source == axis.extent * axis.source:
            axes[count - 1] = Axis(axes[count - 1].extent * axis.extent, axis.target, axis.source)
            return count
    axes[count] = axis
    return count + 1


cdef inline bint advance(const Axis* axes, int count, Py_ssize_t* at, Py_ssize_t* target,
                         Py_ssize_t* source) noexcept nogil:
    """Move the position `at` and its two offsets on by one, in C order. Return False after the last."""
    cdef int axis
    for axis in range(count - 1, -1, -1):
        at[axis] += 1
        target[0] += axes[axis].target
        source[0] += axes[axis].source
        if at[axis] < axes[axis].extent:
            return True
        at[axis] = 0
        target[0] -= axes[axis].extent * axes[axis].target
        source[0] -= axes[axis].extent * axes[axis].source
    return False


cdef int share_among(double work_ns) except -1  # how many threads host code that runs at once should use
