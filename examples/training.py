"""What mlp.py and convnet.py share: the digits, descent with momentum, checkpoints and the command line.

The digits are the 1797 images of 8 by 8 pixels that scikit-learn ships, by E. Alpaydin and C. Kaynak (UCI, 1998).
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

import mshadowpy as ms

type Array = Any  # a tensor or an ndarray
type Weights = dict[str, Array]
type Gradients = Callable[[Weights, Array, Array, ms.random.Generator], Weights]

CLASSES = 10
HELD_OUT = 389  # which leaves whole batches to train on
BATCH = 64
LEARNING_RATE, DECAY_PER_EPOCH = 0.05, 0.95
MOMENTUM = 0.9
WEIGHT_DECAY = 5e-4


class Digits(NamedTuple):
    """Images of (N, 8, 8) with pixels from 0 to 1, and their labels."""

    images: Array
    labels: Array


def split_digits(convert: Callable[[Any], Array] = ms.asarray) -> tuple[Digits, Digits]:
    """Return the digits to train on, and those that are held out."""
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)
    held_out, training = np.split(np.asarray(ms.random.default_rng(0).permutation(len(images))), [HELD_OUT])
    first, second = (Digits(convert(images[part]), convert(digits.target[part])) for part in (training, held_out))
    return first, second


def initial_weights(layers: dict[str, tuple[int, int]]) -> Weights:
    """Return a matrix of (outputs, inputs) and a column of biases for each layer."""
    rng = ms.random.default_rng(1)
    weights = {}
    for name, (outputs, inputs) in layers.items():
        weights[name] = rng.normal(0, (2 / inputs) ** 0.5, (outputs, inputs), dtype=ms.float32).eval()
        weights[f"{name}.bias"] = ms.zeros((outputs, 1), ms.float32).eval()
    return weights


class Trainer:
    """Weights, their velocities, and the number of epochs behind them."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.velocities = {name: np.zeros_like(w) for name, w in weights.items()}
        self.epoch = 0

    def save(self, path: Path) -> None:
        """Write a checkpoint. The file is replaced whole or not at all, so an interrupted run loses one epoch."""
        velocities = {f"velocity.{name}": v for name, v in self.velocities.items()}
        ms.save(path, {"epoch": ms.asarray(self.epoch), **self.weights, **velocities}, format="npz")

    def resume(self, path: Path) -> None:
        """Go on from a checkpoint."""
        saved = ms.load(path)
        shapes = {"epoch": ()} | {key + name: w.shape for name, w in self.weights.items() for key in ("", "velocity.")}
        if not isinstance(saved, dict) or {name: tensor.shape for name, tensor in saved.items()} != shapes:
            raise ValueError(f"{path} is not a checkpoint of this network")
        self.weights = {name: saved[name] for name in self.weights}
        self.velocities = {name: saved[f"velocity.{name}"] for name in self.weights}
        self.epoch = int(saved["epoch"])

    def train(self, gradients: Gradients, digits: Digits, epochs: int, checkpoint: Path | None = None) -> list[float]:
        """Train until `epochs` are done, and return the seconds that each took."""
        seconds = []
        # These products are too small to gain from the threads of BLAS, which on a busy machine slow them tenfold.
        with threadpool_limits(1, "blas"):
            while self.epoch < epochs:
                began = time.perf_counter()
                self.train_epoch(gradients, digits)
                seconds.append(time.perf_counter() - began)
                if checkpoint:
                    self.save(checkpoint)
        return seconds

    def train_epoch(self, gradients: Gradients, digits: Digits) -> None:
        """Take a step on each batch, in a new order."""
        rng = ms.random.default_rng([2, self.epoch])  # so a resumed run draws what an unbroken one would
        order = np.asarray(rng.permutation(len(digits.labels)))
        images, labels = digits.images[order], digits.labels[order]
        for at in range(0, len(order), BATCH):
            self.step(gradients(self.weights, images[at : at + BATCH], labels[at : at + BATCH], rng))
        self.epoch += 1

    def step(self, gradients: Weights) -> None:
        """Update each weight and its velocity, with no temporaries."""
        rate = LEARNING_RATE * DECAY_PER_EPOCH**self.epoch
        for name, gradient in gradients.items():
            w, velocity = self.weights[name], self.velocities[name]
            velocity[...] = MOMENTUM * velocity - rate * (gradient + WEIGHT_DECAY * w)
            w += velocity


def accuracy(scores: Array, labels: Array) -> float:
    """Return the share of the columns of `scores` whose best row is their label."""
    return float((scores.argmax(axis=0) == labels).mean())


def command_line(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that both networks take."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--epochs", type=int, default=30, help="train until this many are done (default: %(default)s)")
    parser.add_argument("--checkpoint", type=Path, help="save here after each epoch, and resume from here")
    return parser


def start(parser: argparse.ArgumentParser, checkpoint: Path | None, weights: Weights) -> Trainer:
    """Return a trainer at the checkpoint, if there is one, and else at these weights."""
    trainer = Trainer(weights)
    if checkpoint and not checkpoint.parent.is_dir():
        parser.error(f"there is no folder {checkpoint.parent}")
    if checkpoint and checkpoint.exists():
        try:
            trainer.resume(checkpoint)
        except (ValueError, EOFError, OSError) as error:
            parser.error(f"cannot resume: {error}")
        print(f"resumed after epoch {trainer.epoch}")
    return trainer
