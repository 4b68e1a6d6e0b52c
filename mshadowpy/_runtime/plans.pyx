"""The bounded cache of plans, by key, and the choice of when to compile one."""

import functools

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from mshadowpy._graph.shelf cimport place_of_digest
from mshadowpy._plan.codes cimport Code
from mshadowpy._storage.system cimport now_ns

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
    # A brief pass that takes less than this part of the program's time is one of many. Waiting for each in turn would
    # cost more than they all save, so it is compiled in the background.
    MINOR_SHARE = 8
    BRIEF_NS = 1000000
    SLOW_TO_COMPILE = 100  # a pass that costs this much would be a wait of over 30 ms, so it goes there too

cdef dict plans = {}
cdef list recent = [None] * (1 << RECENT_BITS)
cdef str tier = None
cdef list background_jobs = []


@cython.final
cdef class Plan:
    """What is known of one key."""

    cdef void warm(self, int64_t start_ns) noexcept:
        if self.heat_ns <= HOT_NS * self.bulk / 2:
            self.warm_since_ns = start_ns
        self.heat_ns += now_ns() - start_ns + CALL_NS

    cdef bint promote(self, double points) except -1:
        """Only one thread at a time is let in, so a plan settles once: recipes and workers borrow its programs."""
        cdef double work_ns = points * self.program.point_ns
        outcome = self.compiled
        if outcome is None and self.heat_ns <= HOT_NS * self.bulk and work_ns <= AT_ONCE_NS * self.bulk:
            return False
        if outcome is not None and not outcome:
            return False
        self.compiled = []  # before any Python code runs; other threads go on with the executor
        try:
            if outcome is None and can_wait(self, work_ns):
                start_compiling(self)
            else:
                settle(self, outcome and outcome[0] or programs.build(self.described, True))
        except BaseException:
            self.compiled = None
            raise
        return True


cdef bint can_wait(Plan plan, double work_ns) except -1:
    """Say whether the pass is better left on the executor while it is compiled in the background."""
    if work_ns < BRIEF_NS and now_ns() - plan.warm_since_ns > MINOR_SHARE * plan.heat_ns / 2:
        return True
    return work_ns <= AT_ONCE_NS and sum([value.cost for value in plan.described.values]) > SLOW_TO_COMPILE


cdef int settle(Plan plan, tuple built) except -1:
    _former = plan.program, plan.finish, plan.described  # freed only once the plan is whole
    plan.program, plan.finish, plan.partial_itemsizes = built
    plan.settled = True
    plan.described = plan.compiled = None
    return 0


cdef int start_compiling(Plan plan) except -1:
    global background_jobs
    from mshadowpy._runtime import background
    background_jobs = background.serving
    plan.compiled = background.submit(functools.partial(programs.build, plan.described, True))
    return 0


cdef bint is_compiling() noexcept:
    return len(background_jobs) > 0


cdef Plan find_plan(const Code* codes, int count):
    cdef uint64_t word, digest = 0
    cdef Py_ssize_t size = count * sizeof(Code)
    cdef int position
    for position in range(count):
        memcpy(&word, &codes[position], sizeof(Code))
        digest = (digest << 5 | digest >> 59) + word * 0x9E3779B97F4A7C15ULL
    digest = place_of_digest(digest, RECENT_BITS)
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
    plan.bulk = max(1.0, len(key) / <double>(sizeof(Code) * USUAL_VALUES)) ** 2
    plan.described = decode(key)
    if tier is not None or points * programs.point_ns(plan.described, False) > AT_ONCE_NS * plan.bulk:
        settle(plan, programs.build(plan.described, tier != "executor"))
    else:
        plan.program, plan.finish, plan.partial_itemsizes = programs.build(plan.described, False)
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
