"""Time saving and loading beside NumPy, and measure the memory that each takes beyond its data.

Every measurement is one call in a fresh process, so loads get no recycled memory. NumPy's saves are made as durable
as ours: a temporary file, fsync, a rename, and fsync of the folder. Loads read from the page cache.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import numpy as np

import mshadowpy as ms
from bench import machine
from bench.report import Table

WIDTH = 1001  # odd, so that a container's rows are padded
SMALL_COUNT = 10_000


@dataclass(frozen=True)
class Job:
    data: str  # "large", "padded", "pending" or "small"
    format: str  # ours, or NumPy's function

    @property
    def name(self) -> str:
        return f"{self.data}-{self.format}"

    @property
    def peer(self) -> Job:
        data = "small" if self.data == "small" else "large"
        return Job(data, "np.savez" if data == "small" or self.format == "npz" else "np.save")


JOBS = [
    *(Job("large", format) for format in ("npy", "npz", "safetensors", "mxnet", "nd4j")),
    Job("padded", "npy"),
    Job("padded", "mshadow"),
    Job("pending", "npy"),
    *(Job("small", format) for format in ("npz", "safetensors", "mxnet", "nd4j")),
]


def make_data(job: Job, size_bytes: int, count: int) -> tuple[Any, int]:
    """What the job saves, and the bytes that it occupies."""
    if job.data == "small":
        # 1,000 different shapes, of 1 kB on average
        arrays = {f"layer{i}.weight": np.full((1 + i % 40, 1 + i // 40 % 25), 1.5, "f4") for i in range(count)}
        occupied = sum(array.nbytes for array in arrays.values())
        if job == job.peer:
            return arrays, occupied
        tensors = {name: ms.asarray(array) for name, array in arrays.items()}
        return list(tensors.values()) if job.format == "nd4j" else tensors, occupied
    shape = (max(size_bytes // (4 * WIDTH), 1), WIDTH)
    if job == job.peer:
        array = np.full(shape, 1.5, "f4")
        return array, array.nbytes
    container = ms.TensorContainer(shape, 1.5, pad=job.data == "padded").eval()
    return container * 2 + 1 if job.data == "pending" else container, container.capacity


def save(job: Job, path: str, data: Any) -> None:
    if job.format == "np.save":
        save_durably(path, lambda file: np.save(file, data))
    elif job.format == "np.savez":
        save_durably(path, lambda file: np.savez(file, **(data if isinstance(data, dict) else {"arr_0": data})))
    elif job.format == "mshadow":
        save_durably(path, data.save_binary)
    else:
        ms.save(path, data, format=job.format)


def save_durably(path: str, write: Callable[[Any], object]) -> None:
    with open(f"{path}.tmp", "wb") as file:
        write(file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def load(job: Job, path: str) -> Any:
    if job.format == "np.save":
        return np.load(path)
    if job.format == "np.savez":
        with np.load(path) as archive:
            return dict(archive)
    if job.format == "mshadow":
        container = ms.TensorContainer()
        with open(path, "rb") as file:
            container.load_binary(file, ndim=2)
        return container
    return ms.load(path)


def resident_bytes(field: str) -> int:
    return 1024 * int(machine.proc_field("/proc/self/status", field).removesuffix("kB") or 0)


def measure(job: Job, action: str, path: str, size_bytes: int) -> tuple[float, int]:
    """The seconds of one save or load, and the process's peak memory beyond its data."""
    save(job, f"{path}.warm", make_data(job, 1, 2)[0])  # for the imports
    load(job, f"{path}.warm")
    before = resident_bytes("VmRSS")
    if action == "save":
        data, occupied = make_data(job, size_bytes, SMALL_COUNT)
        start = perf_counter()
        save(job, path, data)
        return perf_counter() - start, resident_bytes("VmHWM") - before - occupied

    start = perf_counter()
    loaded = load(job, path)
    seconds, peak = perf_counter() - start, resident_bytes("VmHWM")
    items = loaded.values() if isinstance(loaded, dict) else loaded if isinstance(loaded, list) else [loaded]
    arrays = [np.asarray(item) for item in items]
    expected = 4 if job.data == "pending" else 1.5
    assert len(arrays) == (SMALL_COUNT if job.data == "small" else 1)
    assert all(array.min() == array.max() == expected for array in arrays)
    return seconds, peak - before - (loaded.capacity if job.format == "mshadow" else sum(a.nbytes for a in arrays))


def main() -> None:
    names = [job.name for job in JOBS]
    parser = argparse.ArgumentParser(prog="python -m bench.files", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"how the names start, among {', '.join(names)}")
    parser.add_argument("--bytes", type=float, default=1e9, help="of the large tensor; default 1e9")
    parser.add_argument("--repeats", type=int, default=3, help="of which the best time counts; default 3")
    parser.add_argument("--folder", help="on the disk to measure; by default the temporary folder")
    parser.add_argument("--markdown", action="store_true")
    options = parser.parse_args()
    jobs = [job for job in JOBS if job.name.startswith(tuple(options.jobs or [""]))]
    if not jobs or options.repeats < 1:
        parser.error("nothing to measure")

    with_peers = dict.fromkeys(each for job in jobs for each in (job.peer, job))
    samples: dict[tuple[Job, str], list[tuple[float, int]]] = {}
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = os.path.join(folder, "data")
        for repeat in range(options.repeats):
            for job in with_peers:
                print(f"{repeat + 1} of {options.repeats}: {job.name}", file=sys.stderr)
                # The first load after a save also waits for the system to find it free pages.
                for action in ("save", "load", "load"):
                    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                        sample = pool.submit(measure, job, action, path, int(options.bytes)).result()
                    samples.setdefault((job, action), []).append(sample)
                os.unlink(path)

    rows = []
    for job in jobs:
        rows.append([job.name, job.peer.format])
        for action in ("save", "load"):
            seconds, extra = min(samples[job, action])[0], max(extra for _, extra in samples[job, action])
            speed = min(samples[job.peer, action])[0] / seconds
            rows[-1] += [f"{seconds:.3f}", f"{speed:.2f}", f"{max(extra, 0) / 1e6:.0f}"]
    header = ["Job", "Beside", "Save, s", "Speed", "Extra MB", "Load, s", "Speed", "Extra MB"]
    print(Table(f"Speed over NumPy. {machine.describe()}", header, rows).render(options.markdown))


if __name__ == "__main__":
    main()
