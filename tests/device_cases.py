"""Expressions that between them reach every CUDA schedule. Each takes a function that makes its operands."""

import numpy as np
from checks import BFLOAT16, random_array

import mshadowpy as ms


def maker(device, seed=0):
    """Return a function from a shape and a dtype to a tensor on `device`. Two makers give the same elements."""
    rng = np.random.default_rng(seed)
    return lambda *shape, dtype="f4": ms.asarray(random_array(rng, shape, dtype), device=device)


def softmax(x, axis):
    e = ms.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def standardised(x, axis):
    centred = x - x.mean(axis, keepdims=True)
    return centred / ms.sqrt((centred * centred).mean(axis, keepdims=True))


def padded(x):
    return ms.TensorContainer(x.shape, x)


def misaligned(new, dtype, count):
    return (new(count * np.dtype(dtype).itemsize + 1, dtype="u1") & 0x3F).eval()[1:].view(dtype)


def sum_and_terms(x):
    terms = x * x
    return terms.sum(), terms


def centred_in_place(x, axis):
    x -= x.mean(axis, keepdims=True)
    return x


def updated(w, g):
    before = w * 2
    w -= 0.1 * (g + 0.01 * w)
    return w, before


def looked_up_in_place(table, index):
    index = (abs(index) % len(table)).eval()
    index[...] = (table * 10**6)[index]
    return index


def math(x, y):
    return ms.sin(x * 1e6) + ms.log(abs(y)), ms.tanh(x) ** y, x % y, ms.erf(x) / ms.arctan2(x, y)


# By name: the kernels that it runs last, and the expression.
CASES = {
    "no axes": ("elements", lambda new: new() * new() + 1),
    "contiguous": ("vectors", lambda new: new(1024) - 0.1 * new(1024)),
    "ragged end": ("vectors", lambda new: new(2051) * new(2051) + 3),
    "shorter than a vector": ("vectors", lambda new: new(3) + 1),
    "padded rows": (
        "vectors",
        lambda new: ms.add(x := padded(new(5, 3, 37)), new(5, 1, 1) * padded(new(3, 37)), out=x),
    ),
    "bytes": ("vectors", lambda new: new(1000, dtype="u1") + new(1000, dtype="u1")),
    "mixed widths": ("vectors", lambda new: new(999, dtype="i2") * new(999, dtype="f8") > new(999, dtype="?")),
    "halves": ("vectors", lambda new: (new(77, dtype="f2") * 3, new(77, dtype=BFLOAT16) * new(77, dtype=BFLOAT16))),
    "doubles to halves": ("vectors", lambda new: new(515, dtype="f8").astype("f2")),
    "several outputs in place": ("vectors", lambda new: updated(new(4100), new(4100))),
    "positions": ("vectors", lambda new: ms.tri(40, 64, 3, "f4", device=new().device) * new(40, 64)),
    "math": ("vectors", lambda new: math(new(300), new(300))),
    "math on doubles": ("elements", lambda new: math(new(301, dtype="f8")[1:], new(300, dtype="f8"))),
    "integer division": ("elements", lambda new: divmod(new(7, 33, dtype="i8") << 50, new(33, dtype="i8"))),
    "odd offset": ("elements", lambda new: (x := new(3001))[1:] + x[:-1]),
    "any strides": ("elements", lambda new: new(7, 9, 10, 11)[::-1, 1:, ::3, ::-2] + new(8, 1, 6, dtype="i4")),
    "seven axes": ("elements", lambda new: new(2, 3, 2, 3, 2, 3, 2) + new(2, 3, 2, 3, 2, 3, 2).T),
    "three channels": ("flat_vectors", lambda new: (new(31, 33, 3, dtype="u1").astype("f4") / 255 - new(3)) / new(3)),
    "odd rows in place": ("flat_vectors", lambda new: ms.add(x := new(7, 5, 33), new(7, 1, 1) * new(33), out=x)),
    "odd rows of doubles": ("elements", lambda new: new(31, 33, dtype="f8") - new(33)),
    "misaligned": ("elements", lambda new: misaligned(new, "f8", 50) + misaligned(new, "i2", 50)),
    "complex moves": ("elements", lambda new: ms.where(new(9, 1) > 0, new(9, 5, dtype="c16")[:, ::-1], 2j)),
    "complex quotients": ("vectors", lambda new: new(99, dtype="c8") / (new(99, dtype="c8") + new(99, dtype="i2"))),
    "long doubles": ("elements", lambda new: new(9, 5, dtype="G").T.copy()),
    "gather": ("elements", lambda new: new(100, 7)[new(9, 30, dtype="i4")] * 2),
    "gather in place": ("elements", lambda new: looked_up_in_place(new(10, dtype="i8"), new(1300, dtype="i8"))),
    "transposed": ("tiles", lambda new: new(70, 45) + 2 * new(45, 70).T),
    "transposed batch": ("tiles", lambda new: new(33, 3, 17, dtype="u1").T.copy()),
    "five transposed": ("tiles", lambda new: sum((new(40, 16, dtype="f8").T for _ in range(5)), new(16, 40))),
    "short rows": ("lanes", lambda new: new(37, 45).sum(1)),
    "rows of two chains": ("lanes", lambda new: (new(19, 300, dtype="f8") * new(300)).sum(1)),
    "rows of a piece": ("lanes", lambda new: ((x := new(3, 4096)).sum(1), x.max(1), (x > 0).sum(1))),
    "rows of three pieces": ("lanes", lambda new: (new(2, 9001) / 400 + 1).prod(1)),
    "padded sum": ("lanes", lambda new: padded(new(30, 5, 7)).sum()),
    "channel means": ("lanes", lambda new: new(20, 21, 3).mean((0, 1))),
    "argmax": ("lanes", lambda new: new(11, 700, dtype="i1").argmax(1)),
    "complex sum": ("lanes_pieces lanes", lambda new: (new(20_000, dtype="i4") + 1j).sum()),
    "long sum": ("lanes_pieces lanes", lambda new: sum_and_terms(new(150_001))),
    "long rows": ("lanes_pieces lanes", lambda new: (x := new(3, 20_000, dtype="f8")).min(1) - x.sum(1) * new(3)),
    "softmax": ("lanes", lambda new: softmax(new(21, 100), 1)),
    "softmax of two pieces": ("lanes", lambda new: softmax(new(3, 4097), 1)),
    "softmax of four pieces": ("lanes", lambda new: softmax(new(2, 13_001), 1)),
    "softmax of five terms": ("chains", lambda new: softmax(new(300, 5), 1)),
    "softmax of 18 pieces": ("lanes", lambda new: softmax(new(4, 70_001), 1)),
    "standardised": ("lanes", lambda new: standardised(new(5, 1500, dtype="f8"), 1)),
    "centred in place": ("lanes", lambda new: centred_in_place(new(9, 600), 1)),
    "three terms": ("chains", lambda new: new(400, 3).sum(1)),
    "windows": ("chains", lambda new: ms.as_strided(new(20, 20), (9, 9, 3, 3), (160, 8, 80, 4)).max((2, 3))),
    "pairwise": ("chains", lambda new: ms.sqrt(((new(30, 1, 16, dtype="f8") - new(17, 16)) ** 2).sum(2))),
    "columns": ("chains", lambda new: new(200, 300).sum(0)),
    "long columns": ("chains_pieces chains", lambda new: new(3, 1000, 9).var(1)),
    "very long columns": ("chains_pieces chains_pieces chains", lambda new: ((x := new(66_000, 8)).sum(0), x.max(0))),
    "softmax of columns": ("chains", lambda new: softmax(new(1000, 9), 0)),
    "columns centred in place": ("chains", lambda new: centred_in_place(new(50, 333), 0)),
}


def run_case(name, device):
    """Return a case's results, evaluated together."""
    results = CASES[name][1](maker(device))
    results = results if isinstance(results, tuple) else (results,)
    ms.eval(*results)
    return results
