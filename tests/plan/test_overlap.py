"""A write goes through a buffer exactly when it would reach memory that its own pass still uses."""

import itertools

import numpy as np
import pytest
from checks import assert_same

import mshadowpy as ms

S = np.s_
PARTS = [S[:, :4], S[:, 1:5], S[:, 4:], S[:, ::2], S[:, 1::2], S[::-1, :4], S[:, 7:3:-1], S[::-1, ::-2]]


@pytest.mark.parametrize(("target", "source"), list(itertools.product(PARTS, repeat=2)), ids=str)
def test_parts_of_one_matrix(tier, target, source):
    array = np.arange(3000 * 8, dtype="f4").reshape(3000, 8)
    tensor = ms.asarray(array)
    for each in (array, tensor):
        each[target] += each[source] * 2
    assert_same(tensor, array)


@pytest.mark.parametrize(
    ("target", "source", "buffers"),
    [(S[:, 0], S[:, 1], False), (S[:, :4], S[:, 4:], False), (S[:, ::2], S[:, 1::2], False), (S[1:], S[:-1], True)],
)
def test_only_a_true_overlap_takes_memory(target, source, buffers):
    tensor = ms.ones((3000, 8)).eval()
    ms.empty_cache()
    tensor[target] += tensor[source] * 2
    assert (ms.memory_info().cached > 0) == buffers
