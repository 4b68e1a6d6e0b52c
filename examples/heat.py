"""Solves the heat equation on a plate with cold edges, checks the answer against the exact one, and draws it.

    python examples/heat.py [--size N] [--steps N] [--picture FILE]

The plate starts as a sum of sine waves. The five-point scheme scales each by a known factor in every step.
"""

import argparse
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from png import write_png

import mshadowpy as ms

RATE = 0.2  # diffusivity * time step / spacing**2; the scheme is stable up to 0.25
WAVES = [(1, 1, 1.0), (3, 2, 0.5), (5, 7, 0.5), (12, 9, 0.6)]  # half periods down and across, and amplitude
COLOURS = [(0.0, 0.0, 0.1), (0.3, 0.05, 0.5), (0.8, 0.2, 0.3), (1.0, 0.6, 0.1), (1.0, 1.0, 0.8)]  # cold to hot


def exact(size: int, steps: int) -> ms.Tensor:
    """Return the plate after some steps."""
    angle = ms.linspace(0, math.pi, size)
    plate = ms.zeros((size, size))
    for down, across, amplitude in WAVES:
        factor = 1 - 4 * RATE * sum(math.sin(n * math.pi / (2 * size - 2)) ** 2 for n in (down, across))
        plate += amplitude * factor**steps * ms.sin(down * angle)[:, None] * ms.sin(across * angle)
    return plate


def diffuse(u: Any, steps: int) -> tuple[Any, float]:
    """Step an ndarray or a tensor, and return the result with the seconds taken. On a tensor a step is one pass."""
    began = time.perf_counter()
    u, spare = u.copy(), u.copy()
    for _ in range(steps):
        centre = u[1:-1, 1:-1]
        spare[1:-1, 1:-1] = centre + RATE * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)
        u, spare = spare, u
    return u, time.perf_counter() - began


def coloured(plate: ms.Tensor) -> ms.Tensor:
    """Map temperatures to RGB, between the two nearest rows of a palette."""
    palette = ms.asarray(COLOURS)
    level = (plate - plate.min()) / (plate.max() - plate.min()) * (len(COLOURS) - 1)
    row = ms.minimum(level.astype(ms.int32), len(COLOURS) - 2)
    return palette[row] + (palette[row + 1] - palette[row]) * (level - row)[..., None]


def main() -> None:
    """Solve on both libraries, and draw the plate before and after."""
    parser = argparse.ArgumentParser(description="Solve the heat equation, on NumPy and on mshadowpy.")
    parser.add_argument("--size", type=int, default=400, help="points on a side (default: %(default)s)")
    parser.add_argument("--steps", type=int, default=2000, help="time steps (default: %(default)s)")
    parser.add_argument("--picture", type=Path, default=Path("heat.png"), help="where to draw (default: %(default)s)")
    options = parser.parse_args()
    if options.size < 3 or options.steps < 0:
        parser.error(f"the size must be 3 or more, and the steps 0 or more, not {options.size} and {options.steps}")
    if not options.picture.parent.is_dir():
        parser.error(f"there is no folder {options.picture.parent}")

    before = exact(options.size, 0).eval()
    expected, numpy_seconds = diffuse(np.array(before), options.steps)
    after, seconds = diffuse(before, options.steps)
    print(f"{options.steps} steps in {seconds:.2f} s; NumPy took {numpy_seconds:.2f} s")
    print(f"the same bits as NumPy: {np.array_equal(after, expected)}")
    print(f"largest error: {float(abs(after - exact(options.size, options.steps)).max()):.1e}")
    write_png(options.picture, coloured(ms.concat((before, after), axis=1)))
    print(f"drew {options.picture}")


if __name__ == "__main__":
    main()
