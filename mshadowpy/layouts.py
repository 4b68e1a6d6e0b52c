"""Other libraries' ways to see a tensor: MNN's channel layouts, and ND4J's strided views and tensors along axes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import index
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from mshadowpy._caching import MAX_ENTRIES
from mshadowpy._tensor.convert import asarray
from mshadowpy._tensor.creation import empty
from mshadowpy._tensor.tensor import Tensor
from mshadowpy._tensor.views import strided_view
from mshadowpy._tensor.write import assign

__all__ = ["FeatureMap", "along", "as_strided"]

Shape: TypeAlias = tuple[int, ...]
Region: TypeAlias = tuple[Shape, Shape, int]  # the arguments of a strided view


class _Layout(NamedTuple):
    """Where a layout has its axes. A packed one counts blocks on its channel axis, and has their lanes last."""

    batch_axis: int
    channel_axis: int
    pack: int = 1

    def spatial(self, by_axis: Shape) -> Shape:
        return by_axis[1:-1] if self.channel_axis == -1 else by_axis[2:-1] if self.pack > 1 else by_axis[2:]

    def data_shape(self, shape: Shape) -> Shape:
        batch, channels, *spatial = shape
        if self.pack == 1:
            return (batch, *spatial, channels) if self.channel_axis == -1 else shape
        blocks = -(-channels // self.pack)
        return (*((blocks, batch) if self.batch_axis else (batch, blocks)), *spatial, self.pack)

    def regions(self, shape: Shape, strides: Shape, other_pack: int) -> list[Region]:
        """Cut the channels into boxes that have plain strides both here and under another pack.

        A box has the axes (batch, wide blocks, narrow blocks, lanes, *spatial). There are at most three: the whole
        wide blocks, the whole narrow blocks after them, and the channels that are left.
        """

        def place(channel: int) -> int:
            return channel // self.pack * strides[self.channel_axis] + channel % self.pack * strides[-1]

        narrow, wide = sorted((self.pack, other_pack))
        steps = (strides[self.batch_axis], place(wide), place(narrow), place(1), *self.spatial(strides))
        wides, rest = divmod(shape[1], wide)
        regions, first = [], 0
        for box in (wides, wide // narrow, narrow), (1, rest // narrow, narrow), (1, 1, rest % narrow):
            if math.prod(box):
                regions.append(((shape[0], *box, *shape[2:]), steps, place(first)))
            first += math.prod(box)
        return regions


_LAYOUTS = {"NCHW": _Layout(0, 1), "NHWC": _Layout(0, -1)}
_LAYOUTS |= {f"NC{pack}HW{pack}": _Layout(0, 1, pack) for pack in (4, 8, 16)}
_LAYOUTS |= {f"C{pack}NHW{pack}": _Layout(1, 0, pack) for pack in (4, 8, 16)}


def _find_layout(name: str) -> _Layout:
    if name not in _LAYOUTS:
        raise ValueError(f"unknown layout {name!r}; the layouts are {', '.join(_LAYOUTS)}")
    return _LAYOUTS[name]


@lru_cache(MAX_ENTRIES)
def _logical_shape(layout: str, extents: Shape, channels: int | None) -> Shape:
    form = _find_layout(layout)
    if len(extents) < 2 + (form.pack > 1):
        raise ValueError(f"FeatureMap: shape {extents} has too few axes for {layout}")
    if channels is None and form.pack > 1:
        raise ValueError(f"FeatureMap: {layout} data needs channels=, since its last block may be partly empty")
    count = extents[form.channel_axis] if channels is None else channels
    shape = (extents[form.batch_axis], count, *form.spatial(extents))
    if count < 0 or form.data_shape(shape) != extents:
        raise ValueError(
            f"FeatureMap: {layout} data with {count} channels has shape {form.data_shape(shape)}, not {extents}"
        )
    return shape


class _Conversion(NamedTuple):
    data_shape: Shape
    sources: list[Region]
    spare: Any  # the index of the lanes that hold no channel, or None
    whole: Region | None  # a view of the source whose C order is the result's, if there is one


@lru_cache(MAX_ENTRIES)
def _plan_conversion(source: str, target: str, shape: Shape, strides: Shape) -> _Conversion:
    old, new = _LAYOUTS[source], _find_layout(target)
    data_shape, sources = new.data_shape(shape), old.regions(shape, strides, new.pack)
    if used := shape[1] % new.pack:
        return _Conversion(data_shape, sources, (*[slice(None)] * new.channel_axis, -1, ..., slice(used, None)), None)
    if len(sources) != 1:
        return _Conversion(data_shape, sources, None, None)
    dense = tuple(math.prod(data_shape[axis + 1 :]) for axis in range(len(data_shape)))
    (extents, steps, _), (_, goal, _) = sources[0], new.regions(shape, dense, old.pack)[0]
    order = sorted(range(len(goal)), key=lambda axis: -goal[axis])
    return _Conversion(
        data_shape, sources, None, (tuple(extents[at] for at in order), tuple(steps[at] for at in order), 0)
    )


_cached_regions = lru_cache(MAX_ENTRIES)(_Layout.regions)


class FeatureMap:
    """A batch of images, with the layout of its channels. There may be any number of spatial axes.

    | `layout`                   | shape of `data`     |
    |----------------------------|---------------------|
    | NCHW                       | (N, C, H, W)        |
    | NHWC                       | (N, H, W, C)        |
    | NC4HW4, NC8HW8, NC16HW16   | (N, C/p, H, W, p)   |
    | C4NHW4, C8NHW8, C16NHW16   | (C/p, N, H, W, p)   |

    Packed data does not show how many of its last block's lanes are in use, so it needs `channels`.
    """

    __slots__ = ("_data", "_layout", "_shape")

    def __init__(self, data: Any, layout: str, channels: int | None = None) -> None:
        data = asarray(data)
        self._shape = _logical_shape(layout, data.shape, None if channels is None else index(channels))
        # A view of its own, which a container's resize leaves as it is.
        self._data: Tensor = data if type(data) is Tensor else data[...]
        self._layout = layout

    @property
    def data(self) -> Tensor:
        """The elements, with the axes that the layout names."""
        return self._data

    @property
    def layout(self) -> str:
        """The layout's name."""
        return self._layout

    @property
    def shape(self) -> Shape:
        """(batch, channels, *spatial), whatever the layout."""
        return self._shape

    @property
    def batch(self) -> int:
        """The number of images."""
        return self._shape[0]

    @property
    def channel(self) -> int:
        """The number of channels, without spare lanes."""
        return self._shape[1]

    @property
    def height(self) -> int:
        """The extent of the first spatial axis, or 1 if there is none."""
        return (*self._shape, 1)[2]

    @property
    def width(self) -> int:
        """The extent of the second spatial axis, or 1 if there is none."""
        return (*self._shape, 1, 1)[3]

    def to(self, layout: str, out: Any = None) -> FeatureMap:
        """Return a copy in another layout. Its data is C-contiguous, with zeros in the spare lanes.

        With `out`, which is a feature map, a tensor or an ndarray of the right shape, the copy is written there.
        """
        data = self._data
        plan = _plan_conversion(self._layout, layout, self._shape, data.strides)
        if out is None and plan.whole:
            return self._with(strided_view(data, *plan.whole).copy().reshape(plan.data_shape), layout)
        result = empty(plan.data_shape, data.dtype) if out is None else self._check_out(out, layout, plan.data_shape)
        places = _cached_regions(_LAYOUTS[layout], self._shape, result.strides, _LAYOUTS[self._layout].pack)
        targets = [strided_view(result, *place) for place in places]
        values: list[Any] = [strided_view(data, *source) for source in plan.sources]
        if plan.spare:
            targets.append(result[plan.spare])
            values.append(0)
        if out is not None:
            assign(targets, values)  # `out` may share memory with the data
            return out if isinstance(out, FeatureMap) else self._with(result[...], layout)
        for target, value in zip(targets, values, strict=True):
            target[...] = value
        return self._with(result, layout)

    def _check_out(self, out: Any, layout: str, data_shape: Shape) -> Tensor:
        if isinstance(out, FeatureMap):
            if (out.layout, out.shape) != (layout, self._shape):
                raise ValueError(f"to: out is {out.layout} with shape {out.shape}, not {layout} with {self._shape}")
            out = out.data
        result = asarray(out, copy=False)
        if result.shape != data_shape:
            raise ValueError(f"to: out has shape {result.shape}, and {layout} needs {data_shape}")
        if not np.can_cast(self._data.dtype, result.dtype, "same_kind"):
            raise TypeError(f"to: cannot cast from {self._data.dtype} to out's {result.dtype} by the rule 'same_kind'")
        return result

    def _with(self, data: Tensor, layout: str) -> FeatureMap:
        result = object.__new__(FeatureMap)
        result._data, result._layout, result._shape = data, layout, self._shape
        return result

    def __repr__(self) -> str:
        return f"FeatureMap({self._layout}, shape={self._shape}, dtype={self._data.dtype})"


class _Along(Sequence[Tensor]):
    """The views that an index into a tensor's leading axes gives, in C order."""

    def __init__(self, tensor: Tensor, leading: int) -> None:
        self._tensor = tensor
        self._extents = tensor.shape[:leading]

    def __len__(self) -> int:
        return math.prod(self._extents)

    @overload
    def __getitem__(self, position: int) -> Tensor: ...
    @overload
    def __getitem__(self, position: slice) -> list[Tensor]: ...
    def __getitem__(self, position: int | slice) -> Tensor | list[Tensor]:
        if isinstance(position, slice):
            return [self[at] for at in range(len(self))[position]]
        rest, count = index(position), len(self)
        if not -count <= rest < count:
            raise IndexError(f"along: index {rest} is out of bounds for {count} tensors")
        place: tuple[Any, ...] = (...,)
        for extent in reversed(self._extents):
            rest, at = divmod(rest, extent)
            place = (at, *place)
        return self._tensor[place]

    def __iter__(self) -> Iterator[Tensor]:
        return (self._tensor[(*place, ...)] for place in np.ndindex(self._extents))

    def __repr__(self) -> str:
        return f"<{len(self)} views of shape {self._tensor.shape[len(self._extents) :]}>"


def along(t: Any, axes: int | Sequence[int]) -> Sequence[Tensor]:
    """Return the views of `t` that keep `axes`, in ascending order. The last of the other axes varies fastest."""
    t = asarray(t)
    kept = set(normalize_axis_tuple(axes, t.ndim, allow_duplicate=True))
    return _Along(t.transpose(sorted(range(t.ndim), key=kept.__contains__)), t.ndim - len(kept))


def as_strided(t: Any, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Tensor:
    """Return a view with any strides, and an offset from the first element of `t`, both in bytes.

    It must lie within the block that `t` is a view of. It is read-only if it overlaps itself.
    """
    # A copy of an ndarray would have other strides, and nothing beyond its own elements.
    return strided_view(asarray(t, copy=False if isinstance(t, np.ndarray) else None), shape, strides, offset)
