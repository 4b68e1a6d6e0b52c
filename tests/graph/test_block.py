"""Pending graphs keep a bounded amount of memory alive, and give it back."""

import gc
import io

import numpy as np
import pytest
from operands import bytes_in_use

import mshadowpy as ms

BATCH = np.ones(1 << 21, "f4")
BUDGET_BYTES = 1 << 26


def filled(tensor):
    tensor[...] = BATCH
    return tensor


def loaded():
    container = ms.TensorContainer()
    container.load_binary(io.BytesIO(np.int32(BATCH.size).tobytes() + BATCH.tobytes()), ndim=1)
    return container


def exported():
    tensor = ms.ones(BATCH.size, "f4")
    tensor.numpy()
    return tensor


LOADERS = {
    "asarray": lambda: ms.asarray(BATCH),
    "eval": lambda: ms.ones(BATCH.size, "f4").eval(),
    "init": lambda: ms.TensorContainer(BATCH.shape, 1),
    "ndarray operand": lambda: ms.zeros(1, "f4") + BATCH,
    "fallback": lambda: np.maximum.accumulate(ms.ones(BATCH.size, "f4")),
    "empty": lambda: filled(ms.empty(BATCH.size, "f4")),
    "container": lambda: filled(ms.TensorContainer(BATCH.shape)),
    "load_binary": loaded,
    "export": exported,
}


@pytest.mark.parametrize("name", LOADERS)
def test_a_list_of_pending_losses_holds_bounded_memory(name):
    before, losses = bytes_in_use(), []
    for _ in range(16):
        losses.append((LOADERS[name]() ** 2).mean())
    assert bytes_in_use() - before <= BUDGET_BYTES + 2 * BATCH.nbytes
    assert sum(loss.pending for loss in losses) <= BUDGET_BYTES // BATCH.nbytes + 2
    assert losses == [1] * 16


@pytest.mark.parametrize("finish", [ms.eval, lambda result: None], ids=["evaluated", "held"])
def test_operands_are_freed_with_the_graph(finish):
    gc.collect()
    before = bytes_in_use()
    result = (ms.asarray(BATCH) * 2).sum()
    finish(result)
    assert bytes_in_use() - before == (BATCH.nbytes if result.pending else 4)
    del result
    assert bytes_in_use() == before


def test_a_training_loop_leaks_nothing():
    w, v = ms.TensorContainer((9, 9), 1), ms.TensorContainer((9, 9), 0)
    gc.collect()
    before = bytes_in_use()
    for _ in range(300):
        g = w - w.mean(0) + w.T @ w * 1e-3
        ms.assign([v, w], [0.9 * v + g, w - 0.01 * v])
        w[1:] -= 0.01 * w[:-1]
    del g
    assert bytes_in_use() == before
