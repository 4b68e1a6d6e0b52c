import numpy as np
import pytest

import mshadowpy as ms

pytest.importorskip("scipy")

from bench.programs import PROGRAMS
from bench.programs.program import Run, differences


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_numpys_results_under_fuse(name):
    program = PROGRAMS[name]
    expected = program.run(program.function, program.small_size)
    assert differences(program.run(ms.fuse(program.function), program.small_size), expected) == []


@pytest.mark.parametrize(
    "wrong",
    [
        [ms.ones(3), 2],
        [np.ones(3, "f4"), 2],
        [np.ones((1, 3)), 2],
        [np.full(3, 1.001), 2],
        [np.ones(3), 3],
        [np.ones(3)],
    ],
)
def test_the_comparison_notices_types_dtypes_shapes_and_values(wrong):
    right = [np.ones(3), 2]
    assert differences(Run(wrong, (), 0), Run(right, (), 0))
    assert differences(Run(None, (wrong,), 0), Run(None, (right,), 0))
