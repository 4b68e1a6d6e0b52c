"""A key and a position among its counters. A draw reserves its counters when it is written, and is computed later."""

import numpy as np

cimport cython
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport View
from mshadowpy._tensor.views cimport reshape

from mshadowpy._ops import counters
from mshadowpy._tensor.creation import positions
from mshadowpy._tensor.elementwise import define_function, get_function

WORD = np.dtype(np.uint64)
SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
SIGNIFICANT_BITS = {"float16": 11, "bfloat16": 8}  # of the dtypes that are drawn as float32 and rounded

cdef object NARROW_SPANS = 2 ** <object>32


cdef object define(object function):
    arity, output, cost = counters.DEFINITIONS[function]

    def on_arrays(*operands):
        return function(*[np.asarray(operand, WORD) for operand in operands])

    return define_function(function.__name__, (WORD,) * arity, np.dtype(output), function, cost, on_arrays)


_philox = define(counters.philox)
_uniform32, _uniform64 = define(counters.uniform32), define(counters.uniform64)
_exponential32, _exponential64 = define(counters.exponential32), define(counters.exponential64)
_normal32, _normal64 = define(counters.normal32), define(counters.normal64)
_below_narrow, _below_wide = define(counters.below_narrow), define(counters.below_wide)
_floor = get_function("floor")


@cython.final
cdef class Stream:
    """Standard draws. Element i of one, in C order, depends on the key and on its own counters alone."""

    cdef public uint64_t key, counter

    def __init__(self, key, counter):
        self.key = key
        self.counter = counter

    def __reduce__(self):
        return Stream, (self.key, self.counter)

    cpdef object words(self, tuple shape, object device=None):
        """Return 64 random bits for each element."""
        size = 1
        for extent in shape:
            size *= extent
        cdef View offsets = positions(size, device)
        if len(shape) != 1:
            offsets = reshape(offsets, shape, None, None)
        # No Python code runs between these two lines, so threads get counters of their own.
        cdef uint64_t start = self.counter
        self.counter = start + offsets.layout.size
        return _philox(offsets, start, self.key)

    def uniform(self, tuple shape, dtype, device):
        """Return numbers in [0, 1)."""
        if dtype is DOUBLE:
            return _uniform64(self.words(shape, device))
        values = _uniform32(self.words(shape, device))
        if dtype is SINGLE:
            return values
        steps = float(1 << SIGNIFICANT_BITS[dtype.name])  # rounding to the nearest could give 1
        return (_floor(values * steps) / steps).astype(dtype)

    def exponential(self, tuple shape, dtype, device):
        """Return exponential numbers of mean 1: float64, or float32 for any narrower dtype."""
        return (_exponential64 if dtype is DOUBLE else _exponential32)(self.words(shape, device))

    def normal(self, tuple shape, dtype, device):
        """Return standard normal numbers: float64, or float32 for any narrower dtype."""
        if dtype is DOUBLE:
            return _normal64(self.words(shape, device), self.words(shape, device))
        return _normal32(self.words(shape, device))

    def below(self, tuple shape, span, widest, device):
        """Return uint64 numbers under `span`, which is at most `widest`. A span of 0 stands for 2**64."""
        if widest < NARROW_SPANS:
            return _below_narrow(self.words(shape, device), span)
        return _below_wide(self.words(shape, device), self.words(shape, device), span)
