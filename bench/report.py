"""Measurements as tables of ratios. Every ratio is a speed, so more than 1 is a win."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from bench.engines import ENGINES, OURS, PEERS
from bench.results import Measurement, size_label, time_label

BEST_PEER = "best peer per case"

CaseKey = tuple[str, int]  # workload, size


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def render(self, markdown: bool) -> str:
        widths = [max(3, *map(len, column)) for column in zip(self.header, *self.rows, strict=True)]

        def line(cells: Sequence[str]) -> str:
            padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:], strict=True)]
            return f"| {' | '.join(padded)} |" if markdown else "  ".join(padded).rstrip()

        rule = ["-" * width for width in widths]
        if markdown:
            rule[1:] = [dashes[1:] + ":" for dashes in rule[1:]]
        title = f"**{self.title}**\n" if markdown else self.title
        return "\n".join([title, line(self.header), line(rule), *map(line, self.rows)])


class Scores:
    """The times of one suite, by engine and case."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self.measurements = {(m.engine, (m.workload, m.size)): m for m in measurements}
        self.cases = list(dict.fromkeys(case for _, case in self.measurements))
        self.sizes = sorted({size for _, size in self.cases})
        self.engines = [engine for engine in ENGINES if any(engine == name for name, _ in self.measurements)]
        self.ours = [engine for engine in self.engines if engine in OURS]
        self.peers = [engine for engine in self.engines if engine in PEERS]

    def best_peer(self, case: CaseKey) -> str | None:
        times = {peer: seconds for peer in self.peers if (seconds := self.seconds(peer, case))}
        return min(times, key=times.__getitem__, default=None)

    def seconds(self, engine: str, case: CaseKey) -> float | None:
        measurement = self.measurements.get((self.best_peer(case) if engine == BEST_PEER else engine, case))
        return measurement.seconds if measurement else None

    def speed(self, engine: str, other: str, case: CaseKey) -> float | None:
        seconds, other_seconds = self.seconds(engine, case), self.seconds(other, case)
        return other_seconds / seconds if seconds and other_seconds else None

    def speeds(self, engine: str, other: str, size: int | None = None) -> list[float]:
        """On the cases that both engines scored on."""
        return [s for case in self.cases if size in (None, case[1]) and (s := self.speed(engine, other, case))]

    def mean_speed(self, engine: str, other: str, size: int | None = None) -> float | None:
        speeds = self.speeds(engine, other, size)
        return geometric_mean(speeds) if speeds else None

    def provenance(self) -> list[str]:
        """The hardware and versions, and whether the times were taken apart."""
        everything = list(self.measurements.values())
        versions = {f"{ENGINES[m.engine].package} {m.version}" for m in everything if m.version and m.engine != "numpy"}
        machines = list(dict.fromkeys(m.machine for m in everything))
        lines = ["; ".join([" / ".join(machines), *sorted(versions)]) + "."]
        our_runs = {m.run for m in everything if m.engine in OURS}
        if our_runs and (others := sorted({m.run for m in everything} - our_runs)):
            started = f"{others[0]} to {others[-1]}" if len(others) > 1 else others[0]
            lines.append(f"Peer times come from another run ({started}), so these ratios are only a guide.")
        if len(machines) > 1:
            lines.append("The times come from different machines or installations.")
        return lines


def render(scores: Scores, *, markdown: bool, all_times: bool) -> str:
    tables = []
    if scores.ours and scores.peers:
        tables.append(_case_table(scores))
    if all_times or not tables:
        tables.append(_time_table(scores))
    if "numpy" in scores.peers:
        tables.append(_engine_table(scores))
    if scores.peers:
        tables += [_peer_table(scores, engine) for engine in scores.ours]
    paragraph = "\n\n" if markdown else "\n"
    parts = [paragraph.join(scores.provenance()), *(t.render(markdown) for t in tables), paragraph.join(_notes(scores))]
    return "\n\n".join(filter(None, parts))


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _time(scores: Scores, engine: str, case: CaseKey) -> str:
    if seconds := scores.seconds(engine, case):
        return time_label(seconds)
    measurement = scores.measurements.get((engine, case))
    return "-" if measurement is None else "FAILED" if measurement.failure else "n/a"


def _case_label(case: CaseKey) -> str:
    return f"{case[0]} {size_label(case[1])}"


def _case_table(scores: Scores) -> Table:
    header = ["workload", "size", "best peer", "its time"]
    for engine in scores.ours:
        header += [engine, "vs best", "vs NumPy"]
    rows = []
    for case in scores.cases:
        row = [case[0], size_label(case[1]), scores.best_peer(case) or "-", _time(scores, BEST_PEER, case)]
        for engine in scores.ours:
            row += [_time(scores, engine, case), *(_ratio(scores.speed(engine, p, case)) for p in (BEST_PEER, "numpy"))]
        rows.append(row)
    return Table("Time per call, and speed (more than 1 is a win)", header, rows)


def _time_table(scores: Scores) -> Table:
    rows = [[c[0], size_label(c[1]), *(_time(scores, engine, c) for engine in scores.engines)] for c in scores.cases]
    return Table("Time per call", ["workload", "size", *scores.engines], rows)


def _means(scores: Scores, engine: str, other: str) -> list[str]:
    means = [_ratio(scores.mean_speed(engine, other, size)) for size in [*scores.sizes, None]]
    return [*means, f"{len(scores.speeds(engine, other))}/{len(scores.cases)}"]


def _first_call(scores: Scores, engine: str) -> str:
    """The median at the smallest size, where it is all planning and compiling."""
    smallest = [scores.measurements.get((engine, case)) for case in scores.cases if case[1] == scores.sizes[0]]
    seconds = [m.first_call_seconds for m in smallest if m and m.first_call_seconds]
    return time_label(median(seconds)) if seconds else "-"


def _engine_table(scores: Scores) -> Table:
    engines = [engine for engine in [*scores.peers, BEST_PEER, *scores.ours] if engine != "numpy"]
    rows = [[engine, *_means(scores, engine, "numpy"), _first_call(scores, engine)] for engine in engines]
    header = ["engine", *map(size_label, scores.sizes), "all", "cases", "first call"]
    return Table("Speed over NumPy, geometric means", header, rows)


def _peer_table(scores: Scores, engine: str) -> Table:
    """The closest peer comes first, after the best for each case."""
    peers = sorted(scores.peers, key=lambda peer: scores.mean_speed(engine, peer) or float("inf"))
    rows = [[peer, *_means(scores, engine, peer)] for peer in [BEST_PEER, *peers]]
    header = ["against", *map(size_label, scores.sizes), "all", "cases"]
    return Table(f"Speed of {engine} over its peers, geometric means", header, rows)


def _notes(scores: Scores) -> list[str]:
    notes = []
    for engine in scores.ours:
        speeds = {case: speed for case in scores.cases if (speed := scores.speed(engine, "numpy", case))}
        if slower := [f"{_case_label(case)} ({speed:.2f})" for case, speed in speeds.items() if speed < 1]:
            notes.append(f"{engine} is slower than NumPy on: {', '.join(slower)}.")
        elif speeds:
            notes.append(f"{engine} is slower than NumPy on none of {len(speeds)} cases.")
    for engine in scores.engines:
        own = {case: m for (name, case), m in scores.measurements.items() if name == engine}
        if beyond := dict.fromkeys(m.workload for m in own.values() if not m.expressible):
            notes.append(f"{engine} cannot express: {', '.join(beyond)}.")
        notes += [f"{engine} FAILED on {_case_label(case)}: {m.failure}" for case, m in own.items() if m.failure]
    if "torch.compile" in scores.engines and "numpy" in scores.engines:
        notes.append("torch.compile keeps kernels on disk, so its first calls are shorter from the second run on.")
    return notes
