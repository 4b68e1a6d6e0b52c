"""Whole programs on a GPU."""

import os

import numpy as np
import pytest
from checks import assert_same
from random_programs import Program

import bench.cuda
import mshadowpy as ms
from bench.check import as_tuple
from bench.workload import Draw


@pytest.mark.parametrize("seed", range(int(os.environ.get("MSHADOWPY_TEST_PROGRAMS", "20"))))
def test_random_programs_agree_with_numpy(cuda, seed):
    Program(seed, device=cuda).run(40)


@pytest.mark.parametrize("workload", bench.cuda.WORKLOADS, ids=lambda workload: workload.name)
def test_the_gauntlet_has_the_bits_of_the_cpu_in_as_many_passes(cuda, workload):
    inputs = workload.inputs(Draw(3000))
    actual, expected = (
        as_tuple(workload.function(ms, *(ms.asarray(x, device=device) for x in inputs))) for device in (cuda, "cpu")
    )
    assert ms.explain(*actual).passes == ms.explain(*expected).passes
    for ours, theirs in zip(as_tuple(ms.eval(*actual)), expected, strict=True):
        assert_same(ours.to_device("cpu"), theirs)


def test_a_network_learns_as_it_does_on_the_cpu(cuda):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(64, 2)).astype("f4")
    labels = np.eye(2, dtype="f4")[(points[:, 0] * points[:, 1] > 0).astype(int)]
    starts = [rng.normal(size=shape).astype("f4") for shape in ((2, 10), (10, 2))]

    def train(device):
        x, y = ms.asarray(points, device=device), ms.asarray(labels, device=device)
        first, second = (ms.TensorContainer(start.shape, start, device=device) for start in starts)
        losses = []
        for _ in range(30):
            hidden = ms.maximum(x @ first, 0)
            odds = ms.exp(hidden @ second)
            chances = odds / odds.sum(1, keepdims=True)
            losses.append(-(y * ms.log(chances)).sum(1).mean())
            error = (chances - y) / len(x)
            first -= 0.5 * (x.T @ (error @ second.T * (hidden > 0)))
            second -= 0.5 * (hidden.T @ error)
        return [float(loss) for loss in losses]

    losses = train(cuda)
    assert losses[-1] < losses[0] / 2
    np.testing.assert_allclose(losses, train("cpu"), rtol=1e-3)


def test_the_benchmark_checks_and_times_each_case(cuda, monkeypatch):
    monkeypatch.setattr(bench.cuda, "BATCH_SECONDS", 1e-4)
    timings = bench.cuda.measure("mshadowpy", cuda, [("ceiling", 2000), ("adam", 1000), ("sqdist", 1000)])
    assert [(each.failure, each.moved_bytes) for each in timings.values()] == [("", 16000), ("", 28000), ("", 8004)]
    slower = {key: each._replace(seconds=3 * each.seconds) for key, each in timings.items()}
    assert bench.cuda.render({"mshadowpy": timings, "peer": slower}).count("3.00x") == 3
