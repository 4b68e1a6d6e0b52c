cimport cython
from cpython.object cimport PyObject

from mshadowpy._graph.shelf cimport place_of_digest
from mshadowpy._ops.dtypes cimport DType


cdef enum:
    MAX_DIMS = 64  # NumPy's
    RESULT_BITS = 9


@cython.final
@cython.no_gc
cdef class Layout:
    cdef DType dtype
    cdef int ndim
    cdef Py_ssize_t size
    cdef Py_ssize_t* shape
    cdef Py_ssize_t* strides  # in bytes
    cdef int rank  # how many axes are longer than 1
    cdef Py_ssize_t* order  # those axes, by falling stride
    cdef Py_ssize_t low, high  # the bytes that the elements lie in, from the first element's address
    cdef bint c_contiguous, f_contiguous
    cdef bint dense  # contiguous under some order of the axes
    cdef bint c_ordered  # the strides do not rise from one axis to the next
    cdef bint is_result  # an element-wise operation on it alone gives the same strides
    cdef bint aligned  # every stride is, for the dtype
    cdef tuple _shape_tuple
    cdef Py_ssize_t own_dims[12]

    cdef tuple shape_tuple(self)


# What an element-wise operation on two layouts gave, or on one that stands for both. It owns its references.
cdef struct KnownResult:
    PyObject* first
    PyObject* second
    PyObject* result

cdef KnownResult known_results[1 << RESULT_BITS]


# Layouts are immutable, and equal ones are usually one object, so `is` serves as a fast first test.
cdef Layout get_layout(DType dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides)
# `axes` lists every axis, outermost first; NULL is C order.
cdef Layout dense_layout(DType dtype, int ndim, const Py_ssize_t* shape, const int* axes)
cdef Layout find_result_layout(str name, DType dtype, void** operands, int count)
cdef Layout copy_layout(Layout source, DType dtype, object order)
cdef int parse_shape(object shape, Py_ssize_t* extents) except -1  # returns the number of axes


cdef inline bint same_shape(Layout a, Layout b) noexcept:
    cdef int axis
    if a is b:
        return True
    if a.ndim != b.ndim:
        return False
    for axis in range(a.ndim):
        if a.shape[axis] != b.shape[axis]:
            return False
    return True


cdef inline bint same_order(Layout a, Layout b) noexcept:
    """For two layouts of one shape."""
    cdef int position
    for position in range(a.rank):
        if a.order[position] != b.order[position]:
            return False
    return True


cdef inline bint same_layout(Layout a, Layout b) noexcept:
    cdef int position
    if a is b:
        return True
    if a.dtype is not b.dtype or not same_shape(a, b):
        return False
    for position in range(a.rank):
        if a.strides[a.order[position]] != b.strides[a.order[position]]:
            return False
    return True


cdef inline KnownResult* result_entry(void* dtype, void* first, void* second) noexcept:
    return &known_results[place_of_digest(<size_t>dtype + <size_t>first + 3 * <size_t>second, RESULT_BITS)]


cdef inline PyObject* known_result(void* dtype, void* first, void* second) noexcept:
    """The layout of an element-wise result, borrowed; or NULL if it is yet to be found."""
    if first == second and (<Layout>first).is_result and <void*>(<Layout>first).dtype == dtype:
        return <PyObject*>first
    cdef KnownResult* entry = result_entry(dtype, first, second)
    if entry.first == first and entry.second == second and <void*>(<Layout>entry.result).dtype == dtype:
        return entry.result
    return NULL


cdef inline Layout result_layout(str name, DType dtype, void** operands, int count):
    """The layout of an element-wise result, from those of its array operands."""
    cdef PyObject* known = known_result(<void*>dtype, operands[0], operands[count - 1]) if 1 <= count <= 2 else NULL
    return <Layout>known if known else find_result_layout(name, dtype, operands, count)
