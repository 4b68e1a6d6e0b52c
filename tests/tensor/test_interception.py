"""NumPy's functions give the same on their first call with a tensor as on later ones, which skip their dispatch."""

import numpy as np
import pytest
from checks import assert_same, run_python

import mshadowpy as ms
from mshadowpy._tensor.overrides import OVERRIDES

ARRAY = np.array([[1.0, -2], [3, 4]])


class Other:
    """Another library's array."""

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        return "theirs"

    def __array_function__(self, function, types, arguments, keywords):
        return "theirs"


class Derived(ms.TensorContainer):
    __array_ufunc__ = Other.__array_ufunc__
    __array_function__ = Other.__array_function__


@pytest.fixture
def x():
    tensor = ms.asarray(ARRAY)
    np.add(tensor, 1), np.negative(tensor), np.sum(tensor), np.dot(tensor, tensor), np.where(tensor, 1, 2)
    return tensor


def test_later_calls_skip_the_dispatch_and_the_first_does_not():
    code = """
        import sys
        import numpy as np
        import mshadowpy as ms

        x = ms.ones(3)
        for _ in range(2):
            calls = []
            sys.setprofile(lambda frame, event, _: calls.append(frame.f_code.co_name) if event == "call" else None)
            total = np.sum(x)
            sys.setprofile(None)
            print(float(total), "_sum_dispatcher" in calls)
    """
    assert run_python(code).split() == ["3.0", "True", "3.0", "False"]


def test_ndarrays_are_numpys_affair_as_before(x):
    for result in (np.add(ARRAY, 1), np.negative(ARRAY), np.dot(ARRAY, ARRAY), np.sum([x, x], 0), ARRAY + ARRAY):
        assert type(result) is np.ndarray
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        np.add(np.full(2, 1e308), 1e308)


@pytest.mark.parametrize("other", [Other(), Derived((2, 2), 0)], ids=["foreign", "subclass"])
def test_another_override_still_gets_its_turn(x, other):
    assert np.add(x, other) == np.add(other, x) == np.dot(x, other) == np.where(x, 1, other) == "theirs"
    assert np.add(x, x, out=(other,)) == np.sum(x, out=other) == np.negative(x, where=other, out=None) == "theirs"


def test_a_masked_array_keeps_its_mask(x):
    assert np.add(x, np.ma.masked_less(ARRAY, 0)).mask.tolist() == [[False, True], [False, False]]


def test_out_is_taken_in_each_of_its_forms(x):
    for out in (np.zeros((2, 2)), ms.zeros((2, 2))):
        assert np.add(x, 1, out=out) is np.add(out, x, out) is np.add(out, x, out=(out,)) is out
        assert out.tolist() == (3 * ARRAY + 1).tolist()
    assert_same(np.add(x, 1, out=None), ARRAY + 1)


@pytest.mark.parametrize(
    "call",
    [lambda x: np.add(x), lambda x: np.add(x, x, x, x), lambda x: np.negative(x, bogus=1), lambda x: np.sum(x, bogus=1),
     lambda x: np.add(x, x, out=(x, x)), lambda x: np.add(x, x, out=1), lambda x: np.add(x, "text")],
)  # fmt: skip
def test_a_bad_call_raises_what_it_does_on_an_ndarray(x, call):
    with pytest.raises((TypeError, ValueError)) as expected:
        call(ARRAY.copy())
    with pytest.raises(TypeError if isinstance(expected.value, TypeError) else ValueError):
        call(x)


def test_numpy_would_hand_us_every_overridden_function_of_a_tensor():
    """Which is what lets a call skip the dispatch for its first argument alone."""
    assert ms.linalg and ms.fft
    # These look among its rows, which are tensors.
    of_sequences = {np.concatenate, np.stack, np.linalg.multi_dot, np.select}
    of_sequences |= {np.hstack, np.vstack, np.dstack, np.column_stack}
    for function in OVERRIDES.keys() - of_sequences:
        if not isinstance(function, np.ufunc):
            assert any(answer(function, count) == "theirs" for count in range(4)), function


def answer(function, further):
    try:
        return function(Other(), *[1] * further)
    except TypeError:  # too few or too many
        return None
