"""A stencil and a reduction over a grid that is larger than the memory of the Dask workers that compute it.

The grid is a wave, whose chunks are tensors that the workers make as they need them. A few steps of diffusion damp it
by a factor that is known in closed form, which the program compares with what it measures.
"""

import argparse
import math
from typing import Any

import dask.array as da
import numpy as np
from dask.utils import format_bytes, parse_bytes
from distributed import Client, LocalCluster

import mshadowpy as ms

PERIOD = 16  # of the wave, in cells
RATE = 0.2  # of diffusion
STEPS = 2


def wave(block_info: dict[Any, Any]) -> ms.Tensor:
    """Return one chunk of the grid."""
    rows, columns = (ms.sin(2 * math.pi / PERIOD * ms.arange(*ends)) for ends in block_info[None]["array-location"])
    return rows[:, None] * columns


@ms.fuse
def diffuse(u: Any) -> Any:
    """Plain NumPy code, which would take ndarray chunks as well. Each step drops the outermost cells."""
    for _ in range(STEPS):
        centre = u[1:-1, 1:-1]
        u = centre + RATE * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * centre)
    return u


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunks", type=int, default=256, help="along the grid's length (default: %(default)s)")
    parser.add_argument("--side", type=int, default=1024, help="of a chunk (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=2, help="processes (default: %(default)s)")
    parser.add_argument("--memory", type=parse_bytes, default="500MB", help="of each worker (default: %(default)s)")
    options = parser.parse_args()
    if options.side < PERIOD or options.side % PERIOD:
        parser.error(f"--side must be a multiple of the wave's period, {PERIOD}")

    chunks = ((options.side,) * options.chunks, (options.side,))
    like = ms.empty((0, 0))
    grid = da.map_blocks(wave, chunks=chunks, dtype=np.float64, meta=like)
    smooth = da.map_overlap(diffuse, grid, depth=STEPS, boundary="periodic", trim=False, chunks=chunks, meta=like)
    mean_square = (smooth**2).mean()

    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        memory_limit=options.memory,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # for its status routes: any free port, not 8787
    )
    with cluster, Client(cluster) as client:
        measured = float(mean_square.compute())
        threads = sorted(client.run(ms.get_num_threads).values())

    damping = 1 - 4 * RATE * (1 - math.cos(2 * math.pi / PERIOD))
    print(f"grid: {format_bytes(grid.nbytes)}; all workers: {format_bytes(options.workers * options.memory)}")
    print(f"threads in each worker: {threads}")
    print(f"mean square: {measured:.12f}")
    print(f"closed form: {damping ** (2 * STEPS) / 4:.12f}")


if __name__ == "__main__":
    main()
