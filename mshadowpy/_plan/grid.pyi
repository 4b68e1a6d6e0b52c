from enum import IntEnum
from typing import NamedTuple

from mshadowpy._plan.passes import Pass

TILE_SIDE: int
PARTIAL_BYTES: int

class Schedule(IntEnum):
    ELEMENTS = 0
    TILES = 1
    IN_LANES = 2
    IN_CHAINS = 3

class Word(IntEnum):
    ADDRESS = 0
    SCALAR = 1
    STRIDE = 2
    EXTENT = 3
    COUNT = 4
    MAGIC = 5
    SHIFT = 6
    UNITS = 7
    KEPT = 8
    LENGTH = 9
    PIECES = 10
    TERMS = 11
    RESULTS = 12

class Operand(NamedTuple):
    axes: tuple[int, ...]
    leader: int
    is_scalar: bool
    is_dense: bool

class Shape(NamedTuple):
    schedule: Schedule
    kept_rank: int
    rank: int
    vector: int
    flat: bool
    wide: bool
    rounds: int
    length_bits: int
    operands: tuple[Operand, ...]

def decode_grid(key: bytes) -> tuple[Pass, Shape]: ...
