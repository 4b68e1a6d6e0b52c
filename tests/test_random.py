import ast
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import BFLOAT16, assert_same, run_python
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mshadowpy as ms
from mshadowpy._ops import counters
from mshadowpy._runtime import plans
from mshadowpy.random import default_rng, stream

N = 200_000
LEAST_P = 1e-4  # the seeds are fixed, so a test that passes once passes always

# From the Random123 library of D. E. Shaw Research: the counter's two words, the key, and the result's two words.
KNOWN_ANSWERS = [
    (0x00000000, 0x00000000, 0x00000000, 0xFF1DAE59, 0x6CD10DF2),
    (0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0x2C3F628B, 0xAB4FD7AD),
    (0x243F6A88, 0x85A308D3, 0x13198A2E, 0xDD7CE038, 0xF62A4C12),
]


@pytest.mark.parametrize(("first", "second", "key", "left", "right"), KNOWN_ANSWERS)
def test_philox_gives_its_published_answers(tier, first, second, key, left, right):
    words = stream.Stream(key, (second << 32 | first) - 37 & 2**64 - 1).words((100,))
    assert int(words[37]) == left << 32 | right


def compiled(function, *operands):
    return getattr(stream, f"_{function.__name__}")(*map(ms.asarray, operands))


@pytest.mark.parametrize("function", counters.DEFINITIONS, ids=lambda function: function.__name__)
def test_each_function_is_finite_and_the_same_without_the_compiler(function):
    edges = np.array([0, 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1], np.uint64)
    words = np.random.default_rng(0).integers(2**64, size=(3, 1000), dtype=np.uint64)
    operands = np.hstack([np.reshape(np.meshgrid(edges, edges, edges), (3, -1)), words])[
        : counters.DEFINITIONS[function][0]
    ]
    ours, plain = np.asarray(compiled(function, *operands)), function(*operands)
    assert np.isfinite(ours).all()
    if function.__name__.startswith(("exponential", "normal")):
        np.testing.assert_allclose(ours, plain, rtol=8 * np.finfo(ours.dtype).eps, strict=True)
    else:
        np.testing.assert_array_equal(ours, plain, strict=True)
    if function.__name__.startswith("uniform"):
        assert ours.min() == 0
        assert ours.max() < 1


@given(*[st.integers(0, 2**64 - 1)] * 3)
def test_integers_are_exact_products(high, low, span):
    operands = [np.array([number], np.uint64) for number in (high, low, span)]
    assert int(compiled(counters.below_wide, *operands)[0]) == (high << 64 | low) * (span or 2**64) >> 128
    assert int(compiled(counters.below_narrow, operands[0], operands[2] >> 32)[0]) == high * (span >> 32) >> 64


CONTINUOUS = {
    "random": ((), stats.uniform()),
    "uniform": ((-2, 5), stats.uniform(-2, 7)),
    "standard_normal": ((), stats.norm()),
    "normal": ((3, 0.5), stats.norm(3, 0.5)),
    "lognormal": ((1, 0.5), stats.lognorm(0.5, scale=np.e)),
    "standard_exponential": ((), stats.expon()),
    "exponential": ((4,), stats.expon(scale=4)),
    "gamma": ((0.7, 2), stats.gamma(0.7, scale=2)),
    "beta": ((2, 3), stats.beta(2, 3)),
}
DISCRETE = {
    "integers": ((-3, 14), stats.randint(-3, 14)),
    "choice": ((17,), stats.randint(0, 17)),
    "poisson": ((6.5,), stats.poisson(6.5)),
    "binomial": ((30, 0.3), stats.binom(30, 0.3)),
    "negative_binomial": ((4, 0.4), stats.nbinom(4, 0.4)),
}


def draw(rng, name, size, **keywords):
    return getattr(rng, name)(*(CONTINUOUS | DISCRETE)[name][0], size=size, **keywords)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name, dtype):
    values = draw(default_rng(1), name, N, dtype=dtype)
    assert (values.dtype, values.shape) == (dtype, (N,))
    levels = CONTINUOUS[name][1].cdf(np.asarray(values, "f8"))
    assert stats.kstest(levels, "uniform").pvalue > LEAST_P
    for tail in levels < 1e-3, levels > 1 - 1e-3:
        assert stats.binomtest(tail.sum(), N, 1e-3).pvalue > LEAST_P
    pairs = np.histogram2d(levels[::2], levels[1::2], 16, [(0, 1)] * 2)[0]
    assert stats.chisquare(pairs.ravel()).pvalue > LEAST_P


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name):
    values, law = np.asarray(draw(default_rng(2), name, N)), DISCRETE[name][1]
    assert values.dtype == np.int64
    assert law.pmf(values).all()
    support = np.arange(law.ppf(1e-3), law.ppf(1 - 1e-3) + 1)
    observed = [(values.clip(support[0], support[-1]) == value).sum() for value in support]
    assert stats.chisquare(observed, N * np.diff([0, *law.cdf(support[:-1]), 1])).pvalue > LEAST_P


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 2, "?"),
        (-128, 128, "i1"),
        (0, 3 << 30, "u4"),
        (0, 2**32, "i8"),
        (-(2**63), 2**63, "i8"),
        (2**62, 2**64, "u8"),
    ],
)
def test_integers_fill_any_range_evenly(low, high, dtype):
    values = np.asarray(default_rng(3).integers(low, high, 20000, dtype))
    assert values.dtype == dtype
    offsets = values.astype(object) - low
    parts = min(high - low, 16)
    for cells in offsets * parts // (high - low), offsets % parts:
        counts = np.bincount(cells.astype(int))
        assert len(counts) == parts
        assert stats.chisquare(counts).pvalue > LEAST_P


def test_endpoint_and_bounds_for_each_element():
    rng = default_rng(4)
    assert set(rng.integers(254, 255, 99, "u1", endpoint=True).tolist()) == {254, 255}
    values = rng.integers([-5, 0, 2**40], np.array([-3, 1, 2**40 + 3]), (200, 3))
    assert (values.min(0).tolist(), values.max(0).tolist()) == ([-5, 0, 2**40], [-4, 0, 2**40 + 2])
    assert rng.integers(1e3, 1001.5) == 1000
    assert rng.integers(0, size=0).shape == (0,)


def test_neighbouring_seeds_and_children_are_unrelated():
    sources = [default_rng(0), default_rng(1), *default_rng(0).spawn(2)]
    rows = [np.asarray(draw(rng, name, 20000)) for rng in sources for name in ("random", "normal", "gamma")]
    assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 4.5 / 20000**0.5
    assert default_rng().random() != default_rng().random()


@pytest.mark.parametrize("name", ["random", "normal", "integers", "gamma"])
def test_a_seed_gives_the_same_numbers_on_every_engine(name):
    before, results = ms.get_num_threads(), []
    try:
        for tier, threads in ("executor", 1), ("compiler", 4), ("executor", 3):
            plans.force_tier(tier)
            ms.set_num_threads(threads)
            results.append(draw(default_rng(5), name, (400, 501)).eval())
    finally:
        plans.force_tier(None)
        ms.set_num_threads(before)
    for result in results[1:]:
        assert_same(result, results[0])


def test_a_seed_gives_the_same_numbers_without_llvmlite():
    draws = "[r.random(3), r.random(dtype='f4'), r.integers(9, size=4), r.integers(2**60), r.normal(size=2)]"
    printed = run_python(f"""
        import sys
        sys.modules["llvmlite"] = None
        r = ms.random.default_rng(5)
        print([each.tolist() for each in {draws}])
    """)
    *exact, normal = ast.literal_eval(printed)
    *expected, expected_normal = (each.tolist() for each in eval(draws, {"r": default_rng(5)}))
    assert exact == expected
    assert normal == pytest.approx(expected_normal, rel=1e-14)


def test_a_draw_reserves_its_numbers_when_it_is_written():
    whole = np.array(default_rng(6).random(30))
    rng = default_rng(6)
    first, second = rng.random((2, 5)), rng.random((4, 5))
    assert_same(second.T[::2] + 0, whole[10:].reshape(4, 5).T[::2])
    assert_same(first - first, np.zeros((2, 5)))
    assert_same(first, whole[:10].reshape(2, 5))


def test_threads_never_share_counters():
    rng = default_rng(7)
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda _: rng.random(5).tolist(), range(400)))
    assert sorted(np.ravel(drawn)) == sorted(default_rng(7).random(2000).tolist())


def test_dropout_and_a_monte_carlo_sum_store_no_random_array():
    rng, x = default_rng(8), ms.ones((1000, 1000), "f4").eval()
    dropped = x * (rng.random(x.shape, "f4") >= 0.25) / 0.75
    inside = (rng.random(10**6) ** 2 + rng.uniform(-1, 1, 10**6) ** 2 < 1).mean()
    others = (rng.normal(size=10**6) * rng.exponential(size=10**6) * rng.integers(9, size=10**6)).sum()
    for result in dropped, inside, others:
        assert ms.explain(result).temporary_bytes < 10**5
    assert float(dropped.mean()) == pytest.approx(1, abs=0.003)
    assert 4 * float(inside) == pytest.approx(np.pi, abs=0.008)


def test_a_generator_pickles_with_its_position():
    rng = default_rng(9)
    for name in "normal", "poisson":
        draw(rng, name, 11)
    twin = pickle.loads(pickle.dumps(rng))
    for name in "normal", "poisson":
        assert_same(draw(twin, name, 11), draw(rng, name, 11))
    assert default_rng(rng) is rng


@pytest.mark.parametrize("name", CONTINUOUS | DISCRETE)
def test_shapes(name):
    rng = default_rng(10)
    for size, shape in (None, ()), (0, (0,)), (np.int64(3), (3,)), ([2, 0, 3], (2, 0, 3)), ((2, 3), (2, 3)):
        result = draw(rng, name, size, device="cpu")
        assert isinstance(result, ms.Tensor)
        assert np.asarray(result).shape == shape
    assert isinstance(hash(draw(rng, name, None)), int)


def test_parameters_broadcast_and_keep_the_dtype():
    rng = default_rng(11)
    values = rng.normal(np.array([[0.0], [100]]), [1, 5, 0], (4000, 2, 3), dtype="f4")
    assert values.dtype == "f4"
    np.testing.assert_allclose(values.mean(0), [[0] * 3, [100] * 3], atol=0.4)
    np.testing.assert_allclose(values.std(0), [[1, 5, 0]] * 2, rtol=0.06)
    assert rng.uniform(ms.zeros((2, 1)), [1, 2, 3]).shape == rng.poisson(ms.ones((2, 3))).shape == (2, 3)


@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16], ids=str)
def test_16_bit_floats(dtype):
    rng = default_rng(12)
    values = rng.random(N, dtype)
    assert values.dtype == rng.normal(size=3, dtype=dtype).dtype == dtype
    assert 0.99 < float(values.max()) < 1
    assert float(values.astype("f8").mean()) == pytest.approx(0.5, abs=0.005)


def test_out():
    for out in ms.TensorContainer((3, 5)), np.empty((3, 5), "f4"):
        assert default_rng(13).standard_normal(out=out) is out
        assert_same(default_rng(13).standard_normal((3, 5), "f4"), out)


def test_permutations_are_uniform():
    rng, x = default_rng(14), ms.arange(3)
    seen = [tuple(rng.permutation(3).tolist()) for _ in range(600)]
    for _ in range(600):
        rng.shuffle(x)
        seen.append(tuple(x.tolist()))
    counts = np.unique(seen, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > LEAST_P


@pytest.mark.parametrize("axis", [0, 1])
def test_shuffling_moves_whole_slices(axis):
    array = np.arange(200 * 100).reshape(200, 100)
    shuffled = ms.asarray(array)
    default_rng(15).shuffle(shuffled, axis)
    for result in shuffled, default_rng(15).permutation(array, axis):
        order = np.argsort(np.take(np.asarray(result), 0, 1 - axis))
        assert not np.array_equal(result, array)
        assert np.array_equal(np.take(np.asarray(result), order, axis), array)


def test_choice():
    rng = default_rng(16)
    assert sorted(rng.choice(ms.arange(5) * 2, 5, replace=False).tolist()) == [0, 2, 4, 6, 8]
    counts = np.bincount(np.asarray(rng.choice(3, 9000, p=ms.asarray([0.2, 0.3, 0.5]))))
    assert stats.chisquare(counts, [1800, 2700, 4500]).pvalue > LEAST_P
    assert rng.choice(np.ones((2, 6)), (3, 4), axis=1).shape == (2, 3, 4)
    assert rng.choice([7]) == 7


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda rng: rng.normal(0, -1), ValueError, "scale cannot be negative, and is -1"),
        (lambda rng: rng.exponential([1, -2]), ValueError, "-2"),
        (lambda rng: rng.uniform(0, np.inf), OverflowError, "from 0.0 to inf"),
        (lambda rng: rng.uniform(2, 1), ValueError, "high - low"),
        (lambda rng: rng.normal([0, 1], size=(2, 1)), ValueError, r"size \(2, 1\)"),
        (lambda rng: rng.random((2, -1)), ValueError, r"\(2, -1\)"),
        (lambda rng: rng.random(2.5), TypeError, "float"),
        (lambda rng: rng.random(2, int), TypeError, "not int64"),
        (lambda rng: rng.random(2, out=ms.empty(3)), ValueError, r"\(3,\)"),
        (lambda rng: rng.random(2, device="abacus"), ValueError, "abacus"),
        (lambda rng: rng.integers(5, 5), ValueError, "low=5 to high=5"),
        (lambda rng: rng.integers(0, 257, dtype="u1"), ValueError, "257 is out of bounds for uint8"),
        (lambda rng: rng.integers(3, dtype="f4"), TypeError, "float32"),
        (lambda rng: rng.gamma(-1, size=10**6), ValueError, "shape"),
        (lambda rng: rng.choice(3, 4, replace=False), ValueError, "larger sample"),
    ],
)
def test_a_bad_call_raises_and_draws_nothing(call, error, message):
    rng = default_rng(17)
    with pytest.raises(error, match=message):
        call(rng)
    assert (rng.random(), rng.gamma(2)) == (default_rng(17).random(), default_rng(17).gamma(2))
