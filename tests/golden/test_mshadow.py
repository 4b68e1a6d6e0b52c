"""Every expression of mshadow's, in the spelling that docs/coming-from/mshadow.md gives it."""

import operator

import numpy as np
import pytest
from formats.support import GOLDEN
from golden.cases import cases, on_each_operand

import mshadowpy as ms
from mshadowpy import nn

SAVERS = {"+=": operator.iadd, "-=": operator.isub, "*=": operator.imul, "/=": operator.itruediv}


def whole(x):
    return x.astype(ms.int64)


def as_complex(x):
    return x.view(np.result_type(x.dtype, ms.complex64))


def interleaved(z):
    return z.view(z.real.dtype)


def others(x, axis):
    return tuple(at for at in range(x.ndim) if at != axis)


def assigned(dst, index, x):
    dst[index] = x
    return dst


def added_at(dst, index, x):
    np.add.at(dst, index, x)
    return dst


def saver(dst, a, b, c, saver):
    if saver == "=":
        return assigned(dst, ..., a * b + c)
    if saver == "/=" and dst.dtype.kind == "i":
        return assigned(dst, ..., (dst - ms.fmod(dst, a * b + c)) // (a * b + c))
    return SAVERS[saver](dst, a * b + c)


def reduce_axis(x, reducer, mask, axis, keepdims=False):
    return getattr(x, "arg" * mask + reducer)(axis, keepdims=keepdims).astype(x.dtype)


def concat_assign(x, axis, split):
    parts = [ms.TensorContainer(part.shape, dtype=x.dtype) for part in np.split(x, [split], axis)]
    ms.assign(parts, np.split(x, [split], axis))
    return dict(zip("ab", parts, strict=True))


def complex_binary(a, b, fn, kinds):
    a, b = (as_complex(x) if kind == "c" else x for x, kind in zip((a, b), kinds, strict=True))
    return interleaved(a * b if fn == "mul" else a / b)


def sort_by_key(keys, values, ascend):
    order = ms.argsort(keys, descending=not ascend, stable=True)
    return {"keys": keys[order], "values": values[order]}


def vectorized_sort(values, segments):
    order = np.lexsort((values, segments))
    return {"values": values[order], "segments": segments[order]}


def transpose_indices(x, shape, axes):
    place = np.unravel_index(whole(x), shape)
    return np.ravel_multi_index([place[at] for at in axes], [shape[at] for at in axes]).astype(x.dtype)


SPELLINGS = {
    "saver": saver,
    "F": lambda a, fn, b=None: nn.relu(a) if fn == "relu" else ms.maximum(a, b),
    "tcast": lambda x, dtype: x.astype(dtype),
    "T": lambda x, in_place=False: assigned(x, ..., x.T) if in_place else x.T,
    "broadcast": lambda x, axis, shape: ms.broadcast_to(x.reshape(-1, *[1] * (len(shape) - axis - 1)), shape),
    "broadcast_scalar": lambda x, shape: ms.broadcast_to(x, shape),
    "repmat": lambda x, nrow: ms.tile(x, (nrow, 1)),
    "broadcast_with_axis": lambda x, axis, size: ms.repeat(ms.expand_dims(x, axis + 1), size, axis + 1),
    "broadcast_keepdim": lambda x, axis, size: ms.repeat(x, size, axis),
    "broadcast_multi_axes": lambda x, axes, sizes: ms.broadcast_to(
        x, [sizes[axes.index(at)] if at in axes else n for at, n in enumerate(x.shape)]
    ),
    "broadcast_to": lambda x, shape: ms.broadcast_to(x, shape),
    "sum_rows": lambda x: x.sum(0),
    "sumall_except_dim": lambda x, axis, scale: x.sum(others(x, axis)) * scale,
    "reduce_except_dim": lambda x, axis, reducer: getattr(x, reducer)(others(x, axis)),
    "reduce_with_axis": reduce_axis,
    "reduce_keepdim": lambda **arguments: reduce_axis(**arguments, keepdims=True),
    "reshape": lambda x, shape: x.reshape(shape),
    "swapaxis": lambda x, a1, a2: x.swapaxes(a1, a2),
    "transpose": lambda x, axes: x.transpose(axes),
    "transpose_indices": transpose_indices,
    "slice": lambda x, axis, begin, end: x[(*[slice(None)] * axis, slice(begin, end))],
    "slice_assign": lambda dst, x, axis, begin, end: assigned(dst, (*[slice(None)] * axis, slice(begin, end)), x),
    "slice_ex": lambda x, begin, end: x[tuple(map(slice, begin, end, strict=False))],
    "slice_ex_assign": lambda dst, x, begin, end: assigned(dst, tuple(map(slice, begin, end, strict=False)), x),
    "concat": lambda a, b, axis: ms.concat((a, b), axis=axis),
    "concat_assign": concat_assign,
    "pad": lambda x, py, px: ms.pad(x, [(0, 0)] * (x.ndim - 2) + [(py, py), (px, px)]),
    "crop": lambda x, h, w, y0, x0: nn.crop(x, (h, w), (y0, x0)),
    "crop_center": lambda x, h, w: nn.crop(x, (h, w)),
    "mirror": lambda x, in_place=False: assigned(x, ..., x[..., ::-1]) if in_place else x[..., ::-1],
    "flip": lambda x, axis: ms.flip(x, axis),
    "pool": lambda x, reducer, out_hw, ky, kx, sy, sx: nn.pool(x, reducer, (ky, kx), (sy, sx), out_shape=out_hw),
    "unpool": lambda x, pooled, grad, reducer, ky, kx, sy, sx: nn.unpool(x, pooled, grad, reducer, (ky, kx), (sy, sx)),
    "chpool": lambda x, reducer, n, stride, pad: nn.channel_pool(x, reducer, n, stride, pad),
    "ch_unpool": lambda x, pooled, grad, reducer, n, stride, pad: nn.channel_unpool(
        x, pooled, grad, reducer, n, stride, pad
    ),
    "unpack_patch2col": lambda x, ky, kx, sy, sx, dy, dx: nn.unpack_patch2col(x, (ky, kx), (sy, sx), (dy, dx)),
    "pack_col2patch": lambda x, shape, ky, kx, sy, sx, dy, dx: nn.pack_col2patch(
        x, shape, (ky, kx), (sy, sx), (dy, dx)
    ),
    "upsampling_nearest": lambda x, scale: nn.upsample_nearest(x, scale),
    "take": lambda index, x: x[whole(index)],
    "take_grad": lambda index, x, n: nn.take_grad(index, x, n),
    "mat_choose_row_element": lambda x, index: ms.take_along_axis(x, whole(index)[:, None], axis=1)[:, 0],
    "mat_fill_row_element": lambda x, val, index: ms.where(nn.one_hot(index, x.shape[1], bool), val[:, None], x),
    "one_hot_encode": lambda index, n: nn.one_hot(index, n),
    "mask": lambda index, x: x * index[:, None],
    "range": lambda dtype, start, stop, step, repeat: ms.repeat(ms.arange(start, stop, step, dtype), repeat),
    "complex_binary": complex_binary,
    "conj": lambda x: interleaved(ms.conj(as_complex(x))),
    "complex_exchange": lambda x: x.reshape(*x.shape[:-1], -1, 2)[..., ::-1].reshape(x.shape),
    "complex_pad_imag": lambda x: interleaved(x + 0j),
    "complex_toreal": lambda x: as_complex(x).real,
    "complex_abs_square": lambda x: as_complex(x).real ** 2 + as_complex(x).imag ** 2,
    "complex_sum_real_imag": lambda x: as_complex(x).real + as_complex(x).imag,
    "implicit_dot": lambda a, b: a @ b,
    "dot": lambda a, b, ta, tb, scale: ((a.T if ta else a) @ (b.T if tb else b)) * scale,
    "dot_outer": lambda a, b: a[:, None] * b,
    "BatchGEMM": lambda dst, a, b, ta, tb, alpha, beta: assigned(
        dst, ..., alpha * ((a.mT if ta else a) @ (b.mT if tb else b)) + beta * dst
    ),
    "VectorDot": lambda a, b: (a @ b).reshape(1),
    "Softmax": lambda x: nn.softmax(x, min(1, x.ndim - 1)),
    "SoftmaxGrad": lambda x, label, ignore: nn.softmax_grad(x, label, 1, ignore),
    "SmoothSoftmaxGrad": lambda x, label, ignore, alpha: nn.softmax_grad(x, label, 1, ignore, alpha),
    "AddTakeGrad": lambda dst, index, x, clip: added_at(
        dst, index.clip(0, len(dst) - 1) if clip else index % len(dst), x
    ),
    "AddTakeGradLargeBatch": lambda dst, sorted, index, x: added_at(dst, sorted, x[index]),
    "IndexFill": lambda dst, index, x: assigned(dst, index, x),
    "SortByKey": sort_by_key,
    "VectorizedSort": vectorized_sort,
}


def all_but_mersenne_words(manifest):
    return [case for case in manifest["expressions"] + manifest["defects"] if case["op"] != "GetRandInt"]


@on_each_operand
@pytest.mark.parametrize("case", cases("mshadow", all_but_mersenne_words, lambda case: str(case["id"])))
def test_expression(case, operand):
    with np.load(GOLDEN / "mshadow" / "cases.npz") as arrays:
        inputs = {name: operand(arrays[key]) for name, key in case["inputs"].items()}
        expected = {name: arrays[key] for name, key in case["outputs"].items()}
    results = SPELLINGS[case["op"]](**inputs, **case["params"])
    results = results if isinstance(results, dict) else {"out": results}
    assert results.keys() == expected.keys()
    for name, result in results.items():
        assert isinstance(result, ms.Tensor)
        if case.get("exact", True):
            np.testing.assert_array_equal(np.asarray(result), expected[name], strict=True)
        else:
            np.testing.assert_allclose(np.asarray(result), expected[name], rtol=1e-5, atol=1e-6, strict=True)
