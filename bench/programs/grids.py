"""Partial differential equations and other rules on grids."""

from typing import Any

import numpy as np

from bench.programs.program import Program, program
from bench.workload import Array


@program(lambda rng, n: (rng.random((n, n)), 0.2, 60), 400, 20)
def heat(u: Array, alpha: float, steps: int) -> Array:
    """Explicit diffusion, in place, with insulated sides."""
    for _ in range(steps):
        u[1:-1, 1:-1] += alpha * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
        u[:, 0] = u[:, 1]
        u[:, -1] = u[:, -2]
    return u


@program(lambda rng, n: (rng.normal(size=(n, n)), 1 / n, 1e-6, 200), 200, 16)
def poisson(source: Array, h: float, tolerance: float, max_iterations: int) -> tuple[Array, list[np.floating[Any]]]:
    """Jacobi iteration until the relative change is small."""
    p = np.zeros_like(source)
    history = []
    for _ in range(max_iterations):
        old = p.copy()
        p[1:-1, 1:-1] = 0.25 * (
            old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1] - h**2 * source[1:-1, 1:-1]
        )
        change = np.linalg.norm(p - old) / np.linalg.norm(p)
        history.append(change)
        if change < tolerance:
            break
    return p, history


@program(lambda rng, n: (np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n)), 2 / (n - 1), 1e-4, 12), 129, 13)
def cavity_flow(u: Array, v: Array, p: Array, h: float, dt: float, steps: int) -> None:
    """Incompressible Navier-Stokes in a box with a moving lid."""
    rho, nu = 1.0, 0.1
    b = np.zeros(u.shape)
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        dudx = (u[1:-1, 2:] - u[1:-1, :-2]) / (2 * h)
        dudy = (u[2:, 1:-1] - u[:-2, 1:-1]) / (2 * h)
        dvdx = (v[1:-1, 2:] - v[1:-1, :-2]) / (2 * h)
        dvdy = (v[2:, 1:-1] - v[:-2, 1:-1]) / (2 * h)
        b[1:-1, 1:-1] = rho * ((dudx + dvdy) / dt - dudx**2 - 2 * dudy * dvdx - dvdy**2)

        for _ in range(50):
            pn = p.copy()
            p[1:-1, 1:-1] = (pn[1:-1, 2:] + pn[1:-1, :-2] + pn[2:, 1:-1] + pn[:-2, 1:-1]) / 4 - h**2 / 4 * b[1:-1, 1:-1]
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[:, 0] = p[:, 1]
            p[-1, :] = 0

        u[1:-1, 1:-1] = (
            un[1:-1, 1:-1]
            - un[1:-1, 1:-1] * dt / h * (un[1:-1, 1:-1] - un[1:-1, :-2])
            - vn[1:-1, 1:-1] * dt / h * (un[1:-1, 1:-1] - un[:-2, 1:-1])
            - dt / (2 * rho * h) * (p[1:-1, 2:] - p[1:-1, :-2])
            + nu * dt / h**2 * (un[1:-1, 2:] + un[1:-1, :-2] + un[2:, 1:-1] + un[:-2, 1:-1] - 4 * un[1:-1, 1:-1])
        )
        v[1:-1, 1:-1] = (
            vn[1:-1, 1:-1]
            - un[1:-1, 1:-1] * dt / h * (vn[1:-1, 1:-1] - vn[1:-1, :-2])
            - vn[1:-1, 1:-1] * dt / h * (vn[1:-1, 1:-1] - vn[:-2, 1:-1])
            - dt / (2 * rho * h) * (p[2:, 1:-1] - p[:-2, 1:-1])
            + nu * dt / h**2 * (vn[1:-1, 2:] + vn[1:-1, :-2] + vn[2:, 1:-1] + vn[:-2, 1:-1] - 4 * vn[1:-1, 1:-1])
        )
        u[0, :] = u[:, 0] = u[:, -1] = 0
        u[-1, :] = 1
        v[0, :] = v[-1, :] = v[:, 0] = v[:, -1] = 0


@program(lambda rng, n: (1 - 0.2 * rng.random((n, n)), 0.2 * rng.random((n, n)), 80), 256, 16)
def gray_scott(u: Array, v: Array, steps: int) -> tuple[Array, Array]:
    """Reaction and diffusion on a torus."""

    def laplacian(z: Array) -> Array:
        return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z

    feed, kill = 0.035, 0.065
    for _ in range(steps):
        reaction = u * v**2
        u = u + 0.16 * laplacian(u) - reaction + feed * (1 - u)
        v = v + 0.08 * laplacian(v) + reaction - (feed + kill) * v
    return u, v


@program(
    lambda rng, n: (rng.normal(size=(n, n, n)).astype("f4"), rng.uniform(0.1, 0.3, (n, n, n)).astype("f4"), 30), 80, 10
)
def acoustic_wave(pressure: Array, speed: Array, steps: int) -> tuple[Array, Array]:
    """Leapfrog in three dimensions, in single precision, recording a line of receivers."""
    previous, current = pressure.copy(), pressure.copy()
    traces = np.empty((steps, pressure.shape[2]), np.float32)
    inner = np.s_[1:-1, 1:-1, 1:-1]
    for step in range(steps):
        laplacian = (
            current[2:, 1:-1, 1:-1] + current[:-2, 1:-1, 1:-1]
            + current[1:-1, 2:, 1:-1] + current[1:-1, :-2, 1:-1]
            + current[1:-1, 1:-1, 2:] + current[1:-1, 1:-1, :-2]
            - 6 * current[inner]
        )  # fmt: skip
        previous[inner] = 2 * current[inner] - previous[inner] + speed[inner] ** 2 * laplacian
        previous, current = current, previous
        traces[step] = current[2, 2]
    return current, traces


class YeeGrid:
    """Maxwell's equations in two dimensions. The fields live on the object."""

    def __init__(self, n: int) -> None:
        self.ez = np.zeros((n, n))
        self.hx = np.zeros((n, n - 1))
        self.hy = np.zeros((n - 1, n))
        self.time = 0

    def advance(self, permittivity: Array, steps: int) -> float:
        middle = len(self.ez) // 2
        for _ in range(steps):
            self.hx -= 0.5 * np.diff(self.ez, axis=1)
            self.hy += 0.5 * np.diff(self.ez, axis=0)
            curl = np.diff(self.hy, axis=0)[:, 1:-1] - np.diff(self.hx, axis=1)[1:-1]
            self.ez[1:-1, 1:-1] += 0.5 / permittivity[1:-1, 1:-1] * curl
            self.ez[middle, middle] += np.sin(0.3 * self.time)
            self.time += 1
        return float(np.sum(permittivity * self.ez**2))


fdtd = Program("fdtd", YeeGrid.advance, lambda rng, n: (YeeGrid(n), 1 + rng.random((n, n)), 100), 300, 16)


@program(lambda rng, n: (1 + 0.01 * rng.normal(size=(n, 4 * n, 9)), rng.random((n, 4 * n)) < 0.02, 15), 100, 8)
def lattice_boltzmann(f: Array, solid: Array, steps: int) -> Array:
    """Nine velocities in two dimensions, bouncing off obstacles. Returns the vorticity."""
    cxs = np.array([0, 0, 1, 1, 1, 0, -1, -1, -1])
    cys = np.array([0, 1, 1, 0, -1, -1, -1, 0, 1])
    weights = np.array([16, 4, 1, 4, 1, 4, 1, 4, 1]) / 36
    tau = 0.6
    for _ in range(steps):
        for i, (cx, cy) in enumerate(zip(cxs, cys, strict=True)):
            f[:, :, i] = np.roll(f[:, :, i], (cy, cx), axis=(0, 1))
        bounced = f[solid, :][:, [0, 5, 6, 7, 8, 1, 2, 3, 4]]

        rho = np.sum(f, 2)
        ux = np.sum(f * cxs, 2) / rho
        uy = np.sum(f * cys, 2) / rho
        equilibrium = np.zeros_like(f)
        for i, (cx, cy, w) in enumerate(zip(cxs, cys, weights, strict=True)):
            cu = cx * ux + cy * uy
            equilibrium[:, :, i] = rho * w * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (ux**2 + uy**2))
        f -= (f - equilibrium) / tau
        f[solid, :] = bounced
    return np.gradient(uy, axis=1) - np.gradient(ux, axis=0)


@program(lambda rng, n: (1 + 0.1 * rng.random(n), np.zeros(n), 1 / n, 300), 20_000, 50)
def shallow_water(depth: Array, discharge: Array, dx: float, steps: int) -> tuple[Array, Array, float]:
    """Finite volumes with Rusanov's flux, and a time step that follows the fastest wave."""
    g, t = 9.81, 0.0
    for _ in range(steps):
        h, q = np.pad(depth, 1, mode="edge"), np.pad(discharge, 1, mode="edge")
        wave = np.abs(q / h) + np.sqrt(g * h)
        dt = 0.4 * dx / wave.max()
        a = np.maximum(wave[:-1], wave[1:])
        momentum = q**2 / h + 0.5 * g * h**2
        mass_flux = 0.5 * (q[:-1] + q[1:]) - 0.5 * a * (h[1:] - h[:-1])
        momentum_flux = 0.5 * (momentum[:-1] + momentum[1:]) - 0.5 * a * (q[1:] - q[:-1])
        depth = depth - dt / dx * np.diff(mass_flux)
        discharge = discharge - dt / dx * np.diff(momentum_flux)
        t += dt
    return depth, discharge, t


@program(lambda rng, n: (rng.normal(size=(n, n)) + 1j * rng.normal(size=(n, n)), rng.random((n, n)), 1e-3, 25), 256, 16)
def split_step(psi: Array, potential: Array, dt: float, steps: int) -> Array:
    """The nonlinear Schrödinger equation, by Fourier transforms."""
    k = 2 * np.pi * np.fft.fftfreq(len(psi), 0.1)
    kinetic = np.exp(-0.5j * dt * np.add.outer(k**2, k**2))
    for _ in range(steps):
        psi = psi * np.exp(-1j * dt * (potential + np.abs(psi) ** 2))
        psi = np.fft.ifft2(kinetic * np.fft.fft2(psi))
    return psi


@program(lambda rng, n: ((rng.random((n, n)) < 0.3).astype(np.uint8), 100), 600, 20)
def life(board: Array, generations: int) -> list[int]:
    """Conway's game, with a dead border. Returns the population of each generation."""
    population = []
    for _ in range(generations):
        neighbours = (
            board[:-2, :-2] + board[:-2, 1:-1] + board[:-2, 2:]
            + board[1:-1, :-2] + board[1:-1, 2:]
            + board[2:, :-2] + board[2:, 1:-1] + board[2:, 2:]
        )  # fmt: skip
        born = (neighbours == 3) & (board[1:-1, 1:-1] == 0)
        survives = ((neighbours == 2) | (neighbours == 3)) & (board[1:-1, 1:-1] == 1)
        board[...] = 0
        board[1:-1, 1:-1][born | survives] = 1
        population.append(int(board.sum()))
    return population


@program(lambda rng, n: (np.linspace(-2, 0.6, n), np.linspace(-1.2, 1.2, n), 60), 400, 20)
def mandelbrot(x: Array, y: Array, iterations: int) -> Array:
    """Escape times, iterating only the points that have not yet escaped."""
    c = x + 1j * y[:, None]
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, int)
    for i in range(iterations):
        inside = np.abs(z) < 2
        counts[inside] = i
        z[inside] = z[inside] ** 2 + c[inside]
    return counts
