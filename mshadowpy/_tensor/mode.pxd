from mshadowpy._graph.block cimport View


cdef bint in_fuse() noexcept  # this thread is running a function under @fuse
cdef void change_depth(int change) noexcept
cdef object finish(View result)
