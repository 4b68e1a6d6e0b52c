import pytest
from random_programs import Program


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_agree_with_numpy(cuda, seed):
    Program(seed, device=cuda).run(40)
