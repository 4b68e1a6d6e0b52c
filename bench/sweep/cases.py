"""The calls that the sweep times, as source text in which `xp` is NumPy or mshadowpy.

x, y   square matrices             u, v   vectors of as many elements     r      one row
z      a matrix to write to        m      a mask of x's shape             i      a position on each row
n      the side of the matrices    k      positions in u                  s      r, sorted
a      an ndarray like x, on every route
"""

import numpy as np

import mshadowpy as ms

UFUNCS = {getattr(np, name) for name in ms.__all__ if isinstance(getattr(np, name, None), np.ufunc)}
ELEMENTWISE = [
    f"xp.{ufunc.__name__}({', '.join('xy'[: ufunc.nin])})"
    for ufunc in sorted(UFUNCS, key=lambda ufunc: ufunc.__name__)
    if ufunc.signature is None
]

OPERATORS = [
    *(f"x {symbol} y" for symbol in ("+", "-", "*", "/", "//", "%", "**", "<", "==", "&", "|", "^", "<<", ">>")),
    "-x", "~x", "abs(x)", "x + 1", "x * 2.5", "x / 3", "x // 3", "x % 3", "2 ** x", "x ** 2", "x ** 0.5", "x > 1",
    "x + r", "x + r[:, None]", "x + y.T", "x * y + x", "x + a", "a + x", "a * x + y",
    "x.astype('f4')", "x.astype('f8')", "x.astype('i4')", "x.astype('?')", "x.copy()", "x.T.copy()", "x.flatten()",
]  # fmt: skip

WRITES = [
    "z[...] = x", "z[...] = 1", "z[...] = x.T", "z[...] = r", "z[...] = a", "z[1:] = z[:-1]", "z += x", "z += 1",
    "z += a", "z[m] = 0", "z[i] = x", "z[0] = r", "z[1, 1] = 1", "z.fill(1)", "xp.copyto(z, x)", "xp.add(x, y, out=z)",
    "xp.multiply(x, y, out=z, where=m)",
]  # fmt: skip

INDEXING = [
    "x[1, 1]", "x[1]", "x[1:]", "x[:, ::2]", "x[m]", "x[i]", "x[:, i]", "x[i, i]", "u[k]", "xp.take(u, k)",
    "xp.take(x, i, axis=1)", "xp.take_along_axis(x, i[:, None], axis=1)", "x.item(1)",
]  # fmt: skip

_STATISTICS = ("sum", "prod", "mean", "var", "std", "max", "min", "any", "all", "argmax", "argmin")
_NAN_STATISTICS = ("nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmax", "nanmin")
REDUCTIONS = [
    *(f"x.{name}()" for name in _STATISTICS),
    *(
        f"xp.{name}(x{axis})"
        for name in (*_STATISTICS, "count_nonzero", "ptp", *_NAN_STATISTICS)
        for axis in ("", ", axis=0", ", axis=1")
    ),
    "xp.linalg.norm(x)", "xp.linalg.vector_norm(x, axis=1)", "xp.linalg.matrix_norm(x)", "xp.sum(x, where=m)",
    "xp.average(x, 1, y)", "xp.trapezoid(x)",
]  # fmt: skip

FORMULAS = [
    "xp.where(m, x, y)", "xp.clip(x, 1, 2)", "xp.allclose(x, y)", "xp.isclose(x, y)", "xp.array_equal(x, y)",
    "xp.angle(x)", "xp.real(x)", "xp.imag(x)", "xp.isneginf(x)", "xp.isposinf(x)", "xp.nan_to_num(x)", "xp.round(x)",
    "xp.round(x, 2)", "xp.polyval([1, 2, 3], x)", "xp.diff(x)", "xp.gradient(x)", "xp.cumsum(x, axis=1)",
    "xp.cumprod(x, axis=0)", "xp.cumulative_sum(u)", "xp.cumulative_prod(x, axis=1)", "xp.sinc(x)",
    "xp.select([m], [x], y)", "xp.convolve(u, r[:4])", "xp.correlate(u, r[:4])",
]  # fmt: skip

CREATION = [
    "xp.array(x)", "xp.asarray(x)", "xp.ascontiguousarray(x)", "xp.astype(x, 'f4')", "xp.copy(x)", "xp.diag(r)",
    "xp.empty((n, n), x.dtype)", "xp.ones((n, n), x.dtype)", "xp.zeros((n, n), x.dtype)", "xp.full((n, n), 1, x.dtype)",
    "xp.empty_like(x)", "xp.ones_like(x)", "xp.zeros_like(x)", "xp.full_like(x, 1)", "xp.eye(n)", "xp.identity(n)",
    "xp.tri(n)", "xp.tril(x)", "xp.triu(x)", "xp.meshgrid(r, r)", "xp.arange(n * n)", "xp.linspace(0, 1, n * n)",
    "xp.from_dlpack(x)", "xp.result_type(x, y)", "xp.can_cast(x.dtype, 'f4')",
]  # fmt: skip

SHAPES = [
    "x.T", "x.reshape(n, 1, n)", "xp.reshape(x, -1)", "xp.ravel(x)", "xp.transpose(x)", "xp.permute_dims(x, (1, 0))",
    "xp.matrix_transpose(x)", "xp.swapaxes(x, 0, 1)", "xp.moveaxis(x, 0, 1)", "xp.squeeze(x)", "xp.expand_dims(x, 0)",
    "xp.flip(x)", "xp.diagonal(x)", "xp.broadcast_to(r, (n, n))", "xp.broadcast_arrays(x, r)", "xp.atleast_1d(x)",
    "xp.atleast_2d(r)", "xp.split(x, [1])", "xp.array_split(x, 2)", "xp.unstack(x)", "xp.concatenate([x, y])",
    "xp.concatenate([x, y], axis=1)", "xp.stack([x, y])", "xp.stack([x, y], axis=-1)", "xp.pad(x, 1)",
    "xp.pad(x, 1, 'edge')", "xp.repeat(x, 2, axis=1)", "xp.roll(x, 1, axis=1)", "xp.tile(x, 2)", "xp.hstack([x, y])",
    "xp.vstack([u, v])", "xp.column_stack([u, v])", "xp.dstack([x, y])",
]  # fmt: skip

PRODUCTS = [
    "u @ v", "x @ r", "xp.dot(u, v)", "xp.vdot(u, v)", "xp.inner(u, v)", "xp.vecdot(x, y)", "xp.outer(r, r)",
    "xp.kron(r, r)", "xp.trace(x)", "xp.tensordot(x, y)", "xp.cross(x[:, :3], y[:, :3])", "xp.einsum('ij,ij->i', x, y)",
    "x[:, :3] @ y[:3, :3]",
]  # fmt: skip

SORTING = [
    "xp.sort(x)", "xp.argsort(x, stable=True)", "xp.partition(x, 1)", "xp.argpartition(x, 1)", "xp.nonzero(x)",
    "xp.argwhere(x)", "xp.flatnonzero(x)", "xp.bincount(u)", "xp.histogram(x)", "xp.isin(x, r[:3])", "xp.median(x)",
    "xp.percentile(x, 30)", "xp.quantile(x, 0.3)", "xp.searchsorted(s, x)", "xp.unique(x)", "xp.unique_all(r)",
    "xp.unique_counts(x)", "xp.unique_inverse(r)", "xp.unique_values(x)", "xp.digitize(x, s)",
    "xp.interp(x, s, r)",
]  # fmt: skip

# NumPy does the work of these, which grows faster than the elements do, so they stop at the middle size.
COSTLY = [
    "x @ y", "xp.matmul(x, y)", "xp.linalg.solve(x, r)", "xp.linalg.cholesky(x + 9 * n * xp.eye(n))",
    "xp.linalg.matrix_power(x, 2)", "xp.linalg.lstsq(x, r)", "xp.linalg.multi_dot([x, y, r])",
    *(
        f"xp.linalg.{name}(x)"
        for name in ("cond", "det", "eig", "eigh", "eigvals", "eigvalsh", "inv", "matrix_rank", "pinv", "qr", "slogdet",
                     "svd", "svdvals")
    ),
    *(f"xp.fft.{name}(x)" for name in ms.fft.__all__ if "freq" not in name),
]  # fmt: skip

GROUPS = {
    "elementwise": ELEMENTWISE,
    "operators": OPERATORS,
    "writes": WRITES,
    "indexing": INDEXING,
    "reductions": REDUCTIONS,
    "formulas": FORMULAS,
    "creation": CREATION,
    "shapes": SHAPES,
    "products": PRODUCTS,
    "sorting": SORTING,
    "costly": COSTLY,
}
