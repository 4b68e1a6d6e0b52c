# The row pitch of a padded container.
from mshadowpy._storage.system cimport LINE_BYTES


cdef enum:
    SHORT_ROW_BYTES = 256
    SHORT_ROW_ALIGNMENT = 16  # mshadow's
    CACHE_WAY_BYTES = 4096  # rows this far apart compete for one set of the first-level cache


cdef inline size_t pitch_bytes(size_t row_bytes) noexcept:
    """The distance between the starts of two padded rows."""
    cdef size_t unit = SHORT_ROW_ALIGNMENT if row_bytes < SHORT_ROW_BYTES else LINE_BYTES
    cdef size_t pitch = (row_bytes + unit - 1) & -unit
    return pitch + LINE_BYTES if pitch and pitch % CACHE_WAY_BYTES == 0 else pitch
