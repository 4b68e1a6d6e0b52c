"""Ten expressions of other kinds than the gauntlet's, to show whether its ratios carry over to unseen code."""

import numpy as np

from bench.workload import Array, Draw, Formulas, Namespace, f32, f64, matrices, prange, vectors, workload


@workload(vectors(f64, 3))
def black_scholes(xp: Namespace, spot: Array, strike: Array, years: Array) -> Array:
    def cdf(d: Array) -> Array:  # a rational approximation, since NumPy has no erf
        k = 1 / (1 + 0.33267 * xp.abs(d))
        tail = 0.39894228 * xp.exp(-0.5 * d * d) * k * (0.4361836 + k * (-0.1201676 + k * 0.937298))
        return xp.where(d > 0, 1 - tail, tail)

    spread = 0.3 * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + 0.065 * years) / spread
    return spot * cdf(d1) - strike * xp.exp(-0.02 * years) * cdf(d1 - spread)


@black_scholes.version("numba")
def _(spot: Array, strike: Array, years: Array, out: Array) -> None:
    def cdf(d: float) -> float:
        k = 1 / (1 + 0.33267 * abs(d))
        tail = 0.39894228 * np.exp(-0.5 * d * d) * k * (0.4361836 + k * (-0.1201676 + k * 0.937298))
        return 1 - tail if d > 0 else tail

    for i in prange(spot.size):
        spread = 0.3 * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
        out[i] = spot[i] * cdf(d1) - strike[i] * np.exp(-0.02 * years[i]) * cdf(d1 - spread)


@black_scholes.version("numexpr")
def _(ne: Formulas, spot: Array, strike: Array, years: Array) -> Array:
    def tail(d: Array) -> Array:
        k = ne["d: 1/(1 + 0.33267*abs(d))"](d)
        return ne["d, k: 0.39894228*exp(-0.5*d*d)*k*(0.4361836 + k*(-0.1201676 + k*0.937298))"](d, k)

    d1 = ne["s, x, t: (log(s/x) + 0.065*t)/(0.3*sqrt(t))"](spot, strike, years)
    d2 = ne["d, t: d - 0.3*sqrt(t)"](d1, years)
    price = ne["s, x, t, d1, d2, p, q: s*where(d1 > 0, 1 - p, p) - x*exp(-0.02*t)*where(d2 > 0, 1 - q, q)"]
    return price(spot, strike, years, d1, d2, tail(d1), tail(d2))


@workload(matrices(f32), sums=True)
def standardise(xp: Namespace, x: Array) -> Array:
    return (x - x.mean(axis=0)) / xp.sqrt(xp.var(x, axis=0) + 1e-5)


@standardise.version("numba")
def _(x: Array, out: Array) -> None:
    rows, cols = x.shape
    mean, spread = np.empty(cols, f32), np.empty(cols, f32)
    for band in prange((cols + 255) // 256):
        left, right = band * 256, band * 256 + 256
        m, s = mean[left:right], spread[left:right]
        for j in range(m.size):
            m[j] = s[j] = 0
        for i in range(rows):
            row = x[i, left:right]
            for j in range(m.size):
                m[j] += row[j]
        for j in range(m.size):
            m[j] /= f32(rows)
        for i in range(rows):
            row = x[i, left:right]
            for j in range(m.size):
                s[j] += (row[j] - m[j]) * (row[j] - m[j])
        for j in range(m.size):
            s[j] = np.sqrt(s[j] / f32(rows) + f32(1e-5))
    for i in prange(rows):
        for j in range(cols):
            out[i, j] = (x[i, j] - mean[j]) / spread[j]


@standardise.version("numexpr")
def _(ne: Formulas, x: Array) -> Array:
    mean = x.mean(axis=0)
    variance = ne["x, mean: (x - mean)**2"](x, mean).mean(axis=0)
    return ne["x, mean, spread: (x - mean)/spread"](x, mean, np.sqrt(variance + 1e-5))


@workload(lambda draw: [draw.uniform(f32, draw.size // 3, 3)])
def unit_vectors(xp: Namespace, v: Array) -> Array:
    return v / xp.sqrt((v * v).sum(axis=1, keepdims=True))


@unit_vectors.version("numba")
def _(v: Array, out: Array) -> None:
    source, target = v.ravel(), out.ravel()
    for i in prange(v.shape[0]):
        a, b, c = np.uintp(3 * i), np.uintp(3 * i + 1), np.uintp(3 * i + 2)
        x, y, z = source[a], source[b], source[c]
        length = np.sqrt(x * x + y * y + z * z)
        target[a], target[b], target[c] = x / length, y / length, z / length


@unit_vectors.version("numexpr")
def _(ne: Formulas, v: Array) -> Array:
    length = ne["x, y, z: sqrt(x*x + y*y + z*z)"](v[:, 0], v[:, 1], v[:, 2])
    return ne["v, length: v/length"](v, length[:, None])


@workload(lambda draw: [draw.uniform(f32, *draw.box())], exact=True)
def heat3d(xp: Namespace, u: Array) -> Array:
    centre = u[1:-1, 1:-1, 1:-1]
    around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
    return centre + 0.1 * (around + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:] - 6 * centre)


@heat3d.version("numba")
def _(u: Array, out: Array) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                centre = u[i + 1, j + 1, k + 1]
                around = u[i, j + 1, k + 1] + u[i + 2, j + 1, k + 1] + u[i + 1, j, k + 1] + u[i + 1, j + 2, k + 1]
                around = around + u[i + 1, j + 1, k] + u[i + 1, j + 1, k + 2]
                out[i, j, k] = centre + f32(0.1) * (around - f32(6) * centre)


@heat3d.version("numexpr")
def _(ne: Formulas, u: Array) -> Array:
    m = slice(1, -1)
    step = ne["c, a, b, n, s, w, e: c + 0.1*(a + b + n + s + w + e - 6*c)"]
    return step(u[m, m, m], u[:-2, m, m], u[2:, m, m], u[m, :-2, m], u[m, 2:, m], u[m, m, :-2], u[m, m, 2:])


@workload(lambda draw: [draw.integers(np.int64, 0, 2**31, draw.size)], exact=True)
def clock(xp: Namespace, seconds: Array) -> tuple[Array, Array]:
    return seconds // 3600 % 24, seconds // 60 % 60


@clock.version("numba")
def _(seconds: Array, hour: Array, minute: Array) -> None:
    for i in prange(seconds.size):
        t = seconds[i]
        hour[i], minute[i] = t // 3600 % 24, t // 60 % 60


@clock.version("numexpr")
def _(ne: Formulas, seconds: Array) -> tuple[Array, Array]:
    return ne["t: t // 3600 % 24"](seconds), ne["t: t // 60 % 60"](seconds)


@workload(lambda draw: [draw.integers(np.uint8, 0, 256, *draw.grid(3), 3)], exact=True)
def greyscale(xp: Namespace, img: Array) -> Array:
    rgb = xp.astype(img, xp.int32)
    return xp.astype((77 * rgb[..., 0] + 150 * rgb[..., 1] + 29 * rgb[..., 2] + 128) >> 8, xp.uint8)


@greyscale.version("numba")
def _(img: Array, out: Array) -> None:
    source, target = img.ravel(), out.ravel()
    for i in prange(target.size):
        r, g, b = source[np.uintp(3 * i)], source[np.uintp(3 * i + 1)], source[np.uintp(3 * i + 2)]
        target[i] = (77 * r + 150 * g + 29 * b + 128) >> 8


@greyscale.version("numexpr")
def _(ne: Formulas, img: Array) -> Array:
    return ne["r, g, b: (77*r + 150*g + 29*b + 128) >> 8"](img[..., 0], img[..., 1], img[..., 2]).astype(np.uint8)


@workload(lambda draw: [draw.uniform(f32, *draw.grid()), draw.uniform(f32, draw.grid()[1])], exact=True)
def predict(xp: Namespace, scores: Array, prior: Array) -> Array:
    return (scores * prior).argmax(axis=1)


@predict.version("numba")
def _(scores: Array, prior: Array, out: Array) -> None:
    for i in prange(scores.shape[0]):
        best, top = 0, scores[i, 0] * prior[0]
        for j in range(prior.size):
            score = scores[i, j] * prior[j]
            if score > top:
                best, top = j, score
        out[i] = best


@predict.version("numexpr")
def _(ne: Formulas, scores: Array, prior: Array) -> Array:
    return ne["scores, prior: scores*prior"](scores, prior).argmax(axis=1)


@workload(vectors(f64, 2), sums=True)
def huber(xp: Namespace, predicted: Array, observed: Array) -> Array:
    error = xp.abs(predicted - observed)
    return xp.where(error < 0.3, 0.5 * error**2, 0.3 * (error - 0.15)).mean()


@huber.version("numba")
def _(predicted: Array, observed: Array) -> float:
    total = 0.0
    for i in prange(predicted.size):
        error = abs(predicted[i] - observed[i])
        total += 0.5 * error * error if error < 0.3 else 0.3 * (error - 0.15)
    return total / predicted.size


@huber.version("numexpr")
def _(ne: Formulas, predicted: Array, observed: Array) -> Array:
    return ne["p, y: where(abs(p - y) < 0.3, 0.5*abs(p - y)**2, 0.3*(abs(p - y) - 0.15))"](predicted, observed).mean()


@workload(vectors(f64))
def lennard_jones(xp: Namespace, r: Array) -> Array:
    return 3.984 * ((0.34 / r) ** 12 - (0.34 / r) ** 6)


@lennard_jones.version("numba")
def _(r: Array, out: Array) -> None:
    for i in prange(r.size):
        out[i] = 3.984 * ((0.34 / r[i]) ** 12 - (0.34 / r[i]) ** 6)


@lennard_jones.version("numexpr")
def _(ne: Formulas, r: Array) -> Array:
    return ne["r: 3.984*((0.34/r)**12 - (0.34/r)**6)"](r)


def _quantised(draw: Draw) -> list[Array]:
    rows, cols = draw.grid()
    return [draw.integers(np.int8, -128, 128, rows, cols), draw.uniform(f32, rows), draw.uniform(f32, cols)]


@workload(_quantised, exact=True)
def dequantise(xp: Namespace, q: Array, scale: Array, bias: Array) -> Array:
    return xp.maximum(q * scale[:, None] + bias, 0)


@dequantise.version("numba")
def _(q: Array, scale: Array, bias: Array, out: Array) -> None:
    for i in prange(q.shape[0]):
        factor = scale[i]
        for j in range(q.shape[1]):
            out[i, j] = max(f32(q[i, j]) * factor + bias[j], f32(0))


@dequantise.version("numexpr")
def _(ne: Formulas, q: Array, scale: Array, bias: Array) -> Array:
    return ne["q, scale, bias: where(q*scale + bias < 0, 0, q*scale + bias)"](q, scale[:, None], bias)
