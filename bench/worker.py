"""Time each engine in a process of its own, where no other library's threads or heap can disturb it."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection

from bench import machine
from bench.check import fault
from bench.engines import ENGINES, OURS, Case, Prepare, Unavailable
from bench.results import Measurement
from bench.suites import load_suite
from bench.timing import BATCHES, REST_SECONDS


class Worker:
    """An engine's process."""

    def __init__(self, engine: str) -> None:
        """Raises `Unavailable` if the engine cannot start."""
        self.engine = engine
        if find_spec(package := ENGINES[engine].package) is None:
            raise Unavailable(f"{package} is not installed; `pip install -e '.[bench]'` installs every engine")
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self.engine, theirs))
        self._process.start()
        theirs.close()
        if failure := self._pipe.recv():
            self.close()
            raise failure

    def take_turn(self, blank: Measurement) -> Measurement | None:
        """Do the next part of a case. Return its measurement after the last."""
        self._pipe.send(blank)
        try:
            return self._pipe.recv()
        except EOFError:  # a crash costs one case: a new process takes the rest
            self._process.join()
            blank.failure = f"the process ended with status {self._process.exitcode}"
            self._start()
            return blank

    def close(self) -> None:
        self._pipe.close()
        self._process.join()


def measure(workers: Sequence[Worker], suite: str, workload: str, size: int, run: str) -> Iterator[Measurement]:
    """Time one case. The engines take turns at batches: a shared machine's speed drifts by more than they differ."""
    blanks = {each: Measurement(suite, workload, size, each.engine, "", machine.describe(), run) for each in workers}
    while blanks:
        for worker, blank in list(blanks.items()):
            if measurement := worker.take_turn(blank):
                del blanks[worker]
                yield measurement


def _serve(engine: str, pipe: Connection) -> None:
    try:
        prepare = ENGINES[engine].start()
    except Exception as error:
        pipe.send(error if isinstance(error, Unavailable) else Unavailable(_summary(error)))
        return
    machine.settle_allocator()
    pipe.send(None)
    with suppress(EOFError):
        while True:
            measurement = pipe.recv()
            measurement.version = getattr(import_module(ENGINES[engine].package), "__version__", "")
            try:
                for _ in _fill(measurement, prepare):
                    time.sleep(REST_SECONDS)
                    pipe.send(None)
                    pipe.recv()
            except EOFError:
                raise
            except Exception as error:
                measurement.failure = _summary(error)
            time.sleep(REST_SECONDS)
            pipe.send(measurement)


def _fill(measurement: Measurement, prepare: Prepare) -> Iterator[None]:
    """Yields wherever another engine may have its turn."""
    workload = load_suite(measurement.suite)[measurement.workload]
    case = Case.draw(workload, measurement.size)
    calls = prepare(case)
    measurement.expressible = bool(calls)
    batches = {}
    for call in calls:
        first_call_seconds = call.once()[1]
        measurement.first_call_seconds = measurement.first_call_seconds or first_call_seconds
        batches[call.variant] = call.warmed_up(measurement.size)
    for _ in range(BATCHES if calls else 0):
        yield
        for variant, batch in batches.items():
            measurement.batch_seconds.setdefault(variant, []).append(batch())
    yield
    exact = workload.exact and measurement.engine in OURS
    for call in calls:  # checked last, so that the code that was timed is the code that is checked
        measurement.failure = measurement.failure or fault(call.once()[0], case.expected, exact)


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
