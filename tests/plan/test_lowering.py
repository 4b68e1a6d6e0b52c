"""What is fused, and what is stored on the way."""

import numpy as np
import pytest
from checks import assert_same
from operands import bytes_in_use, ramp

import mshadowpy as ms

RNG = np.random.default_rng(0)
ARRAYS = {"x": RNG.uniform(1, 2, (301, 301)), "y": RNG.uniform(1, 2, (301, 301)), "row": RNG.uniform(1, 2, 301)}


def softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def layer_norm(x):
    centred = x - x.mean(1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(1, keepdims=True) + 1e-5)


def adam(w, g):
    m, v = 0.9 * w + 0.1 * g, 0.99 * w + 0.01 * g * g
    return w - 0.001 * m / (np.sqrt(v) + 1e-8), m, v


def build(source, operands):
    names = {"np": np, "softmax": softmax, "layer_norm": layer_norm, "adam": adam}
    results = eval(source, names | operands)
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize(
    "source",
    [
        "x - 0.1 * (y + 0.01 * x)", "x + 2 * y.T", "(x * y).T[::2, ::-1] + 1", "x * row + 1",
        "np.where(x > y, x.astype('f4'), np.logaddexp(x, y))",
        "x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2]", "((x - y) ** 2).sum()", "(x * y).sum(0)",
        "(x * row).sum(1)", "x.var(1)", "x.argmax(1)", "softmax(x)", "layer_norm(x)",
        "np.sqrt(((x[:, None, :16] - y[None, :, :16]) ** 2).sum(2))", "adam(x, y)", "x.sum(1), x.max(1)",
        "(x * 1j + y) * 2",
    ],
)  # fmt: skip
def test_one_pass_and_no_temporaries(tier, source):
    operands = {name: ms.TensorContainer(array.shape, array) for name, array in ARRAYS.items()}
    results = build(source, operands)
    plan = ms.explain(*results)
    assert (plan.passes, plan.temporary_bytes) == (1, 0)
    scratch = ARRAYS["x"].nbytes / 10  # a column sum keeps a row for each 16
    ms.empty_cache()
    before = bytes_in_use()
    ms.eval(*results)
    assert sum(ms.memory_info()) - before < 1.25 * sum(result.nbytes for result in results) + scratch
    for actual, expected in zip(results, build(source, ARRAYS), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12)


def test_a_reshape_of_contiguous_operands_fuses():
    x = ms.asarray(ARRAYS["x"])
    assert ms.explain((x + x).reshape(-1) * 2).passes == 1


def test_a_reduction_too_long_for_a_tile_is_stored_and_not_repeated():
    x = ramp(1e6)
    plan = ms.explain(x - x.mean())
    assert (plan.passes, plan.temporary_bytes) == (2, 8)


def test_a_block_is_fused_into_its_first_consumer_and_stored_for_the_second():
    shared = ms.exp(ramp(9.0))
    (shared + 1).eval()
    assert shared.pending
    (shared + 2).eval()
    assert not shared.pending


def test_a_costly_node_under_an_expanding_broadcast_is_stored():
    x, row = ms.asarray(ARRAYS["x"]), ms.asarray(ARRAYS["row"])
    costly, cheap = ms.explain(x * ms.exp(row)), ms.explain(x * (row + 1))
    assert (costly.passes, costly.temporary_bytes, cheap.passes) == (2, row.nbytes, 1)


def test_the_steps_of_a_stencil_are_not_repeated():
    array = ARRAYS["x"]
    x = ms.asarray(array)
    for _ in range(20):
        x, array = ((u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) * 0.25 for u in (x, array))
    assert str(ms.explain(x)).count("= add") <= 2 * 3 * 20
    assert_same(x, array)


def test_explain_evaluates_nothing_and_changes_no_plan():
    x = ramp(1e6)
    shared = ms.exp(x)
    result = shared - shared.mean()
    before, text = bytes_in_use(), str(ms.explain(result))
    assert (result.pending, shared.pending, bytes_in_use()) == (True, True, before)
    assert str(ms.explain(result)) == text
    assert all(word in text for word in ("2 passes", "exp", "reduce add", "float64"))
    assert ms.explain(x).passes == 0


def test_eval_returns_what_it_was_given():
    x, y = ms.ones(2), ms.ones(3)
    assert ms.eval(x) is x.eval() is x
    assert [id(each) for each in ms.eval(x, y)] == [id(x), id(y)]
    for function in (ms.eval, ms.explain):
        with pytest.raises(TypeError, match="ndarray"):
            function(np.ones(2))
