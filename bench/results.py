"""Measured times, and the JSON file that keeps them."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Measurement:
    """One engine on one case. It carries its own provenance, so that files can be merged."""

    suite: str
    workload: str
    size: int
    engine: str
    version: str
    machine: str
    run: str  # when the command started
    first_call_seconds: float | None = None
    batch_seconds: dict[str, list[float]] = field(default_factory=dict)  # per call, for each variant
    expressible: bool = True
    failure: str = ""

    @property
    def seconds(self) -> float | None:
        """The score: the best batch of the best variant."""
        return None if self.failure else min(map(min, self.batch_seconds.values()), default=None)


def save(path: Path, measurements: Iterable[Measurement]) -> None:
    path.write_text("[\n" + ",\n".join(json.dumps(asdict(m)) for m in measurements) + "\n]\n")


def load(path: Path) -> list[Measurement]:
    try:
        return [Measurement(**fields) for fields in json.loads(path.read_text())]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} was not written by --json: {error}") from error


def size_label(size: int) -> str:
    """1e5 for 100000, and all the digits where that form would be inexact."""
    short = f"{size:.0e}".replace("e+0", "e").replace("e+", "e")
    return short if float(short) == size and size >= 1000 else str(size)


def time_label(seconds: float) -> str:
    scale, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"
