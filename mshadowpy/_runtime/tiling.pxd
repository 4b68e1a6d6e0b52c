from mshadowpy._plan.geometry cimport Geometry
from mshadowpy._runtime.program cimport Program


cdef struct Tiling:
    Py_ssize_t rows, cols  # of the whole, at one outer position
    Py_ssize_t tile_rows, tile_cols
    Py_ssize_t row_tiles, col_tiles, count
    Py_ssize_t pitch  # of a buffer's rows, in elements


cdef void choose_tiles(Tiling* tiling, const Geometry* geometry, Program program, bint pieces, int threads,
                       double work_ns) noexcept
cdef Py_ssize_t piece_of_split(const Geometry* geometry) noexcept  # how much of the reduced axis a tile takes
