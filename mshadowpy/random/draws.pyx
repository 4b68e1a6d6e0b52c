"""Checks the arguments of the lazy draws, and shifts and scales the stream's standard ones.

A draw goes to the device that it names, or else to that of a parameter. Nothing is drawn until every check has passed.
"""

import numpy as np

from cpython.number cimport PyNumber_Index
from libc.math cimport isfinite

from mshadowpy._graph.block cimport View, is_view
from mshadowpy._ops.dtypes cimport BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType, dtype_at, held_dtype
from mshadowpy._storage.memory cimport HOST

from mshadowpy._tensor.convert import asarray
from mshadowpy.random.stream import WORD

cdef object SINGLE = dtype_at(FLOAT32).descr, DOUBLE = dtype_at(FLOAT64).descr
cdef object ONE = 1, WORD_MASK = (ONE << 64) - 1
cdef tuple NUMBERS = (float, int, np.floating, np.integer)


cpdef object float_dtype(str name, object spec):
    """Return NumPy's own object for the dtype, which the stream knows by identity."""
    if spec is None:
        return DOUBLE
    cdef DType dtype = held_dtype(spec)
    if dtype is None or dtype.code not in (FLOAT16, FLOAT32, FLOAT64, BFLOAT16):
        raise TypeError(f"{name}: dtype must be float64, float32, float16 or bfloat16, not {np.dtype(spec)}")
    return dtype.descr


cpdef tuple draw_shape(str name, object size, object first=None, object second=None):
    """Return the shape of a draw whose parameters are Python's numbers or tensors."""
    cdef list shapes = [parameter.shape for parameter in (first, second) if is_view(parameter)]
    if size is None:
        return np.broadcast_shapes(*shapes) if shapes else ()
    cdef bint several = type(size) is tuple or (type(size) is not int and np.iterable(size))
    cdef tuple shape = tuple([PyNumber_Index(extent) for extent in size]) if several else (PyNumber_Index(size),)
    for extent in shape:
        if extent < 0:
            raise ValueError(f"{name}: negative dimensions are not allowed, as in size {shape}")
    if shapes and np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"{name}: parameters of shapes {shapes} do not broadcast to size {shape}")
    return shape


cdef object draw_device(object device, object first, object second):
    for parameter in first, second:
        if device is None and is_view(parameter) and (<View>parameter).block.device != HOST:
            return parameter.device
    return device


cdef object real(object parameter, object dtype, object device):
    """Return a parameter as a Python float, or as a tensor of the dtype that the draw is computed in."""
    if isinstance(parameter, NUMBERS):
        return float(parameter)
    return asarray(parameter, device=device).astype(DOUBLE if dtype is DOUBLE else SINGLE, copy=False)


cdef int check_scale(str name, str what, object scale) except -1:
    if scale < 0 if type(scale) is float else (scale < 0).any():
        raise ValueError(f"{name}: {what} cannot be negative, and is {np.min(scale)}")
    return 0


cdef object finished(object values, object dtype, object device):
    """A draw for pinned memory has been made on the host."""
    values = values if (<View>values).layout.dtype.descr is dtype else values.astype(dtype, copy=False)
    return values if device is None else values.to_device(device)


cdef object scaled(object values, object scale, object shift):
    if type(scale) is not float or scale != 1:
        values = values * scale
    if type(shift) is not float or shift != 0:
        values = values + shift
    return values


def standard(str name, draw, size, dtype, out, device):
    """Return one of the stream's draws, or write it to `out`."""
    if out is None:
        dtype = float_dtype(name, dtype)
        return finished(draw(draw_shape(name, size), dtype, device), dtype, device)
    target = asarray(out, None, device, False)
    if size is not None and draw_shape(name, size) != target.shape:
        raise ValueError(f"{name}: size {size} does not match the shape of out, {target.shape}")
    if dtype is not None and np.dtype(dtype) != target.dtype:
        raise TypeError(f"{name}: dtype {np.dtype(dtype)} does not match that of out, {target.dtype}")
    if not target.flags.writeable:
        raise ValueError(f"{name}: out is read-only")
    target[...] = draw(target.shape, float_dtype(name, target.dtype), target.device)
    return out


def uniform(stream, low, high, size, dtype, device):
    """As the generator's method."""
    dtype, device = float_dtype("uniform", dtype), draw_device(device, low, high)
    low, high = real(low, dtype, device), real(high, dtype, device)
    shape, width = draw_shape("uniform", size, low, high), high - low
    if not (isfinite(width) if type(width) is float else np.isfinite(width).all()):
        raise OverflowError(f"uniform: the range from {low} to {high} is not finite")
    check_scale("uniform", "high - low", width)
    values = stream.uniform(shape, DOUBLE if dtype is DOUBLE else SINGLE, device)
    return finished(scaled(values, width, low), dtype, device)


def shifted(str name, draw, loc, scale, size, dtype, device):
    """Return one of the stream's draws, times `scale`, plus `loc`."""
    dtype, device = float_dtype(name, dtype), draw_device(device, loc, scale)
    loc, scale = real(loc, dtype, device), real(scale, dtype, device)
    check_scale(name, "scale", scale)
    return finished(scaled(draw(draw_shape(name, size, loc, scale), dtype, device), scale, loc), dtype, device)


cdef tuple bound(object given, object device):
    """Return an integer or a tensor of them, with its least and its greatest value."""
    if isinstance(given, NUMBERS):  # NumPy truncates a float too
        number = int(given)
        return number, number, number
    tensor = asarray(given, device=device)
    tensor = tensor if tensor.dtype.kind in "iu" else tensor.astype(np.int64)
    return (tensor, int(tensor.min()), int(tensor.max())) if tensor.size else (tensor, 0, 0)


cdef object as_word(object number):
    return number & WORD_MASK if type(number) is int else number.astype(WORD)


def integers(stream, low, high, size, spec, bint endpoint, device):
    """As the generator's method."""
    cdef DType dtype = held_dtype(spec)
    if dtype is None or dtype.kind not in b"biu":
        raise TypeError(f"integers: dtype must be an integer type or bool, not {np.dtype(spec)}")
    if high is None:
        low, high = 0, low
    device = draw_device(device, low, high)
    (low, least, _), (high, _, most) = bound(low, device), bound(high, device)
    cdef tuple shape = draw_shape("integers", size, low, high)
    cdef int extra = endpoint
    end = ONE << (1 if dtype.kind == c'b' else 8 * dtype.itemsize - (dtype.kind == c'i'))
    if least < (-end if dtype.kind == c'i' else 0) or most + extra > end:
        raise ValueError(f"integers: the range from {least} to {most} is out of bounds for {dtype.descr}")
    backwards = low > high if endpoint else low >= high
    if 0 not in shape and (backwards if type(backwards) is bool else backwards.any()):
        raise ValueError(f"integers: the range from low={low} to high={high} is empty")
    low = as_word(low)
    values = stream.below(shape, as_word(as_word(high) - low + extra), most + extra - least, device)
    return finished(values if type(low) is int and low == 0 else values + low, dtype.descr, device)
