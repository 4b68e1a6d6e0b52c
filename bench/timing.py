"""One timing loop for every engine.

An engine gives source text, which is pasted into the loop. No wrapper stands between the loop and the engine's own
call, because one Python call is a tenth of the fastest cases.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from time import perf_counter
from timeit import Timer
from typing import Any

BATCHES = 5
BATCH_SECONDS = 0.02
REST_SECONDS = 0.02  # for an engine's threads to stop spinning before the next engine's turn
WARM_SECONDS = 0.05


@dataclass
class Call:
    """A statement that binds `result` to a new, finished result, and the names that it uses."""

    statement: str
    names: dict[str, Any]
    variant: str = ""  # tells an engine's calls apart, where it has several for one case

    def once(self) -> tuple[Any, float]:
        """The result of one call, and its seconds."""
        code, scope = compile(self.statement, "<call>", "exec"), {}
        start = perf_counter()
        exec(code, self.names, scope)
        return scope["result"], perf_counter() - start

    def warmed_up(self, size: int) -> Callable[[], float]:
        """Warm up on a case of `size` elements. Return a function that times a batch, in seconds per call."""
        timer = Timer(f"{self.statement}; del result", globals=self.names)
        # Counted calls come first, so that a JIT's compile time is not taken out of the timed warm-up.
        timer.timeit(min(max(10**7 // size, 1), 2000))
        calls, spent = 1, 0.0
        while spent < WARM_SECONDS:
            seconds = timer.timeit(calls)
            per_call, spent, calls = seconds / calls, spent + seconds, 2 * calls
        calls = ceil(BATCH_SECONDS / per_call)

        def batch() -> float:
            timer.timeit(calls // 4 + (per_call < BATCH_SECONDS))  # other work may have come between
            return timer.timeit(calls) / calls

        return batch

    def batches(self, size: int) -> list[float]:
        """Seconds per call in each batch, after warming up on a case of `size` elements."""
        batch = self.warmed_up(size)
        return [batch() for _ in range(BATCHES)]
