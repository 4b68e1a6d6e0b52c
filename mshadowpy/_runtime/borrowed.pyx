"""NumPy's own inner loops, as routines. This is the only file that uses NumPy's unstable interface to them."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid

from mshadowpy._runtime.routine cimport StridedLoop, loop_routine

cdef const char* CAPSULE_NAME = "numpy_1.24_ufunc_call_info"

cdef struct CallInfo:  # as `ufunc._get_strided_loop` documents it
    StridedLoop strided_loop
    void* context
    void* auxdata
    unsigned char requires_pyapi
    unsigned char no_floatingpoint_errors


def borrow(ufunc, tuple inputs, output):
    """Return the routine for a ufunc's loop on these dtypes, or None if it cannot run without the GIL."""
    try:
        _, capsule = ufunc._resolve_dtypes_and_context((*inputs, output))
        ufunc._get_strided_loop(capsule)
    except (AttributeError, TypeError):
        return None
    if not PyCapsule_IsValid(capsule, CAPSULE_NAME):
        return None
    cdef CallInfo* info = <CallInfo*>PyCapsule_GetPointer(capsule, CAPSULE_NAME)
    if info.requires_pyapi:
        return None
    return loop_routine(info.strided_loop, len(inputs) + 1, info.context, info.auxdata, capsule)
