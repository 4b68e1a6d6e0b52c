"""Hands a job to other threads: all that changes from run to run, in one piece.

A worker can then ask for every line of it at once. In a loop most are as they were, and those are not written again, so
they stay in the workers' caches.
"""

from libc.string cimport memcmp, memcpy, memset

from mshadowpy._ops.dtypes cimport MAX_ITEMSIZE
from mshadowpy._plan.domain cimport NO_STRIDES
from mshadowpy._plan.lowering cimport Access
from mshadowpy._runtime.executor cimport Job, partials_of
from mshadowpy._storage.system cimport LINE_BYTES, ceil_div, round_up


cdef int post(const Job* job, char* board) noexcept:
    cdef Py_ssize_t room[BOARD_BYTES >> 3]
    cdef char* draft = <char*>room
    cdef int number, partial_count = partials_of(job), first_access = round_up(sizeof(Job), MAX_ITEMSIZE)
    cdef int first_partial = first_access + job.access_count * sizeof(Access)
    cdef int first_itemsize = first_partial + partial_count * sizeof(char*)
    cdef int size = round_up(first_itemsize + partial_count * sizeof(Py_ssize_t), MAX_ITEMSIZE)
    cdef Access* accesses = <Access*>(draft + first_access)
    if size + job.access_count * MAX_ITEMSIZE + LINE_BYTES > BOARD_BYTES:
        return 0
    memset(draft, 0, size)
    memcpy(draft, job, sizeof(Job))
    (<Job*>draft).accesses = <Access*>(board + first_access)
    (<Job*>draft).partials = <char**>(board + first_partial)
    (<Job*>draft).partial_itemsizes = <Py_ssize_t*>(board + first_itemsize)
    if partial_count:
        memcpy(draft + first_partial, job.partials, partial_count * sizeof(char*))
        memcpy(draft + first_itemsize, job.partial_itemsizes, partial_count * sizeof(Py_ssize_t))
    for number in range(job.access_count):
        accesses[number].data, accesses[number].strides = job.accesses[number].data, job.accesses[number].strides
        if accesses[number].strides == NO_STRIDES:  # a number
            memcpy(draft + size, accesses[number].data, MAX_ITEMSIZE)
            accesses[number].data = board + size
            size += MAX_ITEMSIZE
    memset(draft + size, 0, LINE_BYTES)
    for number in range(ceil_div(size, LINE_BYTES)):
        if memcmp(board + number * LINE_BYTES, draft + number * LINE_BYTES, LINE_BYTES):
            memcpy(board + number * LINE_BYTES, draft + number * LINE_BYTES, LINE_BYTES)
    return size
