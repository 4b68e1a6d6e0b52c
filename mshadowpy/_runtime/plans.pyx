"""The bounded cache of plans, by key, and the choice of when to compile one."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from mshadowpy._plan.codes cimport Code

from mshadowpy._plan.passes import decode
from mshadowpy._runtime import programs
from mshadowpy._runtime.threads import get_num_threads

cdef enum:
    RECENT_BITS = 9
    MAX_PLANS = 1024  # a compiled one takes about 50 kB
    # A pass is compiled once it has run for this long, counting each call as CALL_NS more than it took.
    HOT_NS = 2000000
    CALL_NS = 10000
    USUAL_VALUES = 48  # a larger pass takes longer to compile, so it waits longer
    AT_ONCE_NS = 40000000  # and before it first runs, if that would take longer than compiling

cdef dict plans = {}
cdef list recent = [None] * (1 << RECENT_BITS)
cdef str tier = None


@cython.final
cdef class Plan:
    """What is known of one key."""

    cdef bint is_hot(self, double work_ns) noexcept:
        return self.heat_ns > HOT_NS * self.bulk or work_ns > AT_ONCE_NS * self.bulk

    cdef void warm(self, double taken_ns) noexcept:
        self.heat_ns += taken_ns + CALL_NS

    cdef int build(self, bint fuse) except -1:
        described, self.settled = self.described, self.settled or fuse
        self.program, self.finish, self.partial_itemsizes = programs.build(described, fuse)
        if self.settled:
            self.described = None
        return 0


cdef Plan find_plan(const Code* codes, int count):
    cdef uint64_t word, digest = 0
    cdef Py_ssize_t size = count * sizeof(Code)
    cdef int position
    for position in range(count):
        memcpy(&word, &codes[position], sizeof(Code))
        digest = (digest << 5 | digest >> 59) + word * 0x9E3779B97F4A7C15ULL
    digest = (digest * 0x9E3779B97F4A7C15ULL) >> (64 - RECENT_BITS)
    cdef Plan plan = <Plan>recent[digest]
    if plan is None or PyBytes_GET_SIZE(plan.key) != size or memcmp(PyBytes_AS_STRING(plan.key), codes, size):
        plan = <Plan>plans.get(PyBytes_FromStringAndSize(<char*>codes, size))
        if plan is None:
            return None
        recent[digest] = plan
    plan.used = True
    return plan


cdef int make_room() except -1:
    """Drop the oldest plans that have not run since they were last looked at."""
    cdef Plan plan
    while len(plans) >= MAX_PLANS:
        plan = plans.pop(next(iter(plans)))
        if plan.used:
            plan.used = False
            plans[plan.key] = plan
            continue
        plan.dropped = True
        if plan in recent:
            recent[recent.index(plan)] = None
    return 0


cdef int make_plan(bytes key, double points) except -1:
    cdef Plan plan = Plan.__new__(Plan)
    get_num_threads()
    plan.key = key
    plan.settled = tier is not None
    plan.bulk = max(1.0, len(key) / <double>(sizeof(Code) * USUAL_VALUES)) ** 2
    plan.described = decode(key)
    plan.build(tier == "compiler" if plan.settled else plan.is_hot(points * programs.point_ns(plan.described, False)))
    make_room()
    plans[key] = plan
    return 0


cdef int keep_kernels(bytes key, object kernels) except -1:
    cdef Plan plan = Plan.__new__(Plan)
    plan.key = key
    plan.kernels = kernels
    make_room()
    plans[key] = plan
    return 0


def force_tier(name):
    """Run every pass on the "executor" or on the "compiler", or with None choose as usual. Forgets all plans."""
    global tier
    if name not in (None, "executor", "compiler"):
        raise ValueError(f"unknown tier {name!r}")
    tier = name
    for plan in plans.values():
        (<Plan>plan).dropped = True
    plans.clear()
    recent[:] = [None] * len(recent)


def plan_count():
    """Return how many plans are cached."""
    return len(plans)
