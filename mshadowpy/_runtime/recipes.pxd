cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._plan.domain cimport Strides
from mshadowpy._plan.geometry cimport Geometry
from mshadowpy._plan.grid cimport Grid
from mshadowpy._plan.lowering cimport Lowering
from mshadowpy._plan.pattern cimport Match, Pattern, Request
from mshadowpy._runtime.executor cimport Setup
from mshadowpy._runtime.plans cimport Plan
from mshadowpy._runtime.tape cimport Tape


# What running a program on one geometry has shown.
cdef struct Practice:
    Setup setup
    double work_ns  # for one thread: an estimate at first, and then the shortest of its trials
    double shortest_ns
    int trials  # the runs that are yet to be timed


@cython.final
@cython.no_gc
cdef class Recipe:
    cdef uint64_t digest
    cdef Pattern pattern
    cdef Plan plan
    cdef Tape tape  # once the pass has proved brief
    cdef bint recorded  # there has been a try at that
    cdef Strides* strides
    cdef int strides_count
    cdef Practice practice[2]  # of the plan's program, and of the one that finishes a split reduction
    cdef Geometry geometry
    cdef Grid grid  # in the place of that, for a pass on an accelerator


# Neither runs Python code. The first gives a borrowed recipe and its match, or NULL.
cdef PyObject* find_recipe(const Request* request, uint64_t evaluation, Match* match) noexcept
cdef Recipe note_lowered(const Request* request, Lowering lowering, Plan plan, const Geometry* geometry,
                         const Grid* grid)  # one of the last two is NULL
