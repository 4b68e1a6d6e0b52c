"""What blocks need to know of a device other than the CPU: its number, its name, and how to get its memory."""

cdef list devices = [None]


cdef class Allocation:
    """Memory that a block keeps alive as its owner."""


cdef class Device:
    """An accelerator. Making one gives it the next number."""

    def __init__(self, str name):
        self.name = name
        self.number = len(devices)
        devices.append(self)

    cdef Allocation allocate(self, Py_ssize_t size_bytes):
        raise NotImplementedError

    cdef int check_loop(self, object loop) except -1:
        raise NotImplementedError


cdef Device device_at(int number):
    return <Device>devices[number]


cdef str device_name(int number):
    return "cpu" if number == HOST else device_at(number).name


cdef int refuse_mixed(str operation, int first, int second) except -1:
    raise ValueError(f"{operation}: operands are on different devices, {device_name(first)} and "
                     f"{device_name(second)}; move one with to_device")


cdef int refuse_host_access(int number) except -1:
    raise TypeError(f'this operation has no form on {device_name(number)}, and nothing is copied to the host silently; '
                    f'use to_device("cpu") first')
