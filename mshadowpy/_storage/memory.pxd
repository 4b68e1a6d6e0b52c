from mshadowpy._storage.imports cimport import_module  # no-cython-lint (for every module that has a block)


cdef enum:
    HOST = 0  # the number of the CPU; each accelerator that is in use has another


# Memory that is not the pool's. It is given back when this object dies.
cdef class Allocation:
    cdef char* data


cdef class Device:
    cdef readonly str name
    cdef readonly int number

    cdef Allocation allocate(self, Py_ssize_t size_bytes)
    cdef int check_loop(self, object loop) except -1  # raises if the device has no form of it


cdef Device device_at(int number)
cdef str device_name(int number)
cdef int refuse_mixed(str operation, int first, int second) except -1
cdef int refuse_host_access(int number) except -1
