"""What the Array API asks for beyond NumPy's functions, and libraries that are written against it."""

import os

import numpy as np
import pytest
from checks import assert_same, run_python

import mshadowpy as ms


def test_a_tensor_names_its_namespace():
    t = ms.ones(2)
    assert t.__array_namespace__() is ms
    assert t.__array_namespace__(api_version="2023.12") is ms
    assert t.pending
    with pytest.raises(ValueError, match=r"1999\.12"):
        t.__array_namespace__(api_version="1999.12")


def test_inspection_agrees_with_numpy_and_with_tensors():
    ours, theirs = ms.__array_namespace_info__(), np.__array_namespace_info__
    assert ms.zeros(1).device == ours.default_device()
    assert ms.zeros(1).dtype == ours.default_dtypes()["real floating"]
    assert ms.zeros((1,) * ours.capabilities()["max dimensions"]).size == 1
    with pytest.raises(ValueError, match="device"):
        ours.dtypes(device="abacus")
    assert ours.default_dtypes() == theirs().default_dtypes()
    for kind in (None, "bool", "integral", "real floating", ("unsigned integer", "complex floating")):
        assert ours.dtypes(kind=kind) == theirs().dtypes(kind=kind)


def test_dtype_functions_take_tensors_and_bfloat16():
    assert ms.finfo(ms.ones(1, ms.float32)).eps == 2.0**-23
    assert ms.finfo(ms.ones(1, ms.bfloat16)).eps == ms.finfo(ms.bfloat16).eps == 2.0**-7
    assert ms.iinfo(ms.ones(1, ms.int8)).min == -128
    assert ms.isdtype(ms.bfloat16, ("integral", "real floating"))
    assert ms.isdtype(np.dtype(ms.bfloat16), ms.bfloat16)
    assert not ms.isdtype(ms.bfloat16, ms.float16)
    assert not ms.isdtype(ms.float16, ms.bfloat16)
    assert not ms.isdtype(ms.uint8, "signed integer")


def test_a_descending_sort_keeps_ties_in_order():
    t = ms.asarray([[1, 3, 1, 3], [2, 2, 0, 2]])
    assert_same(ms.argsort(t, descending=True), [[1, 3, 0, 2], [0, 1, 3, 2]])
    assert_same(ms.argsort(t, None, descending=True), [1, 3, 4, 5, 7, 0, 2, 6])
    assert_same(ms.sort(t, 0, descending=True), [[2, 3, 1, 3], [1, 2, 0, 2]])
    assert_same(ms.sort([0.0, 1, -0.0, np.nan], descending=True, stable=True), [1, 0.0, -0.0, np.nan])
    halves = ms.asarray([1, np.nan, 3], ms.bfloat16)
    assert_same(ms.sort(halves, descending=True), np.array([3, 1, np.nan], ms.bfloat16))
    assert_same(ms.argsort(halves, descending=True), [2, 0, 1])


def test_a_descending_sort_reads_its_kind_as_a_rising_one_does():
    keys = np.arange(1000) % 3
    assert_same(ms.argsort(keys, kind="Stable", descending=True), np.argsort(-keys, kind="stable"))
    with pytest.raises(ValueError, match="sort kind"):
        ms.sort(keys, kind="nonsense", descending=True)


def test_running_sums_can_start_with_the_identity():
    t = ms.asarray([[1, 2], [3, 4]], ms.int8)
    assert_same(ms.cumulative_sum(t, axis=1, include_initial=True), [[0, 1, 3], [0, 3, 7]])
    assert_same(ms.cumulative_prod(t[1], dtype=ms.float32, include_initial=True), np.float32([1, 3, 12]))
    with pytest.raises(ValueError, match="axis"):
        ms.cumulative_sum(t)


def test_unstack_gives_views():
    t = ms.zeros((2, 3))
    ms.unstack(t, axis=1)[2][...] = 1
    assert_same(t, [[0.0, 0, 1]] * 2)
    with pytest.raises(ValueError, match="at least one axis"):
        ms.unstack(ms.zeros(()))


def test_every_exported_name_exists_once():
    for module in (ms, ms.linalg, ms.fft):
        assert len(set(module.__all__)) == len(module.__all__)
        assert [name for name in module.__all__ if not hasattr(module, name)] == []


def test_importing_loads_no_submodule_and_no_other_library():
    code = """
        import sys
        later = "mshadowpy.linalg mshadowpy.fft mshadowpy.nn mshadowpy.random ml_dtypes llvmlite dask threadpoolctl"
        print([name for name in later.split() if name in sys.modules], ms.linalg.__name__)
    """
    assert run_python(code) == "[] mshadowpy.linalg"


# SciPy reads this variable when it is imported, so these run in another process.
DISPATCHING = os.environ | {"SCIPY_ARRAY_API": "1"}


def test_scipy_computes_on_tensors():
    pytest.importorskip("scipy")
    code = """
        from scipy import special, stats
        x = np.random.default_rng(0).normal(size=(40, 30))
        for function in (special.softmax, special.logsumexp, stats.zscore, stats.skew):
            result = function(ms.asarray(x), axis=1)
            assert isinstance(result, ms.Tensor), function
            np.testing.assert_allclose(result.numpy(), function(x, axis=1), 1e-12, 1e-14)
        print(special.softmax(ms.asarray(x), axis=1).pending)
    """
    assert run_python(code, DISPATCHING) == "True"


def test_scikit_learn_fits_and_predicts_on_tensors():
    pytest.importorskip("sklearn")
    code = """
        import sklearn
        from sklearn.decomposition import PCA
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        rng = np.random.default_rng(0)
        y = rng.integers(3, size=90)
        x = rng.normal(size=(90, 5)) + y[:, None]

        def outcomes(x, y):
            return PCA(2, svd_solver="full").fit_transform(x), LinearDiscriminantAnalysis().fit(x, y).predict_proba(x)

        expected = outcomes(x, y)
        sklearn.set_config(array_api_dispatch=True)
        for ours, theirs in zip(outcomes(ms.asarray(x), ms.asarray(y)), expected):
            np.testing.assert_allclose(ours.numpy(), theirs, 1e-9, 1e-12)
            print(type(ours).__name__)
    """
    assert run_python(code, DISPATCHING).split() == ["Tensor", "Tensor"]
