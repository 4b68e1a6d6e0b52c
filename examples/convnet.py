"""Trains a convolutional network on handwritten digits.

    python examples/convnet.py [--epochs N] [--checkpoint FILE] [--compare]

Two layers of 3 by 3 convolution, 2 by 2 max pooling and ReLU, then a linear one. Activations are (C, N, H, W), so that
a whole batch's convolution is one matrix product. With --compare the same code also runs on NumPy's arrays, with the
operators of numpy_nn.py.
"""

from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import numpy_nn
from training import CLASSES, Array, Trainer, Weights, accuracy, command_line, initial_weights, split_digits, start

import mshadowpy as ms

LAYERS = {"conv1": (16, 9), "conv2": (16, 16 * 9), "output": (CLASSES, 16 * 2 * 2)}


class Layer(NamedTuple):
    """What a convolution's gradient needs."""

    cols: Array
    convolved: Array
    pooled: Array
    output: Array


def convolve(nn: Any, w: Weights, name: str, x: Array) -> Layer:
    """Convolve and pool. A bias and ReLU commute with a maximum, so they come after it, on a quarter of the data."""
    cols = nn.im2col(x, 3, pad=1).transpose(0, 2, 3, 1, 4, 5).reshape(9 * len(x), -1)
    convolved = (w[name] @ cols).reshape(-1, *x.shape[1:])
    pooled = nn.pool(convolved, "max", 2, 2)
    return Layer(cols, convolved, pooled, nn.relu(pooled + w[f"{name}.bias"][..., None, None]))


def forward(nn: Any, w: Weights, images: Array) -> tuple[Layer, Layer, Array, Array]:
    """Return both convolutions, and a column of features and of scores for each image."""
    first = convolve(nn, w, "conv1", images[None])
    second = convolve(nn, w, "conv2", first.output)
    features = second.output.transpose(0, 2, 3, 1).reshape(-1, len(images))
    return first, second, features, w["output"] @ features + w["output.bias"]


def back_through(nn: Any, layer: Layer, name: str, d_output: Array, found: Weights) -> Array:
    """Add a layer's gradients to `found`, and return the gradient at its matrix product."""
    d_pooled = d_output * (layer.output > 0)
    d_convolved = nn.unpool(layer.convolved, layer.pooled, d_pooled, "max", 2, 2).reshape(len(d_pooled), -1)
    found[name] = d_convolved @ layer.cols.T
    found[f"{name}.bias"] = d_pooled.sum(axis=(1, 2, 3))[:, None]
    return d_convolved


def gradients(nn: Any, w: Weights, images: Array, labels: Array, _: object = None) -> Weights:
    """Return the gradient of the mean cross entropy."""
    count = len(images)
    first, second, features, scores = forward(nn, w, images)
    d_scores = nn.softmax_grad(nn.softmax(scores, axis=0), labels, axis=0) / count
    found = {"output": d_scores @ features.T, "output.bias": d_scores.sum(axis=1, keepdims=True)}
    d_second = (w["output"].T @ d_scores).reshape(-1, 2, 2, count).transpose(0, 3, 1, 2)
    d_cols = w["conv2"].T @ back_through(nn, second, "conv2", d_second, found)
    d_first = nn.col2im(d_cols.reshape(-1, 3, 3, count, 4, 4).transpose(0, 3, 1, 2, 4, 5), 4, pad=1)
    back_through(nn, first, "conv1", d_first, found)
    return found


def main() -> None:
    """Train, and print the accuracy on the digits that were held out."""
    parser = command_line(__doc__)
    parser.add_argument("--compare", action="store_true", help="train on NumPy as well, and compare the times")
    options = parser.parse_args()
    if options.compare and (options.checkpoint or options.epochs < 1):
        parser.error("--compare times whole runs, so it takes no --checkpoint, and one epoch or more")

    def run(name: str, nn: Any, convert: Any, trainer: Trainer) -> list[float]:
        digits, held_out = split_digits(convert)
        seconds = trainer.train(partial(gradients, nn), digits, options.epochs, options.checkpoint)
        share = accuracy(forward(nn, trainer.weights, held_out.images)[-1], held_out.labels)
        print(f"{name}: held-out accuracy {share:.1%} after {trainer.epoch} epochs, in {sum(seconds):.2f} s")
        return seconds

    seconds = run("mshadowpy", ms.nn, ms.asarray, start(parser, options.checkpoint, initial_weights(LAYERS)))
    if options.compare:
        trainer = Trainer({name: np.array(w) for name, w in initial_weights(LAYERS).items()})
        numpy_seconds = run("NumPy", numpy_nn, np.asarray, trainer)
        typical, whole = median(numpy_seconds) / median(seconds), sum(numpy_seconds) / sum(seconds)
        print(f"speed over NumPy: {typical:.2f} in the median epoch, {whole:.2f} in all, with compilation")


if __name__ == "__main__":
    main()
