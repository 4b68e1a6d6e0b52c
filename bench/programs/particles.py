"""Particles and spins."""

import numpy as np

from bench.programs.program import program
from bench.workload import Array


@program(lambda rng, n: (rng.normal(size=(n, 3)), rng.normal(size=(n, 3)), rng.random(n) / n, 0.01, 8), 400, 12)
def n_body(position: Array, velocity: Array, mass: Array, dt: float, steps: int) -> Array:
    """Softened gravity between all pairs, by leapfrog. Returns the kinetic energy."""

    def acceleration() -> Array:
        offset = position[np.newaxis, :, :] - position[:, np.newaxis, :]
        inverse_cube = (np.sum(offset**2, axis=2) + 0.01) ** -1.5
        return np.sum(offset * (mass * inverse_cube)[:, :, np.newaxis], axis=1)

    a = acceleration()
    for _ in range(steps):
        velocity += 0.5 * dt * a
        position += dt * velocity
        a = acceleration()
        velocity += 0.5 * dt * a
    return 0.5 * np.sum(mass[:, None] * velocity**2)


def _crystal(rng: np.random.Generator, side: int) -> Array:
    sites = np.indices((side, side, side)).reshape(3, -1).T
    return np.ascontiguousarray(1.1 * sites + 0.03 * rng.normal(size=sites.shape))


@program(lambda rng, n: (_crystal(rng, n), rng.normal(size=(n**3, 3)), 1.1 * n, 10), 7, 3)
def lennard_jones(position: Array, velocity: Array, box: float, steps: int) -> Array:
    """Molecular dynamics in a periodic box, with a cutoff. Returns the potential energy at each step."""
    dt, energies = 0.002, np.empty(steps)
    for step in range(steps):
        r = position[:, None] - position
        r -= box * np.round(r / box)
        r2 = np.einsum("ijk,ijk->ij", r, r)
        np.fill_diagonal(r2, np.inf)
        s6 = np.where(r2 < 2.5**2, 1 / r2**3, 0.0)
        energies[step] = 2 * np.sum(s6**2 - s6)
        velocity += dt * np.einsum("ij,ijk->ik", 24 * (2 * s6**2 - s6) / r2, r)
        position += dt * velocity
        position %= box
    return energies


@program(
    lambda rng, n: (50 * rng.random(n), rng.choice([-3.0, 3.0], n) + rng.normal(size=n), 50.0, 256, 20), 100_000, 500
)
def particle_in_cell(x: Array, v: Array, length: float, cells: int, steps: int) -> Array:
    """Two streams of plasma: deposit charge, solve for the field, push."""
    dx, dt = length / cells, 0.1
    k = 2 * np.pi * np.fft.rfftfreq(cells, dx)
    k[0] = np.inf
    for _ in range(steps):
        left = np.floor(x / dx).astype(int)
        weight = x / dx - left
        right = (left + 1) % cells
        density = np.zeros(cells)
        np.add.at(density, left, 1 - weight)
        np.add.at(density, right, weight)
        field = np.fft.irfft(1j / k * np.fft.rfft(density * cells / len(x) - 1))
        v -= dt * ((1 - weight) * field[left] + weight * field[right])
        x += dt * v
        np.mod(x, length, out=x)
    return field


@program(lambda rng, n: (rng.choice([-1, 1], (n, n)), 0.44, 25, rng.integers(2**32)), 256, 12)
def ising(spins: Array, beta: float, sweeps: int, seed: int) -> Array:
    """Metropolis updates on the two colours of a chequerboard. Returns the magnetisation after each sweep."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(spins.shape)
    black = (rows + columns) % 2 == 0
    magnetisation = []
    for _ in range(sweeps):
        for colour in (black, ~black):
            field = np.roll(spins, 1, 0) + np.roll(spins, -1, 0) + np.roll(spins, 1, 1) + np.roll(spins, -1, 1)
            flip = colour & (rng.random(spins.shape) < np.exp(-2 * beta * spins * field))
            spins[flip] *= -1
        magnetisation.append(spins.mean())
    return np.array(magnetisation)


@program(lambda rng, n: (10 * rng.random((n, 3)), 10.0, 100), 1500, 40)
def pair_correlation(position: Array, box: float, bins: int) -> dict[str, Array]:
    """The radial distribution function of a periodic fluid."""
    n = len(position)
    squared = np.zeros((n, n))
    for axis in range(3):
        d = np.abs(np.subtract.outer(position[:, axis], position[:, axis]))
        squared += np.minimum(d, box - d) ** 2
    distances = np.sqrt(squared[np.triu_indices(n, 1)])
    counts, edges = np.histogram(distances, bins, range=(0, box / 2))
    shells = 4 / 3 * np.pi * np.diff(edges**3)
    return {"r": 0.5 * (edges[1:] + edges[:-1]), "g": counts / (shells * n * (n - 1) / 2 / box**3)}


@program(lambda rng, n: (rng.normal(size=(3, n)), 0.005, 150), 10_000, 20)
def lorenz_ensemble(state: Array, dt: float, steps: int) -> tuple[Array, Array]:
    """Fourth-order Runge-Kutta on many starting points at once."""

    def slope(s: Array) -> Array:
        x, y, z = s
        return np.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    for _ in range(steps):
        k1 = slope(state)
        k2 = slope(state + 0.5 * dt * k1)
        k3 = slope(state + 0.5 * dt * k2)
        k4 = slope(state + dt * k3)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return state.mean(axis=1), np.cov(state)
