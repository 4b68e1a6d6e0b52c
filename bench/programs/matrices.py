"""Solvers, factorisations and graphs."""

from typing import Any

import numpy as np
import scipy.sparse

from bench.programs.program import program
from bench.workload import Array


def positive_definite(rng: np.random.Generator, n: int) -> Array:
    a = rng.normal(size=(n, n))
    return a + a.T + 4 * np.sqrt(n) * np.eye(n)


def _screened_laplacian(side: int) -> Any:
    line = scipy.sparse.diags_array([-1.0, 2.01, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line, format="csr")


@program(lambda rng, n: (_screened_laplacian(n), rng.normal(size=n * n), 1e-12), 200, 8)
def conjugate_gradients(a: Any, b: Array, tolerance: float) -> Array:
    """With one of SciPy's sparse matrices."""
    x = np.zeros_like(b)
    r = b - a @ x
    p = r.copy()
    rr = r @ r
    for _ in range(len(b)):
        ap = a @ p
        alpha = rr / np.dot(p, ap)
        x += alpha * p
        r -= alpha * ap
        rr, previous = r @ r, rr
        if np.sqrt(rr) < tolerance:
            break
        p = r + rr / previous * p
    return x


@program(lambda rng, n: (positive_definite(rng, n),), 110, 8)
def cholesky(a: Array) -> Array:
    """The textbook's three loops, an element at a time."""
    n = len(a)
    lower = np.zeros_like(a)
    for i in range(n):
        for j in range(i + 1):
            total = a[i, j]
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            lower[i, j] = np.sqrt(total) if i == j else total / lower[j, j]
    return lower


@program(lambda rng, n: (positive_definite(rng, n),), 200, 8)
def doolittle(a: Array) -> None:
    """LU in place, with one short dot product for each element."""
    n = a.shape[0]
    for i in range(n):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[:j, j]) / a[j, j]
        for j in range(i, n):
            a[i, j] -= a[i, :i] @ a[:i, j]


@program(lambda rng, n: (rng.normal(size=(n, n)), rng.normal(size=n)), 450, 9)
def gaussian_elimination(a: Array, b: Array) -> Array:
    """Partial pivoting and rank-one updates, then back substitution."""
    n = len(b)
    for k in range(n - 1):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        a[[k, pivot]] = a[[pivot, k]]
        b[k], b[pivot] = b[pivot], b[k]
        factors = a[k + 1 :, k] / a[k, k]
        a[k + 1 :, k:] -= np.outer(factors, a[k, k:])
        b[k + 1 :] -= factors * b[k]
    x = np.zeros(n)
    for k in reversed(range(n)):
        x[k] = (b[k] - np.dot(a[k, k + 1 :], x[k + 1 :])) / a[k, k]
    return x


@program(lambda rng, n: (rng.normal(size=(2 * n, n)),), 160, 6)
def gram_schmidt(a: Array) -> tuple[Array, Array]:
    """QR, a column at a time."""
    q = a.copy()
    n = a.shape[1]
    r = np.zeros((n, n))
    for k in range(n):
        r[k, k] = np.linalg.norm(q[:, k])
        q[:, k] /= r[k, k]
        for j in range(k + 1, n):
            r[k, j] = q[:, k].dot(q[:, j])
            q[:, j] -= r[k, j] * q[:, k]
    return q, r


@program(lambda rng, n: (rng.random(n), 3 + rng.random(n), rng.random(n), rng.normal(size=n)), 50_000, 20)
def thomas(below: Array, diagonal: Array, above: Array, rhs: Array) -> Array:
    """A tridiagonal system."""
    d, x = diagonal.copy(), rhs.copy()
    for i in range(1, len(d)):
        w = below[i] / d[i - 1]
        d[i] -= w * above[i - 1]
        x[i] -= w * x[i - 1]
    x[-1] /= d[-1]
    for i in range(len(d) - 2, -1, -1):
        x[i] = (x[i] - above[i] * x[i + 1]) / d[i]
    return x


@program(lambda rng, n: (rng.integers(1, 1000, (n, n), np.int32),), 500, 10)
def floyd_warshall(distance: Array) -> Array:
    """Shortest paths between all pairs."""
    for k in range(len(distance)):
        np.minimum(distance, np.add.outer(distance[:, k], distance[k, :]), out=distance)
    return distance


@program(lambda rng, n: (rng.integers(n, size=10 * n), rng.integers(n, size=10 * n), n), 50_000, 30)
def pagerank(source: Array, target: Array, n: int) -> tuple[Array, Array]:
    """Power iteration over a list of edges. Returns the ranks and the ten best nodes."""
    degree = np.bincount(source, minlength=n)
    rank = np.full(n, 1 / n)
    for _ in range(25):
        share = rank / np.maximum(degree, 1)
        received = np.bincount(target, weights=share[source], minlength=n)
        rank = 0.15 / n + 0.85 * (received + rank[degree == 0].sum() / n)
    return rank, np.argsort(-rank)[:10]
