"""The NumPy functions that we implement: NumPy's answers, and no evaluation where that is the promise."""

import pickle
import warnings

import numpy as np
import pytest
from checks import DTYPES, assert_same, awkward_values, random_array
from differential import assert_equivalent, assert_like_numpy, both

import mshadowpy as ms
from mshadowpy import fft, products  # noqa: F401  (fft registers its overrides)

# Expressions in a matrix `a`, another `b`, a vector `v` and a box `c`, which stay pending for float64.
LAZY = [
    "np.copy(a)", "np.copy(a.T)", "np.copy(a.T, order='C')", "np.astype(a, 'c16')",
    "np.tril(a)", "np.tril(c, -1)", "np.tril(a.T, k=1)", "np.triu(v)", "np.triu(c, 2)", "np.triu(a, -9)",
    "np.meshgrid(v, a)", "np.meshgrid(v, v[:2], v[:3], indexing='ij')", "np.meshgrid(v, v[:2], v[:3], sparse=True)",
    "np.meshgrid(v)",
    "np.moveaxis(c, 0, -1)", "np.moveaxis(c, [0, 1], [-1, 0])", "np.matrix_transpose(c)", "np.expand_dims(a, (0, -1))",
    "np.expand_dims(a.T, 1)", "np.broadcast_arrays(a, v, c)", "np.broadcast_to(v, (2, 5), subok=True)",
    "np.atleast_1d(v[0, ...])", "np.atleast_2d(v, c)",
    "np.real(a)", "np.imag(a)", "np.angle(a * 1j)", "np.round(a)", "np.round(a, 2)", "np.around(c * 9, -1)",
    "a.T.round(1)", "np.round(c.transpose(1, 0, 2), 1)", "np.isposinf(a)", "np.isneginf(a)",
    "np.nan_to_num(a)", "np.nan_to_num(a.T, nan=1, posinf=2.5, neginf=-3)",
    "np.isclose(a, b)", "np.isclose(a, a, equal_nan=True)", "np.isclose(a, 2, atol=1)", "np.isclose(1.5, a, rtol=0.5)",
    "np.isclose(a, v, 0.1, abs(v))", "np.polyval([2, -1, 3], a)", "np.polyval(np.float32([2, 0.1]), a)",
    "np.diff(a)", "np.diff(c, 2, axis=1)", "np.diff(a.T, axis=0)", "np.diff(v, 0)",
    "np.ptp(a, 0)", "np.ptp(c, (0, 2), keepdims=True)", "np.linalg.norm(a, np.inf, 1)",
    "np.linalg.vector_norm(c, ord=-np.inf, axis=(0, 1))",
    "np.outer(v, a)", "np.outer(v, [1, 2])", "np.outer(np.arange(3), v)",
    "np.nanmax(a, 0)", "np.nanmin(c.T, (0, 2), keepdims=True)", "np.nanmax(a)", "np.nanmin(a[:1], 0)",
    "np.select([a > 1, b > 1], [a, v], 2)", "np.select([a.T > 1], [1.5], b.T)", "np.select((v > 1,), (c,), True)",
    "np.kron(v, v)", "np.kron(a, b)", "np.kron(v, c)", "np.multiply(a, b, dtype='f4')", "np.add(a.T, 2, dtype='f8')",
]  # fmt: skip
# Those that we leave to NumPy, do at once, or refuse.
OTHERS = [
    "np.copyto(a, b)", "np.copyto(a, v, where=b > 1)", "np.copyto(a, 3)", "np.copyto(a, b * 0.5)", "np.copyto(a, c)",
    "np.copyto(a, (b[::-1] > 1).view('i1'), where=v > 1)", "np.copyto(a, a[::-1])", "np.copyto(v, v, where=a > 1)",
    "np.copyto(v, v[None, ::-1])", "np.copyto(v, v, where=(v > 1)[None])",
    "np.tril(v[0])", "np.meshgrid(v, [1, 2])", "np.meshgrid(v, v, copy=False)", "np.meshgrid(v, indexing='x')",
    "np.moveaxis(c, 3, 0)", "np.moveaxis(c, [0, 0], [1, 2])", "np.moveaxis(c, [0, 1], 2)", "np.matrix_transpose(v)",
    "np.expand_dims(a, 3)", "np.expand_dims(a, (0, 0))", "np.broadcast_arrays(a, a.T)", "np.atleast_2d(v[0])",
    "np.real(v[0])", "np.imag(v[0])", "np.angle(a)", "np.round(v[1], 1)", "np.round(a, 30)", "np.round(a, 1, b)",
    "np.round(a, 1.5)", "np.nan_to_num(a, copy=False)", "np.nan_to_num(v[0])", "np.isclose(v[0], v[1])",
    "np.isclose(a, a.T)", "np.allclose(a, b)", "np.allclose(a, a, equal_nan=True)", "np.array_equal(a, b)",
    "np.array_equal(v, v)", "np.array_equal(a, v)", "np.array_equal(a, a, equal_nan=True)", "np.polyval(v, 2)",
    "np.polyval(v, a)", "np.diff(a, prepend=0, append=b)", "np.diff(v, -1)", "np.diff(v[0])", "np.diff(a, axis=2)",
    "np.diff(v, 9)", "np.gradient(a)", "np.gradient(c.T, 0.3, axis=1)", "np.gradient(a, 2, np.float64(0.1))",
    "np.gradient(a, edge_order=2)", "np.gradient(v, np.arange(5) ** 2)", "np.gradient(a[:1])",
    "np.gradient(a, 1, 2, 3)", "np.ptp(a)", "np.max(a, 0, None, False, 1)", "np.sum(a=v > 1)",
    "np.linalg.norm(a[:0], np.inf, 0)", "np.linalg.norm(c, 1)",
    "np.linalg.norm(v, 'fro')", "np.linalg.norm(c, axis=(0, 1, 2))", "np.linalg.norm(a, axis=(0, 0))",
    "np.linalg.norm(v, 0)", "np.linalg.matrix_norm(v)", "np.outer(v, v[:4], b.T)", "np.outer(a, b).shape",
    "np.dot(a, b)", "np.dot(a, 2)", "np.linalg.vecdot(a, v[:1])", "np.einsum('ij,jk', a, b)",
    "np.einsum('ij,ij->k', a, b)", "np.einsum('ij,ij->ii', a, b)", "np.einsum('ijk,ij', a, b)",
    "np.nanmax(a[:0], 0)", "np.nanmax(a, 2)", "np.nanmin(a, 1, v[:4])", "np.nanmax(v[1])", "np.nanmax(a, initial=9)",
    "np.select([a > 1], [a, b])", "np.select([], [])", "np.select([v], [v])", "np.select([a > 1], [a], 300)",
    "np.select([a > 1, v > 1], [-1, np.int8(2)], [1, 2, 3, 4, 5])", "np.select([a > 1], [a.T])",
    "np.hstack([a, b])", "np.hstack((v, v[:2], np.ones(2)))", "np.hstack([v, 1])", "np.hstack([a, v])", "np.hstack(a)",
    "np.vstack([a, v])", "np.vstack([a.T, b.T], dtype='f4')", "np.vstack([v[0], v[1]])", "np.column_stack([v, a.T])",
    "np.dstack([a, b])", "np.dstack([v, v])", "np.dstack([c[:1, :1].T, v[:, None]])", "np.column_stack([v, c])",
    "np.add(a, b, out=a, where=b > 1)", "np.negative(v, where=a > 1, out=b)", "np.add(a, 1, out=v, where=v > 1)",
    "np.add(v, v, out=v, where=a > 1)", "np.add(a, a, out=a, where=v)", "np.less(a, b, out=a, where=a > 1)",
    "np.multiply(a[::-1], 2, out=a, where=a[:, ::-1] > 1)", "np.add(1, 2, out=(v,), where=np.arange(5) > 2)",
    "a[...] = np.floor_divide(a, b, out=np.zeros(a.shape, a.dtype), where=b != 0)", "np.all(a, 0, where=b > 1)",
    "np.any(a, where=v > 1)", "np.average(a, weights=b * 0 == 1)", "np.average(a, 0, v)", "np.average(a, weights=v)",
    "np.trapezoid(a, v[:3])", "np.trapezoid(a, axis=2)", "np.convolve(v, [])", "np.correlate(a, v)",
    "np.ones_like(c.transpose(1, 2, 0), shape=(2, 3, 4))", "np.ones_like(a.T, shape=(2, 3, 4))",
    "np.ones_like(a.T, order='A', shape=(2, 3, 4))", "np.ones_like(a.T[::2], shape=(2, 3))",
    "np.ones_like(a, order='X', shape=3)", "np.size(a, (v == v).sum() // 4)",
    "np.kron(a.T, b.T)", "np.kron(a, np.ones((2, 2), 'u1'))", "np.kron(a[:0], b)", "np.kron(v[0], a)", "np.kron(a, 2)",
    "np.subtract(a, v, dtype='i2')", "np.add(a, 300, dtype='u1')", "np.add(a, 1.5, dtype='i4')",
    "np.sqrt(a, dtype='f8')", "np.less(a, b, dtype=bool)", "np.add(a, b, dtype=None)", "np.add(a, v, dtype='c16')",
    "np.add(v[0], 1, dtype='f8')", "np.divide(a, 3, dtype='f2')",
    "np.add(a.T, np.broadcast_to(v[:4], (5, 4)), dtype='f8')", "np.add(a, b, dtype='>f8')", "np.nanargmax(a, 1)",
    "np.nanargmin(a)", "np.nanargmax(c.T, 0, keepdims=True)", "np.nanargmin(a[:1], 0)", "np.nanargmax(a, (0, 1))",
    "np.nanargmax(a, 2)", "np.fft.fftshift(c)", "np.fft.ifftshift(a, 1)", "np.fft.fftshift(a, 2)",
    "np.fft.ifftshift(c.T, (0, 2))", "np.fft.fftshift(v[0])", "np.sinc(a * 0)",
    "a[1, 1] = 2; a[2, 1] = 0; a[0, 0] = True",
    "np.tril_indices_from(a, (v == v).sum() // 4)[1].tolist()",
]  # fmt: skip
# These add in another order than NumPy does, so they are compared on whole numbers.
SUMS = [
    "np.nansum(np.where(a > 1, a, np.nan), 1)", "np.nanprod(np.where(a > 1, np.nan, a), axis=0, keepdims=True)",
    "np.linalg.norm(c)", "np.linalg.norm(v, 1)", "np.linalg.norm(a, axis=0)", "np.linalg.norm(a, 'fro')",
    "np.linalg.norm(c, axis=(2, 0), keepdims=True)", "np.linalg.norm(v, 2)", "np.linalg.vector_norm(c, axis=(0, 2))",
    "np.linalg.matrix_norm(c, keepdims=True)", "np.linalg.vecdot(c, v)", "np.linalg.vecdot(a, b, axis=0)",
    "np.linalg.vecdot(c, a, axis=-2)", "np.vecdot(a, v)", "np.einsum('ij,ij->i', a, b)", "np.einsum('ij,kj', a, b)",
    "np.einsum('bij, j -> ib', c, v)", "np.einsum('i,j,kj->ik', v, v, a)", "np.einsum('ij,ij', a, b[:1])",
    "np.einsum('i,j', v, v)", "np.einsum('Ba,Aa', a, b)", "np.sum(a, 1, where=b > 1)", "np.prod(a, where=b > 1)",
    "np.nanmean(np.where(a > 1, a, np.nan), 0)", "np.nanmean(c.T, (0, 1), keepdims=True)",
    "np.nanvar(np.where(a > 1, a, np.nan)[:2], 0)", "np.nanstd(np.where(a > 0, a, np.nan)[:2], 0, ddof=1)",
    "np.trapezoid(c, axis=1)", "np.trapezoid(a, v)", "np.trapezoid(a, b, axis=0)", "np.trapezoid(a.T, dx=0.5)",
    "np.average(c[:2], 0)", "np.einsum('...j,j', c, v)", "np.einsum('...j,...j->...', c, a)",
    "np.einsum('i...,...->...i', c, v)", "np.einsum('i...j,...j', a, c)", "np.einsum('ijk->j', c)",
]  # fmt: skip
OTHER_SUMS = [
    "np.dot(a, v)", "np.dot(a, b.T)", "np.dot(v, v)", "np.dot(c, a.T)", "np.linalg.norm(a, 1)",
    "np.einsum('...j,j->', c, v)", "np.einsum('...ij,j', v, v)", "np.einsum('..j,j', c, v)",
    "np.einsum('......j,j', c, v)", "np.einsum('ij,j->...i', a, v)",
    "np.einsum('ii,i', a[:, :4], v[:4])", "np.einsum(a, [0, 1], v, [1])",
    "np.einsum('ij->', a)", "np.einsum('ii', a[:, :4])", "np.einsum('ij->ji', a)",
    "np.einsum('ij,kj', a, b, optimize=True)", "np.average(a, 1, v + 1)",
    "np.average(c, 1, b[:, 0] + 1, keepdims=True)", "np.average(a, weights=b + 1)", "np.average(a, 0, [1, 2, 3, 2])",
    "np.average(a, 0, b + 1, returned=True)", "np.nanmean(a, 0, 'f8')", "np.nanvar(a[:2], 0, correction=1)",
]  # fmt: skip
QUESTIONS = [
    "np.shape(a)", "np.ndim(c)", "np.size(a)", "np.size(c, 1)", "np.result_type(a, 1j, 'f4')", "np.can_cast(a, 'f4')",
    "np.iscomplexobj(a)", "np.isrealobj(a)", "np.common_type(a, v)", "np.triu_indices_from(a, k=1)[1].tolist()",
]  # fmt: skip
SHAPES = {"a": (4, 5), "b": (4, 5), "v": (5,), "c": (3, 4, 5)}


@pytest.fixture
def small_einsums_are_ours(monkeypatch):
    monkeypatch.setattr(products, "MIN_LAZY_EINSUM", 0)


def arrays(dtype, whole=False):
    rng = np.random.default_rng(0)
    if whole:
        return {name: rng.integers(0, 4, shape).astype(dtype) for name, shape in SHAPES.items()}
    made = {name: random_array(rng, shape, dtype) for name, shape in SHAPES.items()}
    if np.dtype(dtype).kind == "f":
        made["a"][0] = made["b"][0] = [np.nan, np.inf, -np.inf, -0.0, 2.5]
    return made


def pending_tensors():
    return {name: ms.asarray(array) * 2 for name, array in arrays("f8").items()}


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("source", LAZY + OTHERS + SUMS + OTHER_SUMS + QUESTIONS)
def test_a_numpy_function_gives_numpys_answer(source, dtype, small_einsums_are_ours):
    operands = arrays(dtype, whole=source in SUMS + OTHER_SUMS or "angle" in source)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of lost parts, and of empty slices
        assert_like_numpy(source, **operands)


@pytest.mark.parametrize("source", LAZY + SUMS + QUESTIONS)
def test_a_lazy_function_evaluates_nothing(source, small_einsums_are_ours):
    tensors = pending_tensors()
    result = eval(source, {"np": np, **tensors})
    assert all(t.pending for t in tensors.values())
    assert all(t.pending for t in (result if isinstance(result, tuple) else [result]) if isinstance(t, ms.Tensor))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sinc_is_near_numpys(dtype):
    x = np.append(np.linspace(-40, 40, 1001, dtype=dtype), np.array([0, -0.0, 1e-30, np.inf, np.nan], dtype))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(np.sinc(ms.asarray(x)).numpy(), np.sinc(x), 4 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("name", ["nanmean", "nanvar", "nanstd", "nanmax", "nanmin"])
def test_statistics_pass_over_nan(engine, name, axis, dtype):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((301, 203)) < 0.2, np.nan, rng.normal(3, 1, (301, 203))).astype(dtype)
    x[5] = x[:, 7] = np.nan
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(np, name)(x, axis)
    for actual in (getattr(ms, name)(ms.asarray(x), axis).numpy(), ms.fuse(lambda x: getattr(np, name)(x, axis))(x)):
        np.testing.assert_allclose(actual, expected, 50 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("taps", [1, 2, 5, 8, 65, 512, 513, 900])
@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f4", "i8"), ("f8", "f4")])
def test_filters(engine, mode, taps, dtypes):
    rng = np.random.default_rng(taps)
    x, v = (rng.integers(-3, 4, size).astype(dtype) for size, dtype in zip((700, taps), dtypes, strict=True))
    for name in ("convolve", "correlate"):
        assert_like_numpy(f"np.{name}(x, v, {mode!r})", x=x, v=v)
    assert ms.convolve(ms.asarray(x), ms.asarray(v), mode).pending == (taps <= 512)


def test_a_filter_with_an_infinite_tap_meets_no_border():
    assert_like_numpy("np.convolve(x, v)", x=np.ones(600), v=np.array([1, np.inf, 2]))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "g"])
@pytest.mark.parametrize("decimals", [-22, -5, -1, 1, 3, 6, 10, 22])
def test_round_has_numpys_bits(dtype, decimals):
    values = np.concatenate([awkward_values(dtype), random_array(np.random.default_rng(0), 500, dtype)])
    assert_like_numpy(f"np.round(x, {decimals})", x=values)


@pytest.mark.parametrize(
    "source",
    [
        "xp.eye(3)", "xp.eye(3, 5, k=1, dtype='i1')", "xp.eye(4, 2, -1, order='F')", "xp.eye(2, k=2**40)",
        "xp.eye(0, 3)", "xp.eye(-1)", "xp.eye(2.0)", "xp.identity(2, complex)", "xp.tri(3, 4, -1, bool)", "xp.tri(3)",
        "xp.atleast_1d(v.tolist())", "xp.atleast_2d(xp.asarray(1), [2])", "xp.broadcast_arrays(a, 1)",
        "xp.ascontiguousarray(a.T, 'f4')", "xp.ascontiguousarray(3)", "xp.diag(v, 1)", "xp.permute_dims(c, (1, 2, 0))",
        "xp.array_split(a, 3, 1)", "xp.diagonal(c, 1)", "xp.real([1j])", "xp.isclose([1, 2], [1, 3])",
        "xp.outer([1, 2], [3.0])", "xp.dot([1, 2], [3, 4])", "xp.matmul([[1, 2]], [3, 4])", "xp.gradient([1, 2, 4])",
        "xp.sort(a, 0)", "xp.sort(a, None)", "xp.argsort(a, stable=True)", "xp.unique(a, return_counts=True)",
        "xp.unique_all(a)", "xp.searchsorted(xp.sort(v), a)", "xp.cumsum(a, 1)", "xp.nonzero(a)", "xp.median(a)",
        "xp.linalg.eigvals(a[:, :4])", "xp.linalg.svd(a)", "xp.linalg.slogdet(c[..., :4])", "xp.linalg.inv(a)",
        "xp.linalg.outer(v, v)", "xp.linalg.outer(a, v)", "xp.linalg.norm(a, 'nuc')", "xp.fft.rfft2(a)",
        "xp.fft.ifft(v, 8, norm='ortho')", "xp.fft.fftfreq(5, 0.1)", "xp.fft.rfftfreq(6)",
    ],
)  # fmt: skip
def test_our_own_name_gives_numpys_answer(source):
    operands = arrays("f8", whole=True)
    tensors = {name: ms.asarray(array) for name, array in operands.items()}
    results = both(lambda names: eval(source, names), ({"xp": ms, **tensors}, {"xp": np, **operands}))
    if results is not None:
        assert_equivalent(*results)


def test_grids_and_masks_fuse_into_their_consumer():
    line = ms.asarray(np.linspace(0, 1, 300))
    x, y = np.meshgrid(line, line)
    plan = ms.explain(np.tril(x * y) + 0.1 * ms.eye(300))
    assert (plan.passes, plan.temporary_bytes) == (1, 0)


def test_einsum_does_not_store_its_products():
    r = ms.asarray(np.ones((100, 100, 3)))
    plan = ms.explain(np.einsum("ijk,ijk->ij", r, r))
    assert (plan.passes, plan.temporary_bytes) == (1, 0)


def test_an_ndarray_operand_is_read_when_the_call_is_made():
    array, tensor = np.arange(1000.0), ms.asarray(np.arange(1000.0))
    product, close = np.outer(array, tensor), np.isclose(tensor, array)
    array[:] = 0
    assert product[2, 3] == 6
    assert close.all()


def test_numpy_gives_views_of_ndarrays_that_come_with_tensors():
    array = np.zeros(3)
    _, row = np.atleast_2d(ms.ones(3), array)
    row[0, 1] = 5
    assert array[1] == 5


@pytest.mark.parametrize("function", [ms.sort, ms.cumsum, ms.outer, ms.linalg.det, ms.fft.fft, ms.linalg.norm])
def test_a_function_pickles(function):
    operands = (ms.eye(2),) * (2 if function is ms.outer else 1)
    assert ms.array_equal(pickle.loads(pickle.dumps(function))(*operands), function(*operands))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_scalar_from_numpy_keeps_its_value(dtype):
    array = np.array([0, 1], dtype)
    assert_same(np.trace(ms.asarray(np.diag(array)), dtype=dtype), array[1])


def test_dot_keeps_bfloat16_though_matmul_widens_it():
    assert_like_numpy("np.dot(a, a), a @ a, np.dot(a[0], a[1])", a=np.arange(4).reshape(2, 2).astype(ms.bfloat16))
