cimport numpy as cnp

from mshadowpy._graph.block cimport Block, View
from mshadowpy._graph.layout cimport Layout
from mshadowpy._ops.dtypes cimport DType


cdef Layout array_layout(cnp.ndarray array)  # None unless a tensor can use its memory as it is
cdef View wrap(cnp.ndarray array, bint foreign)  # likewise
cdef cnp.ndarray export(View view, bint to_write)
cdef cnp.ndarray show(View view, char* data, bint to_write)  # an export, given the address that a device may have
cdef object scalar_at(const char* element, DType dtype)  # NumPy's
cdef object number_at(const char* element, DType dtype)  # Python's, as `item` gives it
cdef bint shows_live_tensor(object array)
cdef Block block_at(int place, Py_ssize_t size_bytes)  # at a place as in _runtime/accelerator.pxd
cdef View empty_view(Layout layout, int place=*)  # by default on the host
cdef View pending_view(Block node)
cdef View lazy_copy(View source, Layout layout)
cdef View copy_view(View source, Layout layout)
cdef View in_one_run(View view, int code)
cdef int copy_across(View target, View source) except -1
cdef View transfer(View source, int place)  # the view itself if it is there already
cdef View cast_view(View source, DType dtype, object order)
cdef View as_view(object source, DType dtype)
cdef View as_array(object source)  # as `asarray` gives it
cdef int warn_if_lossy(DType source, DType target) except -1
cdef Layout parts_layout(Layout layout)
cdef View part_of(View source, bint imaginary)
cdef bint is_complex_in_memory(View view) noexcept
cdef View truth_of_parts(View source, Layout layout)  # complex numbers in memory, as bools
