"""The fourteen workloads that the speed targets are stated on.

The numba loops index row slices from zero where they can: numba checks any other index for wraparound, and the check
keeps a loop from vectorising.
"""

import numpy as np

from bench.workload import Array, Draw, Formulas, Namespace, f32, f64, matrices, prange, vectors, workload


@workload(vectors(f32, 2), exact=True)
def sgd(xp: Namespace, w: Array, g: Array) -> Array:
    return w - 0.1 * (g + 0.01 * w)


@sgd.version("numba")
def _(w: Array, g: Array, out: Array) -> None:
    for i in prange(w.size):
        out[i] = w[i] - f32(0.1) * (g[i] + f32(0.01) * w[i])


@sgd.version("numexpr")
def _(ne: Formulas, w: Array, g: Array) -> Array:
    return ne["w, g: w - 0.1*(g + 0.01*w)"](w, g)


@workload(vectors(f64, 2), exact=True)
def compare(xp: Namespace, a: Array, b: Array) -> Array:
    return a * b - 4.1 * a > 2.5 * b - 4


@compare.version("numba")
def _(a: Array, b: Array, out: Array) -> None:
    for i in prange(a.size):
        out[i] = a[i] * b[i] - 4.1 * a[i] > 2.5 * b[i] - 4


@compare.version("numexpr")
def _(ne: Formulas, a: Array, b: Array) -> Array:
    return ne["a, b: a*b - 4.1*a > 2.5*b - 4"](a, b)


@workload(vectors(f32), exact=True)
def horner(xp: Namespace, x: Array) -> Array:
    return (((((((0.1 * x + 0.2) * x + 0.3) * x + 0.4) * x + 0.5) * x + 0.6) * x + 0.7) * x + 0.8) * x + 0.9


@horner.version("numba")
def _(x: Array, out: Array) -> None:
    for i in prange(x.size):
        t = x[i]
        high = (((f32(0.1) * t + f32(0.2)) * t + f32(0.3)) * t + f32(0.4)) * t + f32(0.5)
        out[i] = (((high * t + f32(0.6)) * t + f32(0.7)) * t + f32(0.8)) * t + f32(0.9)


@horner.version("numexpr")
def _(ne: Formulas, x: Array) -> Array:
    return ne["x: (((((((0.1*x + 0.2)*x + 0.3)*x + 0.4)*x + 0.5)*x + 0.6)*x + 0.7)*x + 0.8)*x + 0.9"](x)


@workload(vectors(f32))
def gelu(xp: Namespace, x: Array) -> Array:
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


@gelu.version("numba")
def _(x: Array, out: Array) -> None:
    for i in prange(x.size):
        t = x[i]
        out[i] = f32(0.5) * t * (f32(1) + np.tanh(f32(0.7978845608) * (t + f32(0.044715) * t * t * t)))


@gelu.version("numexpr")
def _(ne: Formulas, x: Array) -> Array:
    return ne["x: 0.5*x*(1 + tanh(0.7978845608*(x + 0.044715*x*x*x)))"](x)


@workload(vectors(f64, 4))
def haversine(xp: Namespace, lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    h = xp.sin((lat2 - lat1) / 2) ** 2 + xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) / 2) ** 2
    return 12742.0 * xp.arcsin(xp.sqrt(h))


@haversine.version("numba")
def _(lat1: Array, lon1: Array, lat2: Array, lon2: Array, out: Array) -> None:
    for i in prange(lat1.size):
        north, east = np.sin((lat2[i] - lat1[i]) / 2), np.sin((lon2[i] - lon1[i]) / 2)
        out[i] = 12742.0 * np.arcsin(np.sqrt(north * north + np.cos(lat1[i]) * np.cos(lat2[i]) * (east * east)))


@haversine.version("numexpr")
def _(ne: Formulas, lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    distance = ne["a, b, c, d: 12742.0*arcsin(sqrt(sin((c - a)/2)**2 + cos(a)*cos(c)*sin((d - b)/2)**2))"]
    return distance(lat1, lon1, lat2, lon2)


@workload(vectors(f64, 2))
def logloss(xp: Namespace, z: Array, y: Array) -> Array:
    p = 1 / (1 + xp.exp(-z))
    return -(y * xp.log(p) + (1 - y) * xp.log(1 - p))


@logloss.version("numba")
def _(z: Array, y: Array, out: Array) -> None:
    for i in prange(z.size):
        p = 1 / (1 + np.exp(-z[i]))
        out[i] = -(y[i] * np.log(p) + (1 - y[i]) * np.log(1 - p))


@logloss.version("numexpr")
def _(ne: Formulas, z: Array, y: Array) -> Array:
    return ne["z, y: -(y*log(1/(1 + exp(-z))) + (1 - y)*log(1 - 1/(1 + exp(-z))))"](z, y)


@workload(vectors(f32, 4), exact=True)
def adam(xp: Namespace, w: Array, g: Array, m: Array, v: Array) -> tuple[Array, Array, Array]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return w - 0.001 * m / (xp.sqrt(v) + 1e-8), m, v  # bias correction is a scalar, folded into the step size


@adam.version("numba")
def _(w: Array, g: Array, m: Array, v: Array, new_w: Array, new_m: Array, new_v: Array) -> None:
    for i in prange(w.size):
        first = f32(0.9) * m[i] + f32(0.1) * g[i]
        second = f32(0.999) * v[i] + f32(0.001) * g[i] * g[i]
        new_w[i] = w[i] - f32(0.001) * first / (np.sqrt(second) + f32(1e-8))
        new_m[i] = first
        new_v[i] = second


@adam.version("numexpr")
def _(ne: Formulas, w: Array, g: Array, m: Array, v: Array) -> tuple[Array, Array, Array]:
    m = ne["m, g: 0.9*m + 0.1*g"](m, g)
    v = ne["v, g: 0.999*v + 0.001*g*g"](v, g)
    return ne["w, m, v: w - 0.001*m/(sqrt(v) + 1e-8)"](w, m, v), m, v


@workload(matrices(f64), exact=True)
def stencil(xp: Namespace, u: Array) -> Array:
    return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


@stencil.version("numba")
def _(u: Array, out: Array) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = 0.2 * (u[i + 1, j + 1] + u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2])


@stencil.version("numexpr")
def _(ne: Formulas, u: Array) -> Array:
    average = ne["c, n, s, w, e: 0.2*(c + n + s + w + e)"]
    return average(u[1:-1, 1:-1], u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:])


@workload(lambda draw: [draw.uniform(f32, *draw.grid()), draw.uniform(f32, *draw.grid()[::-1])], exact=True)
def transposed(xp: Namespace, a: Array, b: Array) -> Array:
    return a + 2 * b.T


@transposed.version("numba")
def _(a: Array, b: Array, out: Array) -> None:
    rows, cols = a.shape
    for band in prange((rows + 63) // 64):  # tiles, so that the lines of b are reused while they are in cache
        for left in range(0, cols, 256):
            for i in range(band * 64, min(band * 64 + 64, rows)):
                row, column, target = a[i, left : left + 256], b[left : left + 256, i], out[i, left : left + 256]
                for j in range(row.size):
                    target[j] = row[j] + f32(2) * column[j]


@transposed.version("numexpr")
def _(ne: Formulas, a: Array, b: Array) -> Array:
    return ne["a, b: a + 2*b"](a, b.T)


def _photo(draw: Draw) -> list[Array]:
    return [draw.integers(np.uint8, 0, 256, *draw.grid(3), 3), draw.uniform(f32, 3), draw.uniform(f32, 3)]


@workload(_photo, exact=True)
def image(xp: Namespace, img: Array, mean: Array, std: Array) -> Array:
    return (xp.astype(img, xp.float32) / 255 - mean) / std


@image.version("numba")
def _(img: Array, mean: Array, std: Array, out: Array) -> None:
    source, target = img.ravel(), out.ravel()
    m0, m1, m2, s0, s1, s2 = mean[0], mean[1], mean[2], std[0], std[1], std[2]
    for i in prange(source.size // 3):
        r, g, b = np.uintp(3 * i), np.uintp(3 * i + 1), np.uintp(3 * i + 2)
        target[r] = (f32(source[r]) / f32(255) - m0) / s0
        target[g] = (f32(source[g]) / f32(255) - m1) / s1
        target[b] = (f32(source[b]) / f32(255) - m2) / s2


@image.version("numexpr")
def _(ne: Formulas, img: Array, mean: Array, std: Array) -> Array:
    return ne["img, mean, std: (img/255.0 - mean)/std"](img, mean, std)


@workload(vectors(f32, 2), sums=True)
def sqdist(xp: Namespace, a: Array, b: Array) -> Array:
    return ((a - b) ** 2).sum()


@sqdist.version("numba")
def _(a: Array, b: Array) -> float:
    total = 0.0
    for block in prange((a.size + 4095) // 4096):  # one float32 sum of 1e7 terms would drift from NumPy's
        x, y = a[block * 4096 : block * 4096 + 4096], b[block * 4096 : block * 4096 + 4096]
        partial = f32(0)
        for i in range(x.size):
            partial += (x[i] - y[i]) * (x[i] - y[i])
        total += partial
    return total


@sqdist.version("numexpr")
def _(ne: Formulas, a: Array, b: Array) -> Array:
    return ne["a, b: (a - b)**2"](a, b).sum()  # numexpr's own reductions are serial, and slower than NumPy's


@workload(matrices(f32), sums=True)
def softmax(xp: Namespace, x: Array) -> Array:
    e = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


@softmax.version("numba")
def _(x: Array, out: Array) -> None:
    rows, cols = x.shape
    for i in prange(rows):
        top, total = x[i, 0], f32(0)
        for j in range(cols):
            top = max(top, x[i, j])
        for j in range(cols):
            out[i, j] = np.exp(x[i, j] - top)
        for j in range(cols):
            total += out[i, j]
        for j in range(cols):
            out[i, j] /= total


@softmax.version("numexpr")
def _(ne: Formulas, x: Array) -> Array:
    e = ne["x, top: exp(x - top)"](x, x.max(axis=1, keepdims=True))
    e /= e.sum(axis=1, keepdims=True)
    return e


@workload(matrices(f32), sums=True)
def layernorm(xp: Namespace, x: Array) -> Array:
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / xp.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5)


@layernorm.version("numba")
def _(x: Array, out: Array) -> None:
    rows, cols = x.shape
    for i in prange(rows):
        total, squares = f32(0), f32(0)
        for j in range(cols):
            total += x[i, j]
        mean = total / f32(cols)
        for j in range(cols):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        spread = np.sqrt(squares / f32(cols) + f32(1e-5))
        for j in range(cols):
            out[i, j] = (x[i, j] - mean) / spread


@layernorm.version("numexpr")
def _(ne: Formulas, x: Array) -> Array:
    mean = x.mean(axis=1, keepdims=True)
    variance = ne["x, mean: (x - mean)**2"](x, mean).mean(axis=1, keepdims=True)
    return ne["x, mean, spread: (x - mean)/spread"](x, mean, np.sqrt(variance + 1e-5))


@workload(lambda draw: [draw.uniform(f64, points, 16) for points in draw.grid(16)], sums=True)
def pairwise(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.sqrt(((x[:, None] - y[None]) ** 2).sum(axis=2))


@pairwise.version("numba")
def _(x: Array, y: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        for j in range(y.shape[0]):
            total = 0.0
            for k in range(x.shape[1]):
                total += (x[i, k] - y[j, k]) * (x[i, k] - y[j, k])
            out[i, j] = np.sqrt(total)


@pairwise.version("numexpr")
def _(ne: Formulas, x: Array, y: Array) -> Array:
    return np.sqrt(ne["x, y: (x - y)**2"](x[:, None], y[None]).sum(axis=2))
