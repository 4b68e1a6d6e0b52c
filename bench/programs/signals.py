"""Images and time series."""

import numpy as np
import scipy.ndimage

from bench.programs.program import program
from bench.workload import Array


@program(lambda rng, n: (rng.integers(256, size=(n, 4 * n // 3, 3), dtype=np.uint8),), 900, 24)
def edges(photo: Array) -> tuple[Array, Array]:
    """Grey, equalise, blur with SciPy, and take Sobel's gradient. Returns the edges and a histogram of their angles."""
    grey = (0.299 * photo[..., 0] + 0.587 * photo[..., 1] + 0.114 * photo[..., 2]).astype(np.uint8)
    cumulative = np.bincount(grey.ravel(), minlength=256).cumsum()
    image = scipy.ndimage.gaussian_filter((cumulative / cumulative[-1])[grey], 1.0)
    p = np.pad(image, 1, mode="reflect")
    gx = p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:] - p[:-2, :-2] - 2 * p[1:-1, :-2] - p[2:, :-2]
    gy = p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:] - p[:-2, :-2] - 2 * p[:-2, 1:-1] - p[:-2, 2:]
    strength = np.hypot(gx, gy)
    strong = strength > strength.mean() + strength.std()
    angles, _ = np.histogram(np.arctan2(gy[strong], gx[strong]), 18, (-np.pi, np.pi))
    return np.where(strong, 255, 0).astype(np.uint8), angles


@program(lambda rng, n: (np.sort(100 * rng.random(n)), rng.normal(size=n), np.linspace(0.1, 10, n)), 900, 20)
def lomb_scargle(t: Array, y: Array, omega: Array) -> Array:
    """The periodogram of unevenly spaced samples."""
    y = y - y.mean()
    phase = np.outer(omega, t)
    shift = 0.5 * np.arctan2(np.sin(2 * phase).sum(axis=1), np.cos(2 * phase).sum(axis=1))
    c, s = np.cos(phase - shift[:, None]), np.sin(phase - shift[:, None])
    return 0.5 * ((c @ y) ** 2 / (c**2).sum(axis=1) + (s @ y) ** 2 / (s**2).sum(axis=1))


@program(lambda rng, n: (rng.normal(size=(4, 4)) / 4, rng.normal(size=(2, 4)), rng.normal(size=(n, 2))), 2500, 10)
def kalman_filter(transition: Array, observation: Array, measurements: Array) -> Array:
    """Tiny matrices in a long loop."""
    x, p = np.zeros(4), np.eye(4)
    q, r = 0.01 * np.eye(4), 0.5 * np.eye(2)
    track = np.empty((len(measurements), 4))
    for step, z in enumerate(measurements):
        x = transition @ x
        p = transition @ p @ transition.T + q
        gain = p @ observation.T @ np.linalg.inv(observation @ p @ observation.T + r)
        x = x + gain @ (z - observation @ x)
        p = (np.eye(4) - gain @ observation) @ p
        track[step] = x
    return track
