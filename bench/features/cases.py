"""The features, each as an expression for mshadowpy, for NumPy and for PyTorch, and the inputs that they read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bench.features import peers

# Images of (batch, channels, side, side). Matrices and vectors have as many elements.
SIZES = {"small": (2, 8, 16), "large": (16, 64, 56)}


class Feature(NamedTuple):
    """A peer may have several spellings, and scores its fastest. NumPy's first gives the expected result."""

    name: str
    ours: str
    numpy: tuple[str, ...]
    torch: tuple[str, ...]
    random: bool = False  # so only its mean and its spread can be checked


def _feature(name: str, ours: str, numpy: str | None, torch: str, random: bool = False) -> Feature:
    """Spellings are set apart by " | ". NumPy's defaults to ours."""
    numpy = ours.replace("ms.", "np.") if numpy is None else numpy
    return Feature(name, ours, tuple(filter(None, numpy.split(" | "))), tuple(filter(None, torch.split(" | "))), random)


def inputs(size: str) -> dict[str, Callable[[], Any]]:
    """Return a function that makes each input, by name."""
    n, c, side = SIZES[size]
    rows, width = n * side * side // 8, 8 * c
    count = rows * width

    def normal(*shape: int, seed: int = 0) -> Callable[[], Any]:
        return lambda: np.random.default_rng(seed).standard_normal(shape, np.float32)

    def below(end: int, *shape: int, dtype: Any = np.int64) -> Callable[[], Any]:
        return lambda: np.random.default_rng(2).integers(end, size=shape, dtype=dtype)

    image = normal(n, c, side, side)
    numbers = {"n": n, "c": c, "side": side, "rows": rows, "width": width, "count": count}
    return {name: lambda value=value: value for name, value in numbers.items()} | {
        "x": image,
        "pooled": lambda: peers.pool(image(), np.maximum, 2, 2),
        "grad": normal(n, c, side // 2, side // 2, seed=1),
        "few": normal(n, c // 4, side, side),  # so that its columns are about as large as the others
        "cols": normal(n, c // 4, 3, 3, side, side),
        "strided_cols": normal(n, c, 3, 3, side // 2, side // 2),
        "nhwc": normal(n, side, side, c),
        "packed": normal(n, c // 4, side, side, 4),
        "photo": below(256, n, side * c // 4, side, 3, dtype=np.uint8),
        "mean": lambda: np.float32([0.485, 0.456, 0.406]),
        "std": lambda: np.float32([0.229, 0.224, 0.225]),
        "a": normal(rows, width),
        "b": normal(rows, width, seed=1),
        "v": normal(count),
        "label": below(width, rows),
        "row_index": below(rows, rows),
        "row_numbers": lambda: np.arange(rows),
        "index": below(count, count),
        "col_index": below(width, rows, width),
    }


# fmt: off
GROUPS = {
    "nn": [
        _feature("pool max 2x2", "nn.pool(x, 'max', 2, 2)", "peers.pool(x, np.maximum, 2, 2)",
                 "F.max_pool2d(x, 2) | peers.pool(x, torch.maximum, 2, 2)"),
        _feature("pool max 3x3/2", "nn.pool(x, 'max', 3, 2, 1)",
                 "peers.pool(peers.padded(x, 1, -np.inf), np.maximum, 3, 2)", "F.max_pool2d(x, 3, 2, 1)"),
        _feature("pool mean 3x3", "nn.pool(x, 'mean', 3, 1)", "peers.pool(x, np.add, 3, 1) / 9",
                 "F.avg_pool2d(x, 3, 1) | peers.pool(x, torch.add, 3, 1) / 9"),
        _feature("unpool max 2x2", "nn.unpool(x, pooled, grad, 'max', 2, 2)", "peers.unpool(np, x, pooled, grad)",
                 "peers.unpool(torch, x, pooled, grad)"),
        _feature("channel_pool", "nn.channel_pool(x, 'sum', 5)", "peers.channel_sum(x, x.copy(), 2)",
                 "peers.channel_sum(x, x.clone(), 2)"),
        _feature("im2col 3x3", "nn.im2col(few, 3, 1, 1)", "peers.patches(few, 3, 1, 1).copy()",
                 "F.unfold(few, 3, 1, 1)"),
        _feature("im2col 3x3/2", "nn.im2col(x, 3, 2, 1)", "peers.patches(x, 3, 2, 1).copy()",
                 "F.unfold(x, 3, 1, 1, 2)"),
        _feature("col2im 3x3", "nn.col2im(cols, side, 1, 1)", "peers.col2im(cols, side, 1, 1)",
                 "F.fold(cols.view(n, -1, side * side), side, 3, 1, 1)"),
        _feature("col2im 3x3/2", "nn.col2im(strided_cols, side, 2, 1)", "peers.col2im(strided_cols, side, 2, 1)",
                 "F.fold(strided_cols.view(n, 9 * c, -1), side, 3, 1, 1, 2)"),
        _feature("unpack_patch2col", "nn.unpack_patch2col(few, 3)",
                 "peers.patches(few, 3, 1, 0).transpose(1, 2, 3, 0, 4, 5).reshape(9 * c // 4, -1)",
                 "few.unfold(2, 3, 1).unfold(3, 3, 1).permute(1, 4, 5, 0, 2, 3).reshape(9 * c // 4, -1)"),
        _feature("upsample_nearest", "nn.upsample_nearest(grad, 2)", "grad.repeat(2, 3).repeat(2, 2)",
                 "F.interpolate(grad, scale_factor=2)"),
        _feature("one_hot", "nn.one_hot(label, width)",
                 "peers.add_at_labels(np.zeros((rows, width), np.float32), row_numbers, label, 1)",
                 "torch.zeros(rows, width).scatter_(1, label[:, None], 1)"),
        _feature("take_grad", "nn.take_grad(row_index, a, rows)", "peers.take_grad(row_index, a, rows)",
                 "torch.zeros(rows, width).index_add_(0, row_index, a)"),
        _feature("softmax", "nn.softmax(a)", "peers.softmax(a)", "torch.softmax(a, -1)"),
        _feature("log_softmax", "nn.log_softmax(a)", "peers.log_softmax(a)", "torch.log_softmax(a, -1)"),
        _feature("softmax_grad", "nn.softmax_grad(a, label)", "peers.add_at_labels(a.copy(), row_numbers, label, -1)",
                 "peers.add_at_labels(a.clone(), row_numbers, label, -1)"),
        _feature("relu", "nn.relu(a)", "np.maximum(a, 0)", "torch.relu(a)"),
        _feature("sigmoid", "nn.sigmoid(a)", "1 / (1 + np.exp(-a))", "torch.sigmoid(a)"),
        _feature("softplus", "nn.softplus(a)", "np.maximum(a, 0) + np.log1p(np.exp(-abs(a)))", "F.softplus(a)"),
        _feature("gelu", "nn.gelu(a)", "0.5 * a * (1 + special.erf(a * 0.5**0.5))", "F.gelu(a)"),
    ],
    "layouts": [
        _feature("NCHW to NHWC", "ms.FeatureMap(x, 'NCHW').to('NHWC').data", "x.transpose(0, 2, 3, 1).copy()",
                 "x.permute(0, 2, 3, 1).contiguous()"),
        _feature("NHWC to NCHW", "ms.FeatureMap(nhwc, 'NHWC').to('NCHW').data", "nhwc.transpose(0, 3, 1, 2).copy()",
                 "nhwc.permute(0, 3, 1, 2).contiguous()"),
        _feature("NCHW to NC4HW4", "ms.FeatureMap(x, 'NCHW').to('NC4HW4').data",
                 "x.reshape(n, -1, 4, side, side).transpose(0, 1, 3, 4, 2).copy()",
                 "x.view(n, -1, 4, side, side).permute(0, 1, 3, 4, 2).contiguous()"),
        _feature("NC4HW4 to NCHW", "ms.FeatureMap(packed, 'NC4HW4', c).to('NCHW').data",
                 "packed.transpose(0, 1, 4, 2, 3).reshape(n, c, side, side)",
                 "packed.permute(0, 1, 4, 2, 3).reshape(n, c, side, side)"),
        _feature("NHWC to C4NHW4", "ms.FeatureMap(nhwc, 'NHWC').to('C4NHW4').data",
                 "nhwc.reshape(n, side, side, -1, 4).transpose(3, 0, 1, 2, 4).copy()",
                 "nhwc.view(n, side, side, -1, 4).permute(3, 0, 1, 2, 4).contiguous()"),
        _feature("photo to NC4HW4", "ms.FeatureMap((photo.astype('f4') / 255 - mean) / std, 'NHWC').to('NC4HW4').data",
                 "peers.with_spare_lane(np, (photo.astype('f4') / 255 - mean) / std)",
                 "peers.with_spare_lane(torch, (photo / 255 - mean) / std)"),
    ],
    "joins": [
        _feature("pad", "ms.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))", "peers.padded(x, 1)", "F.pad(x, (1, 1, 1, 1))"),
        _feature("concat", "ms.concat((a, b), axis=1)", None, "torch.cat((a, b), 1)"),
        _feature("stack", "ms.stack((a, b))", None, "torch.stack((a, b))"),
        _feature("tile", "ms.tile(grad, (2, 2))", None, "torch.tile(grad, (2, 2))"),
        _feature("repeat", "ms.repeat(a, 2, axis=0)", None, "a.repeat_interleave(2, 0)"),
        _feature("roll", "ms.roll(a, 5, axis=1)", None, "torch.roll(a, 5, 1)"),
        _feature("flip", "ms.flip(a, axis=1).copy()", None, "torch.flip(a, (1,))"),
    ],
    "gathers": [
        _feature("take rows", "ms.take(a, row_index, axis=0)", "a.take(row_index, 0)", "a.index_select(0, row_index)"),
        _feature("take elements", "ms.take(v, index)", "v.take(index)", "v.index_select(0, index) | v.take(index)"),
        _feature("take_along_axis", "ms.take_along_axis(a, col_index, axis=1)", None, "a.gather(1, col_index)"),
        _feature("a[index] * b", "a[row_index] * b", None, "a.index_select(0, row_index) * b"),
        _feature("moving mean", "ms.sliding_window_view(v, 8).mean(-1)",
                 "np.convolve(v, np.full(8, 0.125, 'f4'), 'valid')", "v.unfold(0, 8, 1).mean(-1)"),
        _feature("arange", "ms.arange(count)", None, "torch.arange(count)"),
        _feature("linspace", "ms.linspace(0, 1, count)", None, "torch.linspace(0, 1, count, dtype=torch.float64)"),
    ],
    "casts": [
        _feature("uint8 to float32", "photo.astype('f4')", None, "photo.float()"),
        _feature("float32 to float16", "a.astype('f2')", None, "a.half()"),
    ],
    "random": [
        _feature("random float32", "rng.random(count, 'f4')", None, "torch.rand(count)", True),
        _feature("uniform float64", "rng.uniform(2, 3, count)", None,
                 "torch.empty(count, dtype=torch.float64).uniform_(2, 3)", True),
        _feature("normal float32", "rng.standard_normal(count, 'f4')", None, "torch.randn(count)", True),
        _feature("normal float64", "rng.normal(1, 2, count)", None,
                 "torch.empty(count, dtype=torch.float64).normal_(1, 2)", True),
        _feature("exponential", "rng.exponential(2, count)", None,
                 "torch.empty(count, dtype=torch.float64).exponential_(0.5)", True),
        _feature("integers", "rng.integers(0, 1000, count)", None, "torch.randint(0, 1000, (count,))", True),
        _feature("dropout", "a * (rng.random(a.shape, 'f4') >= 0.2) * 1.25", None, "F.dropout(a, 0.2)", True),
        _feature("gamma", "rng.gamma(2, 1, count)", None, "", True),
    ],
}
# fmt: on
FEATURES = {feature.name: feature for group in GROUPS.values() for feature in group}
