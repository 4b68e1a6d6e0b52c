"""Tensors in NumPy's functions, in text and in pickles."""

import copy
import pickle
import weakref

import numpy as np
import pytest
from checks import assert_same
from differential import assert_like_numpy, is_hashable
from operands import LAYOUTS, ramp

import mshadowpy as ms

MATRIX = np.array([[4.0, 1, 0], [1, 3, 2], [0, 2, 5]])


@pytest.mark.parametrize(
    "source",
    [
        "np.concatenate([x, x + 1])", "np.linalg.solve(x, x[0])", "np.linalg.slogdet(x)", "np.unique(x)",
        "np.median(x)", "np.array_equal(x, x + 0)", "np.einsum('ij,ij->i', x, x)", "np.allclose(x, x)", "np.shape(x)",
        "x.cumsum(0)", "x.argsort()", "x.nonzero()", "x.round(1)", "x.repeat(2)", "x.take([1])", "x.trace()",
        "x.dot(x)", "x.tolist()", "x.tobytes('F')", "x.item(1)", "2 in x", "len(x)",
        "x.nbytes, x.size, x.ndim, x.itemsize", "x.conj()", "x.T.flags.f_contiguous, x.T.flags['C']", "np.sum(a=x)",
        "np.transpose(a=x)", "np.max(x, 0, None, False, 3)", "np.broadcast_to(x, (2, 3, 3), subok=True)",
        "np.sum(x, keepdims=np._NoValue)", "np.zeros_like(a=x)", "x.astype('f4', casting='safe')",
        "x.astype('c16', casting='safe')", "np.log(x - 1)[0, 1:]", "np.reciprocal(x)",
        "x.T.item(-2)", "x.item(1, -1)", "x[1:2, 2:].item()", "x.item()", "x.item(9)", "x.item(0, 3)", "x.item((1, 1))",
        "x.item(0, 0, 0)", "x.item(np.int8(2))", "x[:0].item(0)", "x.astype('f2').item(1)", "(x * 1j).item(1)",
        "x.astype(int) ** x.astype('i4').T[::-1]", "2 ** (x.astype(int) - 1)", "np.divmod(x, 3)",
        "np.round(x.astype(int))",
        "np.where(x > 2, x * 1j, 3)", "(x * 1j).copy().any(0)", "np.nansum(x / x * 1j)", "np.count_nonzero(x * 1j, 0)",
    ],
)  # fmt: skip
def test_numpys_functions_take_and_return_tensors(source):
    assert_like_numpy(source, x=MATRIX)


def test_a_view_that_numpy_makes_of_an_ndarray_stays_foreign():
    memory = np.zeros(1000)
    _, view = np.broadcast_arrays(ms.ones((2, 1)), memory)
    later = view + 1
    memory[:] = 5
    assert (view.max(), later.max()) == (5, 1)


def test_no_floating_point_warning_or_error_is_raised(tier):
    x = ms.asarray([0.0, -1, 1e308])
    with np.errstate(all="raise"):
        results = ms.eval(1 / x, ms.sqrt(x), x * x, ms.logaddexp(x, np.nan), x.astype("f4"), np.cumprod(x[::-1] * 9))
        assert (np.ones(3) + 1).sum() == 6
    assert not any(np.isfinite(result).all() for result in results)


def test_text_is_numpys():
    assert repr(ms.asarray([1.5, 2], "f4") + 1) == "Tensor([2.5, 3. ], dtype=float32)"
    assert repr(ms.TensorContainer((2, 1), 1, dtype="i8")) == "TensorContainer([[1],\n                 [1]])"
    assert str(ramp(2000).reshape(2, -1)) == str(np.arange(2000).reshape(2, -1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_copies_and_pickles_are_independent(layout):
    x = LAYOUTS[layout](MATRIX)
    others = [copy.copy(x), copy.deepcopy(x), *(pickle.loads(pickle.dumps(x, protocol)) for protocol in (2, 4, 5))]
    x.fill(0)
    for other in others:
        other += 1
        assert_same(other, MATRIX + 1)


def test_pending_tensors_values_and_functions_pickle():
    pending, value, function = pickle.loads(pickle.dumps((ramp(3) + 1, ramp(3).sum(), ms.exp)))
    assert (pending.tolist(), value, is_hashable(value), function) == ([1, 2, 3], 3, True, ms.exp)


def test_a_tensor_dies_with_its_last_reference():
    x = ramp(3)
    reference, reader = weakref.ref(x), x + 1
    del x
    assert reference() is None
    assert reader.tolist() == [1, 2, 3]


def test_results_that_share_new_memory_stay_lazy_and_see_each_others_writes():
    rows, columns = ms.nonzero(ms.asarray(np.eye(300)))
    later = rows + columns
    assert later.pending
    ms.as_strided(rows, (2,), (8,))[...] = 7
    assert (columns[0], later[0]) == (7, 0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_a_complex_number_is_true_if_either_part_is(tier, layout, dtype):
    array = np.array([[0, 1, 1j, -0.0], [complex(0, np.nan), complex(np.nan, 0), complex(0, -0.0), 1e-40]], dtype)
    tensor = LAYOUTS[layout](array).eval()
    assert_same(tensor.astype(bool), array.astype(bool))
    assert_same(tensor.any(0), array.any(0))
