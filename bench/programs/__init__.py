"""Whole NumPy programs, written as scientists write them, timed with and without `ms.fuse`.

The programs are grouped by field, and none of them mentions mshadowpy. `program.py` says what one is and how its
outcome is compared with NumPy's.
"""

from bench.programs import finance, grids, learning, matrices, particles, signals
from bench.programs.program import Program

PROGRAMS = {
    member.name: member
    for module in (grids, particles, matrices, learning, finance, signals)
    for member in vars(module).values()
    if isinstance(member, Program)
}
