# A cache is an array of shelves, which a digest picks among. A few ways keep two busy entries from evicting each other.
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t


cdef enum:
    WAYS = 4

# It owns its entries. The one last used is first, and any empty ways are last.
cdef struct Shelf:
    PyObject* entries[WAYS]


cdef inline uint64_t place_of_digest(uint64_t digest, int bits) noexcept:
    return (digest * 0x9E3779B97F4A7C15ULL) >> (64 - bits)


cdef inline PyObject* put_first(Shelf* shelf, int way, PyObject* entry) noexcept:
    """Put an entry in the place of the one at `way`, which is returned, and make it the first. No count changes."""
    cdef PyObject* former = shelf.entries[way]
    while way:
        shelf.entries[way] = shelf.entries[way - 1]
        way -= 1
    shelf.entries[0] = entry
    return former
