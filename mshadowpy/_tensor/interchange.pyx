"""A tensor as other code sees it: its flags, its text and its pickle."""

import functools
import pickle

import numpy as np

from mshadowpy._graph.block cimport PADDING_COPY, READ_ONLY, VALUE, View
from mshadowpy._runtime.accelerator cimport place_of
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport export, transfer
from mshadowpy._tensor.fallback cimport from_numpy, to_numpy

from mshadowpy._tensor.convert import asarray

cdef dict FLAG_NAMES = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "A": "aligned"}


cdef class Flags:
    """A tensor's layout and access, under the names of `ndarray.flags`."""

    cdef View view

    def __init__(self, View view not None):
        self.view = view

    @property
    def c_contiguous(self):
        return self.view.layout.c_contiguous

    @property
    def contiguous(self):
        return self.view.layout.c_contiguous

    @property
    def f_contiguous(self):
        return self.view.layout.f_contiguous

    @property
    def aligned(self):
        address = <size_t>self.view.block.data + self.view.offset_bytes
        return self.view.layout.aligned and address % self.view.layout.dtype.alignment == 0

    @property
    def writeable(self):
        return not self.view.flags & (READ_ONLY | PADDING_COPY | VALUE)

    @writeable.setter
    def writeable(self, flag):
        if flag and not self.writeable:
            raise ValueError("cannot make a read-only tensor writeable; copy it")
        self.view.flags |= 0 if flag else READ_ONLY

    def __getitem__(self, str name):
        try:
            return getattr(self, FLAG_NAMES.get(name, name.lower()))
        except AttributeError:
            raise KeyError(name) from None

    def __repr__(self):
        return "\n".join([f"  {name.upper()} : {getattr(self, name)}" for name in FLAG_NAMES.values()])


@functools.cache
def _named(name):
    return type(name, (np.ndarray,), {})


def represent(array, name):
    """Return NumPy's repr of an array, under another class name."""
    return repr(array.view(_named(name)))


def _restore_value(scalar):
    return from_numpy(scalar)


def _restore_on(tensor, device):
    return tensor.to_device(device)


def _restore_buffer(buffer, dtype, shape, order):
    """A buffer that came out of band is shared, as NumPy shares it. One from within the pickle is copied."""
    array = np.frombuffer(buffer, dtype).reshape(shape, order=order)
    return asarray(array, copy=type(buffer) in (bytes, bytearray))


def reduce_tensor(View view not None, protocol):
    """Return what pickle needs to rebuild a tensor."""
    if place_of(view.block) != HOST:
        return _restore_on, (transfer(view, HOST), view.device)
    if view.flags & VALUE:
        return _restore_value, (to_numpy(view),)
    layout = view.layout
    if protocol < 5 or not layout.size or not (layout.c_contiguous or layout.f_contiguous):
        return asarray, (export(view, False),)
    order = "C" if layout.c_contiguous else "F"
    data = export(view, not view.flags & (READ_ONLY | PADDING_COPY)).reshape(-1, order=order).view(np.uint8)
    return _restore_buffer, (pickle.PickleBuffer(data), layout.dtype.descr, layout.shape_tuple(), order)
