from collections import Counter

import numpy as np
import pytest
from differential import assert_like_numpy

from bench.fuzz import cases
from bench.fuzz.__main__ import faults


@pytest.mark.parametrize("first", range(25, 625, 100))
def test_random_programs_over_the_whole_api_agree_with_numpy(first):
    counts = Counter()
    assert list(faults(range(first, first + 100), counts)) == []
    assert counts["values"] > 500


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("where", lambda *arguments: np.where(*arguments[:1], *arguments[:0:-1])),
        ("sum", lambda *arguments, **keywords: np.sum(*arguments, **keywords) + 1),
    ],
)
def test_a_planted_fault_is_found(monkeypatch, name, wrong):
    monkeypatch.setattr(cases.ROUTES["ms"]["xp"], name, wrong)
    assert f"xp.{name}(" in next(faults(range(50, 650), Counter()))


@pytest.mark.parametrize(
    "source",
    [
        "np.broadcast_to(x, (2, 2)).flatten('K')", "np.broadcast_to(x, (3, 2)).ravel('K')", "x.sum().T",
        "np.transpose(x.sum())", "np.squeeze(x.sum())", "np.reshape(x.sum(), ())", "np.diff(x.sum(), 0)",
        "np.diff(x, 0, 5)", "np.linalg.vector_norm(x.sum(), axis=0)", "np.nan_to_num(np.broadcast_to(x, (3, 2)))",
    ],
)  # fmt: skip
def test_a_rare_case_that_the_fuzzer_reaches_only_in_long_runs(source):
    assert_like_numpy(source, x=np.arange(2.0))
