"""The examples, run as a user runs them."""

import importlib
import re
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from checks import assert_same

import mshadowpy as ms

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run an example in this process, which saves importing scikit-learn for each, and return what it prints."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)

    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        importlib.import_module(name).main()
        return capsys.readouterr().out

    return run_example


def accuracies(printed):
    return [float(share) for share in re.findall(r"accuracy ([\d.]+)%", printed)]


def read_png(path):
    data = Path(path).read_bytes()
    width, height = struct.unpack(">II", data[16:24])
    rows = np.frombuffer(zlib.decompress(data[data.index(b"IDAT") + 4 : -16]), np.uint8).reshape(height, -1)
    return rows[:, 1:].reshape(height, width, 3)


def test_the_convnet_reaches_97_percent_and_so_does_numpy(run):
    ours, numpys = accuracies(run("convnet", "--epochs", "10", "--compare"))
    assert min(ours, numpys) >= 97


def test_the_perceptron_learns(run):
    assert accuracies(run("mlp", "--epochs", "15"))[0] >= 96


def test_both_convnets_find_the_same_gradients(run):
    convnet, numpy_nn, training = map(importlib.import_module, ("convnet", "numpy_nn", "training"))
    weights, images = training.initial_weights(convnet.LAYERS), np.random.default_rng(0).random((6, 8, 8), "f4")
    ours = convnet.gradients(ms.nn, weights, ms.asarray(images), ms.arange(6))
    numpys = convnet.gradients(numpy_nn, {name: np.array(w) for name, w in weights.items()}, images, np.arange(6))
    assert ours.keys() == weights.keys()
    for name, gradient in ours.items():
        np.testing.assert_allclose(gradient, numpys[name], atol=1e-5)


@pytest.mark.parametrize("name", ["mlp", "convnet"])
def test_a_resumed_run_ends_with_the_bits_of_an_unbroken_one(run, name):
    run(name, "--epochs", "2", "--checkpoint", "whole.npz")
    run(name, "--epochs", "1", "--checkpoint", "parts.npz")
    assert "resumed after epoch 1" in run(name, "--epochs", "2", "--checkpoint", "parts.npz")
    whole, parts = ms.load("whole.npz"), ms.load("parts.npz")
    assert whole["epoch"] == 2
    for key, tensor in whole.items():
        assert_same(parts[key], tensor)


def test_a_checkpoint_of_another_network_is_refused(run, capsys):
    run("mlp", "--epochs", "1", "--checkpoint", "mlp.npz")
    with pytest.raises(SystemExit):
        run("convnet", "--checkpoint", "mlp.npz")
    assert "not a checkpoint of this network" in capsys.readouterr().err


def test_heat_matches_the_exact_solution_and_is_drawn(run):
    printed = run("heat", "--size", "60", "--steps", "200")
    assert "the same bits as NumPy: True" in printed
    assert float(re.search(r"error: (\S+)", printed)[1]) < 1e-12
    before, after = np.split(read_png("heat.png").astype(int), 2, axis=1)
    assert np.abs(np.diff(after, axis=0)).mean() < np.abs(np.diff(before, axis=0)).mean() / 3


def test_the_image_pipeline_gives_the_photographs_back(run):
    from sklearn.datasets import load_sample_images

    assert "the same bits as NumPy: True" in run("image_pipeline")
    photo = load_sample_images().images[0][5:421, 112:528][:, ::-1]
    assert np.abs(read_png("batch.png")[:, :208] - photo.reshape(208, 2, 208, 2, 3).mean((1, 3))).max() < 0.51
