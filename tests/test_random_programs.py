from hypothesis import given, settings
from hypothesis import strategies as st
from random_programs import Program

SEEDS = st.integers(0, 2**32)


@settings(max_examples=12)
@given(seed=SEEDS)
def test_random_programs_agree_with_numpy_on_every_engine(engine, seed):
    Program(seed).run(30)


@settings(max_examples=100)
@given(seed=SEEDS)
def test_long_random_programs_agree_with_numpy_as_the_tiers_change(seed):
    Program(seed).run(80)
