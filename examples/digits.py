"""Fits a small network to scikit-learn's handwritten digits, once on NumPy's arrays and once on padded containers.

    python examples/digits.py [--steps N] [--hidden N] [--weights FILE]

Both runs go through the same `train`. On tensors, each update of a weight is one pass over it, with no temporaries.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import mshadowpy as ms

type Array = Any  # an ndarray or a tensor

LEARNING_RATE = 0.5
WEIGHT_DECAY = 1e-4
CLASSES = 10
TEST_IMAGES = 360


def forward(weights: list[Array], images: Array) -> tuple[Array, Array]:
    """Return the hidden layer, and the score of each class."""
    w1, b1, w2, b2 = weights
    hidden = np.tanh(images @ w1 + b1)
    return hidden, hidden @ w2 + b2


def train(weights: list[Array], images: Array, one_hot: Array, steps: int) -> None:
    """Descend the gradient of the cross-entropy, in place."""
    for _ in range(steps):
        hidden, scores = forward(weights, images)
        e = np.exp(scores - scores.max(axis=1, keepdims=True))
        d_scores = (e / e.sum(axis=1, keepdims=True) - one_hot) / len(images)
        d_hidden = (d_scores @ weights[2].T) * (1 - hidden * hidden)
        gradients = [images.T @ d_hidden, d_hidden.sum(axis=0), hidden.T @ d_scores, d_scores.sum(axis=0)]
        for w, g in zip(weights, gradients, strict=True):
            w -= LEARNING_RATE * (g + WEIGHT_DECAY * w)


def accuracy(weights: list[Array], images: Array, labels: Array) -> float:
    """Return the share of images whose best score is for their label."""
    return float((forward(weights, images)[1].argmax(axis=1) == labels).mean())


def initial_weights(pixels: int, hidden: int, rng: np.random.Generator) -> list[Array]:
    """Return the weights and the biases of two layers."""
    w1, w2 = (rng.normal(0, rows**-0.5, (rows, cols)) for rows, cols in [(pixels, hidden), (hidden, CLASSES)])
    return [array.astype(np.float32) for array in (w1, np.zeros(hidden), w2, np.zeros(CLASSES))]


def save_and_reload(weights: list[ms.TensorContainer], path: Path) -> list[ms.TensorContainer]:
    """Write the weights as mshadow's records, and read them into new containers."""
    with path.open("wb") as stream:
        for w in weights:
            w.save_binary(stream)
    reloaded = [ms.TensorContainer() for _ in weights]
    with path.open("rb") as stream:
        for container, w in zip(reloaded, weights, strict=True):
            container.load_binary(stream, ndim=w.ndim)
    return reloaded


def padded(array: Array) -> ms.TensorContainer:
    """Return a container with an array's contents."""
    return ms.TensorContainer(array.shape, array)


def positive(text: str) -> int:
    """Read a count from the command line."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    """Train both ways, and print what each achieved."""
    parser = argparse.ArgumentParser(description="Fit a network to handwritten digits, on NumPy and on mshadowpy.")
    parser.add_argument("--steps", type=positive, default=1000, help="gradient steps (default: %(default)s)")
    parser.add_argument("--hidden", type=positive, default=250, help="hidden units (default: %(default)s)")
    parser.add_argument("--weights", type=Path, help="keep the trained weights in this file")
    options = parser.parse_args()
    if options.weights and not options.weights.parent.is_dir():
        parser.error(f"there is no folder {options.weights.parent}")

    rng = np.random.default_rng(0)
    pixels, labels = load_digits(return_X_y=True)
    images = (pixels / 16 - 0.5).astype(np.float32)
    testing, training = np.split(rng.permutation(len(images)), [TEST_IMAGES])
    one_hot = np.eye(CLASSES, dtype=np.float32)[labels[training]]
    start = initial_weights(images.shape[1], options.hidden, rng)
    print(f"{len(training)} images, {options.hidden} hidden units, {options.steps} steps; {len(testing)} test images")

    def run(name: str, convert: Callable[[Array], Array]) -> tuple[list[Array], float]:
        weights = [convert(array) for array in start]
        began = time.perf_counter()
        train(weights, convert(images[training]), convert(one_hot), options.steps)
        seconds = time.perf_counter() - began
        print(f"{name:<10} accuracy {accuracy(weights, images[testing], labels[testing]):.1%} in {seconds:.2f} s")
        return weights, seconds

    _, numpy_seconds = run("NumPy", np.array)
    weights, seconds = run("mshadowpy", padded)
    print(f"{numpy_seconds / seconds:.2f} times NumPy's speed, with compilation")

    with tempfile.TemporaryDirectory() as folder:
        path = options.weights or Path(folder) / "digits.bin"
        reloaded = save_and_reload(weights, path)
        score = accuracy(reloaded, images[testing], labels[testing])
        print(f"reloaded   accuracy {score:.1%} from {path.stat().st_size:,} bytes of mshadow records")


if __name__ == "__main__":
    main()
