"""Statistics and machine learning."""

import numpy as np
import scipy.linalg
import scipy.special

from bench.programs.program import Program, program
from bench.workload import Array


def _clusters(rng: np.random.Generator, n: int, features: int, k: int) -> Array:
    return 3 * rng.normal(size=(k, features))[np.arange(n) % k] + rng.normal(size=(n, features))


@program(lambda rng, n: (_clusters(rng, n, 16, 10), 10, 10), 10_000, 60)
def k_means(points: Array, k: int, iterations: int) -> tuple[Array, Array, float]:
    """Lloyd's algorithm."""
    centres = points[:k].copy()
    for _ in range(iterations):
        distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        labels = distances.argmin(axis=1)
        for j in range(k):
            centres[j] = points[labels == j].mean(axis=0)
    return centres, labels, distances.min(axis=1).sum()


@program(lambda rng, n: (_clusters(rng, n, 4, 5), 5, 8), 10_000, 200)
def gaussian_mixture(x: Array, k: int, iterations: int) -> tuple[Array, Array, float]:
    """Expectation and maximisation, with full covariances."""
    n, d = x.shape
    means, covariances, weights = x[:k], np.tile(np.eye(d), (k, 1, 1)), np.full(k, 1 / k)
    for _ in range(iterations):
        centred = x[None] - means[:, None]
        mahalanobis = np.sum(centred @ np.linalg.inv(covariances) * centred, axis=2).T
        log_p = np.log(weights) - 0.5 * (mahalanobis + np.linalg.slogdet(covariances)[1] + d * np.log(2 * np.pi))
        log_total = scipy.special.logsumexp(log_p, axis=1, keepdims=True)
        responsibility = np.exp(log_p - log_total)
        counts = responsibility.sum(axis=0)
        weights = counts / n
        means = responsibility.T @ x / counts[:, None]
        centred = x[None] - means[:, None]
        covariances = np.einsum("nk,kni,knj->kij", responsibility, centred, centred) / counts[:, None, None]
    return means, covariances, log_total.mean()


@program(lambda rng, n: (rng.normal(size=(n, 20)), rng.integers(2, size=n).astype(float), 60), 30_000, 50)
def logistic_regression(x: Array, y: Array, steps: int) -> tuple[Array, list[float]]:
    """Gradient descent on standardised features."""
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    w, bias, losses = np.zeros(x.shape[1]), 0.0, []
    for _ in range(steps):
        p = np.clip(1 / (1 + np.exp(-(x @ w + bias))), 1e-12, 1 - 1e-12)
        losses.append(-np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)))
        w -= 0.5 * (x.T @ (p - y) / len(y) + 1e-3 * w)
        bias -= 0.5 * np.mean(p - y)
    return w, losses


class Network:
    """One hidden layer, trained with Adam. Weights and moments live on the object."""

    def __init__(self, rng: np.random.Generator, inputs: int, hidden: int, classes: int) -> None:
        shapes = {"w1": (inputs, hidden), "b1": (hidden,), "w2": (hidden, classes), "b2": (classes,)}
        self.weights = {name: 0.1 * rng.normal(size=shape) for name, shape in shapes.items()}
        self.m = {name: np.zeros(shape) for name, shape in shapes.items()}
        self.v = {name: np.zeros(shape) for name, shape in shapes.items()}
        self.steps = 0

    def fit(self, x: Array, labels: Array, batch: int) -> list[float]:
        losses, w = [], self.weights
        for start in range(0, len(x), batch):
            xb, yb = x[start : start + batch], labels[start : start + batch]
            hidden = np.tanh(xb @ w["w1"] + w["b1"])
            logits = hidden @ w["w2"] + w["b2"]
            p = np.exp(logits - logits.max(axis=1, keepdims=True))
            p /= p.sum(axis=1, keepdims=True)
            losses.append(-np.log(p[np.arange(len(yb)), yb]).mean())

            p[np.arange(len(yb)), yb] -= 1
            p /= len(yb)
            back = (p @ w["w2"].T) * (1 - hidden**2)
            self.update({"w1": xb.T @ back, "b1": back.sum(axis=0), "w2": hidden.T @ p, "b2": p.sum(axis=0)})
        return losses

    def update(self, gradients: dict[str, Array]) -> None:
        self.steps += 1
        for name, g in gradients.items():
            self.m[name] = 0.9 * self.m[name] + 0.1 * g
            self.v[name] = 0.999 * self.v[name] + 0.001 * g**2
            m_hat, v_hat = self.m[name] / (1 - 0.9**self.steps), self.v[name] / (1 - 0.999**self.steps)
            self.weights[name] -= 1e-3 * m_hat / (np.sqrt(v_hat) + 1e-8)


network = Program(
    "network",
    Network.fit,
    lambda rng, n: (Network(rng, 64, 256, 10), _clusters(rng, n, 64, 10), np.arange(n) % 10, 256),
    10_240,
    300,
)


@program(
    lambda rng, n: (rng.normal(size=(n, 128)).astype("f4"), 0.1 * rng.normal(size=(6, 4, 128, 128)).astype("f4"), 4),
    512,
    8,
)
def attention(x: Array, layers: Array, heads: int) -> Array:
    """Causal self-attention with layer normalisation and a GELU, in single precision."""
    n, width = x.shape
    future = np.triu(np.ones((n, n), bool), 1)
    for wq, wk, wv, wo in layers:
        h = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        q, k, v = ((h @ w).reshape(n, heads, -1).transpose(1, 0, 2) for w in (wq, wk, wv))
        scores = np.where(future, -np.inf, q @ k.transpose(0, 2, 1) / (width / heads) ** 0.5)
        e = np.exp(scores - scores.max(-1, keepdims=True))
        h = (e / e.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(n, width) @ wo
        x = x + 0.5 * h * (1 + np.tanh(0.7978845608 * (h + 0.044715 * h**3)))
    return x


@program(lambda rng, n: (rng.normal(size=(n, 3)), rng.normal(size=n), rng.normal(size=(n // 2, 3))), 1000, 20)
def gaussian_process(x: Array, y: Array, queries: Array) -> tuple[Array, Array]:
    """Regression with a Matérn kernel and SciPy's Cholesky solver."""

    def kernel(a: Array, b: Array) -> Array:
        r = np.sqrt(3) * np.linalg.norm(a[:, None] - b[None], axis=-1)
        return (1 + r) * np.exp(-r)

    k = kernel(x, x)
    k[np.diag_indices_from(k)] += 0.1
    lower = scipy.linalg.cholesky(k, lower=True)
    cross = kernel(x, queries)
    v = scipy.linalg.solve_triangular(lower, cross, lower=True)
    return cross.T @ scipy.linalg.cho_solve((lower, True), y), np.sqrt(1 - np.sum(v**2, axis=0))


@program(lambda rng, n: (_clusters(rng, n, 100, 8), 5), 30_000, 120)
def principal_components(data: Array, k: int) -> tuple[Array, Array]:
    """Standardise, clip outliers, and keep the leading components. Returns their shares and each row's residual."""
    z = np.clip((data - data.mean(axis=0)) / data.std(axis=0, ddof=1), -3, 3)
    variances, vectors = np.linalg.eigh(z.T @ z / (len(z) - 1))
    leading = vectors[:, ::-1][:, :k]
    residual = z - z @ leading @ leading.T
    return variances[::-1][:k] / variances.sum(), np.sqrt(np.mean(residual**2, axis=1))
