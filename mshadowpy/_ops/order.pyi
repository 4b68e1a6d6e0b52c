from typing import Final

CHAIN: Final[int]
LANES: Final[int]
LANES_PIECE: Final[int]
MIN_KEPT_RUN: Final[int]
