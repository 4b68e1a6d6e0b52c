from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport VALUE, View, new_view
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.dtypes cimport DType


cdef int normalize_axis(object axis, int ndim) except -1
cdef uint64_t parse_axes(object axis, int ndim) except? 0  # a bit for each
cdef Layout without(Layout layout, uint64_t axes, bint keepdims)
cdef View derive_from_value(View source, Layout layout, Py_ssize_t shift)
cdef View permute(View source, const int* axes)
cdef View transpose(View source, object axes)
cdef View swap_axes(View source, int first, int second)
cdef View squeeze(View source, object axis)
cdef View reshape(View source, object shape, object order, object copy)
cdef View in_order(View source, object order)
cdef View ravel(View source, object order)
cdef View flat_to_2d(View source)
cdef View complex_part(View source, bint imaginary)
cdef View reinterpret(View source, DType dtype)


cdef inline View steady(View view):
    """A view to read through while the GIL is released: another thread may resize a container, or rebind a tensor."""
    return new_view(view.block, view.layout, view.offset_bytes, 0)


cdef inline View derive(View source, Layout layout, Py_ssize_t shift):
    """A view of the same block, `shift` bytes further on."""
    if source.flags & VALUE:
        return derive_from_value(source, layout, shift)
    return new_view(source.block, layout, source.offset_bytes + shift, source.flags)
