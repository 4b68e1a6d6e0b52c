from typing import final

from mshadowpy._plan.stages import Schedule
from mshadowpy._runtime.routine import Routine

@final
class Program:
    def __init__(
        self, schedule: Schedule, routines: list[list[Routine]], fused: bool, point_ns: float, touched_bytes: int
    ) -> None: ...
