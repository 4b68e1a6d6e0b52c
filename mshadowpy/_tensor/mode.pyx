"""Whether the running code is NumPy code under @fuse, where a scalar is NumPy's own."""

from cpython.object cimport PyObject

from mshadowpy._graph.block cimport VALUE, View
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport scalar_at
from mshadowpy._tensor.evaluate cimport readable

cdef extern from "pythread.h":
    ctypedef struct Py_tss_t
    Py_tss_t* PyThread_tss_alloc()
    int PyThread_tss_create(Py_tss_t* key)
    void* PyThread_tss_get(Py_tss_t* key)
    int PyThread_tss_set(Py_tss_t* key, void* value)

cdef Py_ssize_t calls = 0  # on all threads
cdef Py_tss_t* innermost = PyThread_tss_alloc()
if innermost == NULL or PyThread_tss_create(innermost):
    raise MemoryError()


cdef PyObject* current_call() noexcept:
    return <PyObject*>PyThread_tss_get(innermost) if calls else NULL


cdef void set_current_call(PyObject* call, int change) noexcept:
    global calls
    calls += change
    PyThread_tss_set(innermost, call)


cdef object finish(View result):
    """Return a new result as NumPy would: where it has no axes, as a scalar."""
    if result.layout.ndim:
        return result
    if in_fuse() and result.block.device == HOST:
        return scalar_at(readable(result), result.layout.dtype)
    result.flags = VALUE
    return result
