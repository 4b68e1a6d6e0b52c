"""The geometry of windows that slide over the last axes of a tensor.

A tap is one position within the window. As the window slides, a tap reads a strided slice of the tensor, so a few
operations on whole slices take the place of a loop over windows.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import index
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mshadowpy._tensor.caching import remembered
from mshadowpy._tensor.convert import adopt
from mshadowpy._tensor.creation import empty, zeros
from mshadowpy._tensor.joins import Mosaic
from mshadowpy._tensor.tensor import Tensor
from mshadowpy.nn.precision import DType

type Pair = int | Sequence[int]
type Shape = tuple[int, ...]
type Index = tuple[Any, ...]

# Chosen with `python -m bench.features`.
MAX_FUSED_TAPS = 49  # summed in one expression, each with its own stream of memory


def at_least(name: str, what: str, value: Any, least: int) -> int:
    """Return an integer argument, once it is checked."""
    try:
        number = index(value)
    except TypeError:
        raise TypeError(f"{name}: {what} must be an integer, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name}: {what} must be at least {least}, not {number}")
    return number


def pair(name: str, what: str, value: Any, least: int) -> tuple[int, int]:
    """Return an argument that is an integer or (y, x) as the latter, once it is checked."""
    both = (value, value) if isinstance(value, (int, str)) or not np.ndim(value) else value
    if len(both) != 2:
        raise ValueError(f"{name}: {what} must be an integer or (y, x), not {value!r}")
    return at_least(name, what, both[0], least), at_least(name, what, both[1], least)


def check_rank(name: str, shape: Shape, axes: str) -> None:
    """Raise unless the shape has the last axes that `axes` names."""
    if len(shape) <= axes.count(","):
        raise ValueError(f"{name}: expected the axes (..., {axes}), and got shape {shape}")


class Shift(NamedTuple):
    """A tap, as the elements of one phase see it."""

    tap: int
    first: int  # the window that would read the first of them
    reached: NDArray[np.bool]  # whether there is a window for each


class Phase(NamedTuple):
    """The elements that are whole strides from one element. To them, what a tap read is an image, shifted."""

    elements: Index
    shape: Shape
    taps: list[tuple[Shift, ...]]  # with a shift for each axis


class Slide(NamedTuple):
    """The windows along one axis. Tap i of window w is at `w * stride + i * dilation - before`."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    windows: int

    @property
    def after(self) -> int:
        """How far the last window reaches beyond the end."""
        reach = (self.windows - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
        return max(reach - self.before - self.size, 0)

    def inside(self) -> NDArray[np.bool]:
        """Return, by tap and window, whether that position lies within the axis."""
        at = np.add.outer(np.arange(self.kernel) * self.dilation, np.arange(self.windows) * self.stride) - self.before
        return (at >= 0) & (at < self.size)

    def taps(self) -> list[tuple[int, slice, slice]]:
        """Return each tap that is ever within the axis, with the elements that it reads and their windows."""
        found = []
        for tap in range(self.kernel):
            shift = tap * self.dilation - self.before
            first, last = max(-(shift // self.stride), 0), min((self.size - 1 - shift) // self.stride, self.windows - 1)
            if first <= last:
                elements = slice(first * self.stride + shift, last * self.stride + shift + 1, self.stride)
                found.append((tap, elements, slice(first, last + 1)))
        return found

    def shifts(self, phase: int) -> list[Shift]:
        """Return the taps that read `axis[phase::stride]`."""
        found = []
        for tap in range(self.kernel):
            first, missed = divmod(phase + self.before - tap * self.dilation, self.stride)
            windows = first + np.arange(len(range(phase, self.size, self.stride)))
            reached = (windows >= 0) & (windows < self.windows)
            if not missed and reached.any():
                found.append(Shift(tap, first, reached))
        return found


def slides(name: str, sizes: Shape, kernel: Shape, stride: Shape, pad: Shape | None, dilation: Shape) -> list[Slide]:
    """Return as many windows as fit each padded axis. Without `pad`, it is what gives one window for each stride."""
    found = []
    for axis, (size, taps, step, gap) in enumerate(zip(sizes, kernel, stride, dilation, strict=True)):
        span = (taps - 1) * gap + 1
        if pad is None:
            windows = -(-size // step)
            before = max((windows - 1) * step + span - size, 0) // 2
        else:
            before, windows = pad[axis], (size + 2 * pad[axis] - span) // step + 1
        if windows < 1:
            dilated = f" at dilation {dilation}" if max(dilation) > 1 else ""
            raise ValueError(f"{name}: window {kernel}{dilated} is larger than the input, {sizes} with pad {pad}")
        found.append(Slide(size, taps, step, gap, before, windows))
    return found


class Windows:
    """Windows over the last axes, one slide for each."""

    def __init__(self, slides: Sequence[Slide], device: str) -> None:
        self.device = device
        self.slides = tuple(slides)
        self.sizes = tuple(slide.size for slide in slides)
        self.counts = tuple(slide.windows for slide in slides)
        self.padded = any(slide.before or slide.after for slide in slides)
        self.overlap = any((slide.kernel - 1) * slide.dilation >= slide.stride for slide in slides)
        self.tile = not self.overlap and all(slide.inside().sum() == slide.size for slide in slides)
        self.by_phases = self.overlap and all(self.sizes) and math.prod(s.kernel for s in slides) <= MAX_FUSED_TAPS
        self.weaving = remembered(1)(self._weaving)

    @cached_property
    def taps(self) -> list[tuple[Shape, Index, Index]]:
        """For each tap: its position in the window, the index of its elements, and the index of its windows."""
        product = itertools.product(*(slide.taps() for slide in self.slides))
        return [
            (tap, (..., *at), (..., *windows)) for tap, at, windows in (zip(*each, strict=True) for each in product)
        ]

    @cached_property
    def phases(self) -> list[Phase]:
        """Every element is in one."""
        found = []
        for starts in np.ndindex(*(min(slide.stride, slide.size) for slide in self.slides)):
            axes = list(zip(self.slides, starts, strict=True))
            elements = (..., *(slice(start, None, slide.stride) for slide, start in axes))
            shape = tuple(len(range(start, slide.size, slide.stride)) for slide, start in axes)
            found.append(Phase(elements, shape, list(itertools.product(*(slide.shifts(at) for slide, at in axes)))))
        return found

    def constant(self, array: NDArray[Any]) -> Tensor:
        """Return a new ndarray as a tensor on the device."""
        return adopt(array).to_device(self.device)

    def _weaving(self, first: Tensor) -> Mosaic:
        leading = first.shape[: -len(self.slides)]
        result = empty(leading + self.sizes, first.dtype, device=self.device)
        models = [empty(leading + phase.shape, first.dtype, device=self.device) for phase in self.phases]
        places = [result[phase.elements] for phase in self.phases]
        return Mosaic(result, models, zip(places, models, strict=True))

    def woven(self, phases: Sequence[Tensor]) -> Tensor:
        """Return the tensor whose phases these are. Each is C-contiguous."""
        return phases[0] if len(phases) == 1 else self.weaving(phases[0])(*phases)

    def spread(self, shape: Shape, dtype: DType, term: Callable[[Shape, Index, Index], Tensor]) -> Tensor:
        """The adjoint of reading windows: add up, at each element, the term of every tap that reads it."""
        result = (empty if self.tile else zeros)(shape, dtype, device=self.device)
        for tap, elements, windows in self.taps:
            if self.overlap:
                part = result[elements]
                part += term(tap, elements, windows)
            else:
                result[elements] = term(tap, elements, windows)
        return result
