"""Which device a tensor is on, and moves between devices."""

from mshadowpy._graph.block cimport View
from mshadowpy._runtime.accelerator cimport PINNED, find_place, place_of
from mshadowpy._storage.memory cimport HOST, device_name
from mshadowpy._tensor.convert cimport transfer

from mshadowpy._storage.device import CPU_PINNED


cdef str device_of(View view):
    return CPU_PINNED if place_of(view.block) == PINNED else device_name(view.block.device)


cdef View move(View view, object device, object stream):
    cdef int place = place_of(view.block) if device is None else find_place(device)
    if stream is None or (place <= HOST and view.block.device == HOST):
        return transfer(view, place)
    from mshadowpy._runtime.streams import Stream

    if not isinstance(stream, Stream):
        raise TypeError(f"to_device: stream must be an ms.Stream, not {type(stream).__name__}")
    with stream:
        return transfer(view, place)


cdef View on_host(View view):
    return view if view.block.device == HOST else transfer(view, HOST)
