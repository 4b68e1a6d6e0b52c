"""Ten more expressions, with short axes, slices and nested reductions."""

import numpy as np

from bench.workload import Array, Draw, Formulas, Namespace, f32, f64, matrices, prange, vectors, workload


@workload(vectors(f64, 3))
def mortgage(xp: Namespace, principal: Array, rate: Array, term: Array) -> Array:
    monthly = rate / 120
    return principal * monthly / (1 - (1 + monthly) ** (-240 * term))


@mortgage.version("numba")
def _(principal: Array, rate: Array, term: Array, out: Array) -> None:
    for i in prange(rate.size):
        monthly = rate[i] / 120
        out[i] = principal[i] * monthly / (1 - (1 + monthly) ** (-240 * term[i]))


@mortgage.version("numexpr")
def _(ne: Formulas, principal: Array, rate: Array, term: Array) -> Array:
    return ne["p, r, t: p*(r/120)/(1 - (1 + r/120)**(-240*t))"](principal, rate, term)


@workload(lambda draw: [draw.uniform(f32, *draw.box()), draw.uniform(f32, *draw.box()[:2])], sums=True)
def token_pool(xp: Namespace, tokens: Array, weights: Array) -> Array:
    return (tokens * weights[:, :, None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)


@token_pool.version("numba")
def _(tokens: Array, weights: Array, out: Array) -> None:
    batch, length, width = tokens.shape
    for i in prange(batch):
        total = f32(0)
        for k in range(width):
            out[i, k] = 0
        for j in range(length):
            weight = weights[i, j]
            total += weight
            for k in range(width):
                out[i, k] += tokens[i, j, k] * weight
        for k in range(width):
            out[i, k] /= total


@token_pool.version("numexpr")
def _(ne: Formulas, tokens: Array, weights: Array) -> Array:
    return ne["t, w: t*w"](tokens, weights[:, :, None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)


@workload(matrices(f64), sums=True)
def sharpe(xp: Namespace, prices: Array) -> Array:
    returns = prices[:, 1:] / prices[:, :-1] - 1
    return 15.87 * returns.mean(axis=1) / xp.std(returns, axis=1)


@sharpe.version("numba")
def _(prices: Array, out: Array) -> None:
    days = prices.shape[1] - 1
    for i in prange(prices.shape[0]):
        total, squares = 0.0, 0.0
        for j in range(days):
            change = prices[i, j + 1] / prices[i, j] - 1
            total += change
            squares += change * change
        mean = total / days
        out[i] = 15.87 * mean / np.sqrt(squares / days - mean * mean)


@sharpe.version("numexpr")
def _(ne: Formulas, prices: Array) -> Array:
    returns = ne["today, before: today/before - 1"](prices[:, 1:], prices[:, :-1])
    mean = returns.mean(axis=1)
    return 15.87 * mean / np.sqrt(ne["r, mean: (r - mean)**2"](returns, mean[:, None]).mean(axis=1))


@workload(lambda draw: [draw.uniform(f32, max(draw.size // 32, 1), 4), draw.uniform(f32, 8, 4)])
def nearest_centre(xp: Namespace, points: Array, centres: Array) -> Array:
    return xp.abs(points[:, None] - centres).sum(axis=2).argmin(axis=1)


@nearest_centre.version("numba")
def _(points: Array, centres: Array, out: Array) -> None:
    for i in prange(points.shape[0]):
        best, least = 0, f32(np.inf)
        for j in range(centres.shape[0]):
            distance = f32(0)
            for k in range(4):
                distance += abs(points[i, k] - centres[j, k])
            if distance < least:
                best, least = j, distance
        out[i] = best


@nearest_centre.version("numexpr")
def _(ne: Formulas, points: Array, centres: Array) -> Array:
    return ne["p, c: abs(p - c)"](points[:, None], centres).sum(axis=2).argmin(axis=1)


@workload(lambda draw: [draw.integers(np.uint8, 0, 256, *(2 * n for n in draw.grid(4)))], exact=True)
def thumbnail(xp: Namespace, img: Array) -> Array:
    wide = xp.astype(img, xp.int16)
    return xp.astype((wide[::2, ::2] + wide[::2, 1::2] + wide[1::2, ::2] + wide[1::2, 1::2] + 2) // 4, xp.uint8)


@thumbnail.version("numba")
def _(img: Array, out: Array) -> None:
    for i in prange(out.shape[0]):
        upper, lower = img[2 * i], img[2 * i + 1]
        for j in range(out.shape[1]):
            left, right = np.uintp(2 * j), np.uintp(2 * j + 1)
            out[i, j] = (upper[left] + upper[right] + lower[left] + lower[right] + np.uint8(2)) // np.uint8(4)


@thumbnail.version("numexpr")
def _(ne: Formulas, img: Array) -> Array:
    average = ne["a, b, c, d: (a + b + c + d + 2) >> 2"]
    return average(img[::2, ::2], img[::2, 1::2], img[1::2, ::2], img[1::2, 1::2]).astype(np.uint8)


@workload(lambda draw: [draw.uniform(f32, draw.size), draw.uniform(f64, draw.size)], exact=True)
def even_part(xp: Namespace, signal: Array, window: Array) -> Array:
    return 0.5 * (signal + signal[::-1]) * window


@even_part.version("torch")
def _(xp: Namespace, signal: Array, window: Array) -> Array:
    return 0.5 * (signal + signal.flip(0)) * window  # PyTorch has no negative steps


@even_part.version("numba")
def _(signal: Array, window: Array, out: Array) -> None:
    last = signal.size - 1
    for i in prange(signal.size):
        out[i] = f32(0.5) * (signal[i] + signal[np.uintp(last - i)]) * window[i]


@even_part.version("numexpr")
def _(ne: Formulas, signal: Array, window: Array) -> Array:
    return ne["a, b, window: 0.5*(a + b)*window"](signal, signal[::-1], window)


def _dates(draw: Draw) -> list[Array]:
    return [draw.integers(np.int32, low, high, draw.size) for low, high in ((1900, 2100), (3, 15), (1, 29))]


@workload(_dates, exact=True)
def weekday(xp: Namespace, year: Array, month: Array, day: Array) -> Array:
    return (day + 13 * (month + 1) // 5 + year + year // 4 - year // 100 + year // 400) % 7  # Zeller's congruence


@weekday.version("numba")
def _(year: Array, month: Array, day: Array, out: Array) -> None:
    for i in prange(year.size):
        y, shift = year[i], np.int32(13 * (month[i] + 1)) // 5
        out[i] = np.int32(day[i] + shift + y + y // 4 - y // 100 + y // 400) % 7


@weekday.version("numexpr")
def _(ne: Formulas, year: Array, month: Array, day: Array) -> Array:
    return ne["y, m, d: (d + 13*(m + 1)//5 + y + y//4 - y//100 + y//400) % 7"](year, month, day)


@workload(matrices(f32), exact=True)
def edges(xp: Namespace, img: Array) -> Array:
    across = img[1:-1, 2:] - img[1:-1, :-2]
    down = img[2:, 1:-1] - img[:-2, 1:-1]
    strength = xp.sqrt(across**2 + down**2)
    return xp.astype(xp.where(strength > 0.4, 180 * strength, 0), xp.uint8)


@edges.version("numba")
def _(img: Array, out: Array) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            across, down = img[i + 1, j + 2] - img[i + 1, j], img[i + 2, j + 1] - img[i, j + 1]
            strength = np.sqrt(across * across + down * down)
            out[i, j] = np.uint8(f32(180) * strength if strength > f32(0.4) else f32(0))


@edges.version("numexpr")
def _(ne: Formulas, img: Array) -> Array:
    gradient = ne["e, w, s, n: sqrt((e - w)**2 + (s - n)**2)"]
    strength = gradient(img[1:-1, 2:], img[1:-1, :-2], img[2:, 1:-1], img[:-2, 1:-1])
    return ne["s: where(s > 0.4, 180*s, 0)"](strength).astype(np.uint8)


@workload(matrices(f32, 2), sums=True)
def divergence(xp: Namespace, p: Array, q: Array) -> Array:
    return (p * xp.log(p / q) - p + q).sum(axis=0)


@divergence.version("numba")
def _(p: Array, q: Array, out: Array) -> None:
    for band in prange((out.size + 79) // 80):
        left, right = band * 80, band * 80 + 80
        total = out[left:right]
        for j in range(total.size):
            total[j] = 0
        for i in range(p.shape[0]):
            a, b = p[i, left:right], q[i, left:right]
            for j in range(total.size):
                total[j] += a[j] * np.log(a[j] / b[j]) - a[j] + b[j]


@divergence.version("numexpr")
def _(ne: Formulas, p: Array, q: Array) -> Array:
    return ne["p, q: p*log(p/q) - p + q"](p, q).sum(axis=0)


def _oscillators(draw: Draw) -> list[Array]:
    modes, samples = draw.grid()
    return [draw.uniform(f32, modes), draw.uniform(f32, modes), draw.uniform(f32, samples)]


@workload(_oscillators)
def ringdown(xp: Namespace, damping: Array, frequency: Array, t: Array) -> Array:
    return xp.exp(-damping[:, None] * t) * xp.cos(6.2831853 * frequency[:, None] * t)


@ringdown.version("numba")
def _(damping: Array, frequency: Array, t: Array, out: Array) -> None:
    for i in prange(damping.size):
        decay, omega = -damping[i], f32(6.2831853) * frequency[i]
        for j in range(t.size):
            out[i, j] = np.exp(decay * t[j]) * np.cos(omega * t[j])


@ringdown.version("numexpr")
def _(ne: Formulas, damping: Array, frequency: Array, t: Array) -> Array:
    return ne["decay, omega, t: exp(decay*t)*cos(omega*t)"](-damping[:, None], 6.2831853 * frequency[:, None], t)
