"""Time one engine in a process of its own, where no other library's threads or heap can disturb it."""

import multiprocessing
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection

from bench import machine
from bench.check import fault
from bench.engines import ENGINES, OURS, Case, Prepare, Unavailable
from bench.results import Measurement
from bench.suites import load_suite


def measure(engine: str, suite: str, cases: list[tuple[str, int]], run: str) -> Iterator[Measurement]:
    """Yield a measurement for each workload name and size, as it is made. Raises `Unavailable` before the first."""
    package = ENGINES[engine].package
    if find_spec(package) is None:
        raise Unavailable(f"{package} is not installed; `pip install -e '.[bench]'` installs every engine")
    pending = [Measurement(suite, name, size, engine, "", machine.describe(), run) for name, size in cases]
    context = multiprocessing.get_context("spawn")
    while pending:  # a crash costs one case: a new process takes the rest
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(engine, pending, sender))
        process.start()
        sender.close()
        try:
            while pending:
                message = receiver.recv()
                if isinstance(message, Unavailable):
                    raise message
                del pending[0]
                yield message
        except EOFError:
            process.join()
            yield replace(pending.pop(0), failure=f"the process ended with status {process.exitcode}")
        except BaseException:
            process.terminate()
            raise
        finally:
            process.join()
            receiver.close()


def _serve(engine: str, blanks: list[Measurement], sender: Connection) -> None:
    try:
        prepare = ENGINES[engine].start()
    except Exception as error:
        sender.send(error if isinstance(error, Unavailable) else Unavailable(_summary(error)))
        return
    machine.settle_allocator()
    for measurement in blanks:
        measurement.version = getattr(import_module(ENGINES[engine].package), "__version__", "")
        try:
            _fill(measurement, prepare)
        except Exception as error:
            measurement.failure = _summary(error)
        sender.send(measurement)


def _fill(measurement: Measurement, prepare: Prepare) -> None:
    workload = load_suite(measurement.suite)[measurement.workload]
    case = Case.draw(workload, measurement.size)
    calls = prepare(case)
    measurement.expressible = bool(calls)
    exact = workload.exact and measurement.engine in OURS
    for call in calls:
        first_call_seconds = call.once()[1]
        measurement.first_call_seconds = measurement.first_call_seconds or first_call_seconds
        measurement.batch_seconds[call.variant] = call.batches(measurement.size)
        # Checked last, so that the code that was timed is the code that is checked.
        measurement.failure = measurement.failure or fault(call.once()[0], case.expected, exact)


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
