"""MNN's tensor: a batch of images with the layout of its channels, and conversions between those layouts."""

import math

import numpy as np

cimport cython
from cpython.number cimport PyNumber_Index

from mshadowpy._graph.block cimport View
from mshadowpy._tensor.caching cimport Remembered
from mshadowpy._tensor.tensor cimport Tensor

from mshadowpy._tensor.caching import device_for
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import empty
from mshadowpy._tensor.joins import Mosaic
from mshadowpy._tensor.templates import templated
from mshadowpy._tensor.views import strided_view
from mshadowpy._tensor.write import assign


@cython.final
cdef class Arrangement:
    """Where a layout has its axes. A packed one counts blocks on its channel axis, and has their lanes last."""

    cdef int batch_axis, channel_axis
    cdef object pack

    def __init__(self, batch_axis, channel_axis, pack=1):
        self.batch_axis, self.channel_axis, self.pack = batch_axis, channel_axis, pack

    cdef tuple spatial(self, tuple by_axis):
        cdef Py_ssize_t count = len(by_axis)
        return by_axis[1:count - 1] if self.channel_axis == -1 else by_axis[2:count - (self.pack > 1)]

    cdef object on_channels(self, tuple by_axis):
        return by_axis[self.channel_axis if self.channel_axis >= 0 else len(by_axis) - 1]

    cdef tuple data_shape(self, tuple shape):
        batch, channels, *spatial = shape
        if self.pack == 1:
            return (batch, *spatial, channels) if self.channel_axis == -1 else shape
        blocks = -(-channels // self.pack)
        return (*((blocks, batch) if self.batch_axis else (batch, blocks)), *spatial, self.pack)

    cdef object place(self, object channel, tuple strides):
        return channel // self.pack * self.on_channels(strides) + channel % self.pack * strides[len(strides) - 1]

    cdef list boxes(self, object data, tuple shape, Arrangement other):
        """Cut the channels into views that have plain strides both here and under another pack.

        A box has the axes (batch, wide blocks, narrow blocks, lanes, *spatial). There are at most three: the whole
        wide blocks, the whole narrow blocks after them, and the channels that are left.
        """
        cdef tuple strides = data.strides
        narrow, wide = sorted((self.pack, other.pack))
        steps = (strides[self.batch_axis], *[self.place(step, strides) for step in (wide, narrow, 1)],
                 *self.spatial(strides))
        wides, rest = divmod(shape[1], wide)
        cdef list views = []
        cdef object first = 0
        for box in (wides, wide // narrow, narrow), (1, rest // narrow, narrow), (1, 1, rest % narrow):
            if math.prod(box):
                views.append(strided_view(data, (shape[0], *box, *shape[2:]), steps, self.place(first, strides)))
            first += math.prod(box)
        return views


cdef dict LAYOUTS = {"NCHW": Arrangement(0, 1), "NHWC": Arrangement(0, -1)}
LAYOUTS.update({f"NC{pack}HW{pack}": Arrangement(0, 1, pack) for pack in (4, 8, 16)})
LAYOUTS.update({f"C{pack}NHW{pack}": Arrangement(1, 0, pack) for pack in (4, 8, 16)})


cdef Arrangement find_layout(object name):
    if name not in LAYOUTS:
        raise ValueError(f"unknown layout {name!r}; the layouts are {', '.join(LAYOUTS)}")
    return LAYOUTS[name]


def _logical_shape(data, layout, channels):
    cdef Arrangement form = find_layout(layout)
    cdef tuple extents = data.shape
    if len(extents) < 2 + (form.pack > 1):
        raise ValueError(f"FeatureMap: shape {extents} has too few axes for {layout}")
    if channels is None and form.pack > 1:
        raise ValueError(f"FeatureMap: {layout} data needs channels=, since its last block may be partly empty")
    count = form.on_channels(extents) if channels is None else PyNumber_Index(channels)
    shape = (extents[form.batch_axis], count, *form.spatial(extents))
    if count < 0 or form.data_shape(shape) != extents:
        raise ValueError(
            f"FeatureMap: {layout} data with {count} channels has shape {form.data_shape(shape)}, not {extents}"
        )
    return shape


cdef list pieces_of(object result, object data, Arrangement old, Arrangement new, tuple shape):
    """Each box of the result with its box of the data; and the spare lanes, if there are any, with None."""
    cdef list pieces = list(zip(new.boxes(result, shape, old), old.boxes(data, shape, new)))
    used = shape[1] % new.pack
    if used:
        pieces.append((result[(*[slice(None)] * new.channel_axis, -1, ..., slice(used, None))], None))
    return pieces


def _conversion(data, source, target, channels):
    """Return what converts such data."""
    cdef Arrangement new = find_layout(target)
    cdef tuple shape = _logical_shape(data, source, channels), data_shape = new.data_shape(shape)
    result = empty(data_shape, data.dtype, device=device_for(data))
    cdef list pieces = pieces_of(result, data, LAYOUTS[source], new, shape)
    if len(pieces) != 1 or not data.size:
        return Mosaic(result, [data], pieces)
    # One view of the data holds the result. With its axes in the result's order, its copy is that.
    place, whole = pieces[0]
    order = np.argsort([-stride for stride in place.strides], kind="stable")
    extents, steps = whole.transpose(order).shape, whole.transpose(order).strides
    return templated(1)(lambda x: strided_view(x, extents, steps, 0).copy().reshape(data_shape))


cdef Remembered logical_shapes = Remembered(_logical_shape, 1), conversions = Remembered(_conversion, 1)


@cython.freelist(4)
cdef class FeatureMap:
    """A batch of images, with the layout of its channels. There may be any number of spatial axes.

    | `layout`                   | shape of `data`     |
    |----------------------------|---------------------|
    | NCHW                       | (N, C, H, W)        |
    | NHWC                       | (N, H, W, C)        |
    | NC4HW4, NC8HW8, NC16HW16   | (N, C/p, H, W, p)   |
    | C4NHW4, C8NHW8, C16NHW16   | (C/p, N, H, W, p)   |

    Packed data does not show how many of its last block's lanes are in use, so it needs `channels`.
    """

    cdef readonly View data
    """The elements, with the axes that the layout names."""
    cdef readonly object layout
    """The layout's name."""
    cdef readonly tuple shape
    """(batch, channels, *spatial), whatever the layout."""

    def __init__(self, data, layout, channels=None):
        # A view of its own, which a container's resize leaves as it is.
        self.data = data if type(data) is Tensor else asarray(data)[...]
        self.shape = logical_shapes.get((self.data, layout, channels))
        self.layout = layout

    @property
    def batch(self):
        """The number of images."""
        return self.shape[0]

    @property
    def channel(self):
        """The number of channels, without spare lanes."""
        return self.shape[1]

    @property
    def height(self):
        """The extent of the first spatial axis, or 1 if there is none."""
        return (*self.shape, 1)[2]

    @property
    def width(self):
        """The extent of the second spatial axis, or 1 if there is none."""
        return (*self.shape, 1, 1)[3]

    def to(self, layout, out=None):
        """Return a copy in another layout. Its data is C-contiguous, with zeros in the spare lanes.

        With `out`, which is a feature map, a tensor or an ndarray of the right shape, the copy is written there.
        """
        cdef FeatureMap result = FeatureMap.__new__(FeatureMap)
        result.layout, result.shape = layout, self.shape
        if out is None:
            result.data = conversions.get((self.data, self.layout, layout, self.channel))(self.data)
            return result
        cdef Arrangement new = find_layout(layout)
        result.data = self.check_out(out, layout, new.data_shape(self.shape))[...]
        pieces = pieces_of(result.data, self.data, LAYOUTS[self.layout], new, self.shape)
        # In one step, since `out` may share memory with the data.
        assign([place for place, _ in pieces], [0 if value is None else value for _, value in pieces])
        return out if isinstance(out, FeatureMap) else result

    cdef object check_out(self, object out, object layout, tuple data_shape):
        if isinstance(out, FeatureMap):
            if (out.layout, out.shape) != (layout, self.shape):
                raise ValueError(f"to: out is {out.layout} with shape {out.shape}, not {layout} with {self.shape}")
            out = out.data
        result = asarray(out, copy=False)
        if result.shape != data_shape:
            raise ValueError(f"to: out has shape {result.shape}, and {layout} needs {data_shape}")
        if not np.can_cast(self.data.dtype, result.dtype, "same_kind"):
            raise TypeError(f"to: cannot cast from {self.data.dtype} to out's {result.dtype} by the rule 'same_kind'")
        return result

    def __repr__(self):
        return f"FeatureMap({self.layout}, shape={self.shape}, dtype={self.data.dtype})"

    def __reduce__(self):
        return type(self), (self.data, self.layout, self.channel)
