"""Trains a multilayer perceptron with dropout on handwritten digits.

python examples/mlp.py [--epochs N] [--checkpoint FILE]
"""

from training import CLASSES, Weights, accuracy, command_line, initial_weights, split_digits, start

import mshadowpy as ms
from mshadowpy import nn

HIDDEN = 256
KEEP = 0.8


def hidden_layer(w: Weights, images: ms.Tensor) -> ms.Tensor:
    """Return a column of activations for each image."""
    return nn.relu(w["hidden"] @ images.reshape(len(images), -1).T + w["hidden.bias"])


def scores(w: Weights, hidden: ms.Tensor) -> ms.Tensor:
    """Return a column of scores for each image."""
    return w["output"] @ hidden + w["output.bias"]


def gradients(w: Weights, images: ms.Tensor, labels: ms.Tensor, rng: ms.random.Generator) -> Weights:
    """Return the gradient of the mean cross entropy."""
    # The bias, the activation, the random numbers and the mask are one pass.
    hidden = hidden_layer(w, images) * (rng.random((HIDDEN, len(images)), ms.float32) < KEEP) / KEEP
    d_scores = nn.softmax_grad(nn.softmax(scores(w, hidden), axis=0), labels, axis=0) / len(images)
    d_hidden = (w["output"].T @ d_scores) * (hidden > 0) / KEEP
    return {
        "hidden": d_hidden @ images.reshape(len(images), -1),
        "hidden.bias": d_hidden.sum(axis=1, keepdims=True),
        "output": d_scores @ hidden.T,
        "output.bias": d_scores.sum(axis=1, keepdims=True),
    }


def main() -> None:
    """Train, and print the accuracy on the digits that were held out."""
    parser = command_line(__doc__)
    options = parser.parse_args()
    trainer = start(parser, options.checkpoint, initial_weights({"hidden": (HIDDEN, 64), "output": (CLASSES, HIDDEN)}))
    digits, held_out = split_digits()
    seconds = trainer.train(gradients, digits, options.epochs, options.checkpoint)
    share = accuracy(scores(trainer.weights, hidden_layer(trainer.weights, held_out.images)), held_out.labels)
    print(f"held-out accuracy {share:.1%} after {trainer.epoch} epochs, in {sum(seconds):.2f} s")


if __name__ == "__main__":
    main()
