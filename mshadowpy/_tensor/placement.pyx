"""Which device a tensor is on, and moves between devices."""

from mshadowpy._graph.block cimport View
from mshadowpy._storage.memory cimport device_name

from mshadowpy._storage.device import check_device


cdef str device_of(View view):
    return device_name(view.block.device)


cdef View move(View view, object device, object stream):
    check_device(device)
    return view


cdef View on_host(View view):
    return view
