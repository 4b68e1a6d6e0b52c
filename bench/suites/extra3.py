"""Ten expressions of the gauntlet's kinds. They measure untuned code, so time them only after tuning on the others."""

import numpy as np

from bench.workload import Array, Draw, Formulas, Namespace, f32, f64, matrices, prange, vectors, workload


@workload(vectors(f32, 3), exact=True)
def rmsprop(xp: Namespace, w: Array, g: Array, power: Array) -> tuple[Array, Array]:
    power = 0.95 * power + 0.05 * g * g
    return w - 0.01 * g / xp.sqrt(power + 1e-6), power


@rmsprop.version("numba")
def _(w: Array, g: Array, power: Array, new_w: Array, new_power: Array) -> None:
    for i in prange(w.size):
        mean = f32(0.95) * power[i] + f32(0.05) * g[i] * g[i]
        new_w[i] = w[i] - f32(0.01) * g[i] / np.sqrt(mean + f32(1e-6))
        new_power[i] = mean


@rmsprop.version("numexpr")
def _(ne: Formulas, w: Array, g: Array, power: Array) -> tuple[Array, Array]:
    power = ne["p, g: 0.95*p + 0.05*g*g"](power, g)
    return ne["w, g, p: w - 0.01*g/sqrt(p + 1e-6)"](w, g, power), power


@workload(vectors(f64, 2), exact=True)
def van_der_waals(xp: Namespace, temperature: Array, volume: Array) -> Array:
    return 8 * temperature / (3 * volume - 0.5) - 3 / volume**2


@van_der_waals.version("numba")
def _(temperature: Array, volume: Array, out: Array) -> None:
    for i in prange(volume.size):
        out[i] = 8 * temperature[i] / (3 * volume[i] - 0.5) - 3 / (volume[i] * volume[i])


@van_der_waals.version("numexpr")
def _(ne: Formulas, temperature: Array, volume: Array) -> Array:
    return ne["t, v: 8*t/(3*v - 0.5) - 3/v**2"](temperature, volume)


@workload(vectors(f64, 2))
def planck(xp: Namespace, frequency: Array, temperature: Array) -> Array:
    return 1.47 * frequency**3 / xp.expm1(4.8 * frequency / temperature)


@planck.version("numba")
def _(frequency: Array, temperature: Array, out: Array) -> None:
    for i in prange(frequency.size):
        out[i] = 1.47 * frequency[i] ** 3 / np.expm1(4.8 * frequency[i] / temperature[i])


@planck.version("numexpr")
def _(ne: Formulas, frequency: Array, temperature: Array) -> Array:
    return ne["f, t: 1.47*f**3/expm1(4.8*f/t)"](frequency, temperature)


@workload(vectors(f32, 2))
def box_muller(xp: Namespace, u: Array, v: Array) -> Array:
    return xp.sqrt(-2 * xp.log(0.5 * u)) * xp.cos(v)


@box_muller.version("numba")
def _(u: Array, v: Array, out: Array) -> None:
    for i in prange(u.size):
        out[i] = np.sqrt(f32(-2) * np.log(f32(0.5) * u[i])) * np.cos(v[i])


@box_muller.version("numexpr")
def _(ne: Formulas, u: Array, v: Array) -> Array:
    return ne["u, v: sqrt(-2.0*log(0.5*u))*cos(v)"](u, v)


@workload(matrices(f32, 2), exact=True)
def wave(xp: Namespace, now: Array, before: Array) -> Array:
    around = now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:]
    return 1.2 * now[1:-1, 1:-1] - before[1:-1, 1:-1] + 0.2 * around


@wave.version("numba")
def _(now: Array, before: Array, out: Array) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            around = now[i, j + 1] + now[i + 2, j + 1] + now[i + 1, j] + now[i + 1, j + 2]
            out[i, j] = f32(1.2) * now[i + 1, j + 1] - before[i + 1, j + 1] + f32(0.2) * around


@wave.version("numexpr")
def _(ne: Formulas, now: Array, before: Array) -> Array:
    step = ne["c, b, n, s, w, e: 1.2*c - b + 0.2*(n + s + w + e)"]
    return step(now[1:-1, 1:-1], before[1:-1, 1:-1], now[:-2, 1:-1], now[2:, 1:-1], now[1:-1, :-2], now[1:-1, 2:])


@workload(lambda draw: [draw.uniform(f64, draw.grid()[1], draw.grid()[1])], exact=True)
def net_flow(xp: Namespace, flow: Array) -> Array:
    return xp.abs(flow - flow.T)


@net_flow.version("numba")
def _(flow: Array, out: Array) -> None:
    side = flow.shape[0]
    for band in prange((side + 63) // 64):
        for left in range(0, side, 128):
            for i in range(band * 64, min(band * 64 + 64, side)):
                row, column, target = flow[i, left : left + 128], flow[left : left + 128, i], out[i, left : left + 128]
                for j in range(row.size):
                    target[j] = abs(row[j] - column[j])


@net_flow.version("numexpr")
def _(ne: Formulas, flow: Array) -> Array:
    return ne["a, b: abs(a - b)"](flow, flow.T)


def _raw_frame(draw: Draw) -> list[Array]:
    return [draw.integers(np.int16, 0, 4096, *draw.grid(4), 4), draw.uniform(f32, 4)]


@workload(_raw_frame, exact=True)
def white_balance(xp: Namespace, frame: Array, gain: Array) -> Array:
    return (xp.astype(frame, xp.float32) - 64) * gain + 0.5


@white_balance.version("numba")
def _(frame: Array, gain: Array, out: Array) -> None:
    source, target = frame.ravel(), out.ravel()
    gains = gain[0], gain[1], gain[2], gain[3]
    for i in prange(source.size // 4):
        for channel in range(4):
            at = np.uintp(4 * i + channel)
            target[at] = (f32(source[at]) - f32(64)) * gains[channel] + f32(0.5)


@white_balance.version("numexpr")
def _(ne: Formulas, frame: Array, gain: Array) -> Array:
    return ne["f, g: (f - 64.0)*g + 0.5"](frame, gain)


@workload(vectors(f64, 2), sums=True)
def chi_squared(xp: Namespace, observed: Array, expected: Array) -> Array:
    return ((observed - expected) ** 2 / expected).sum()


@chi_squared.version("numba")
def _(observed: Array, expected: Array) -> float:
    total = 0.0
    for i in prange(observed.size):
        total += (observed[i] - expected[i]) * (observed[i] - expected[i]) / expected[i]
    return total


@chi_squared.version("numexpr")
def _(ne: Formulas, observed: Array, expected: Array) -> Array:
    return ne["o, e: (o - e)**2/e"](observed, expected).sum()


@workload(matrices(f32), sums=True)
def entropy(xp: Namespace, counts: Array) -> Array:
    p = counts / counts.sum(axis=1, keepdims=True)
    return -(p * xp.log(p)).sum(axis=1)


@entropy.version("numba")
def _(counts: Array, out: Array) -> None:
    rows, cols = counts.shape
    for i in prange(rows):
        total, bits = f32(0), f32(0)
        for j in range(cols):
            total += counts[i, j]
        for j in range(cols):
            p = counts[i, j] / total
            bits += p * np.log(p)
        out[i] = -bits


@entropy.version("numexpr")
def _(ne: Formulas, counts: Array) -> Array:
    return -ne["c, t: c/t*log(c/t)"](counts, counts.sum(axis=1, keepdims=True)).sum(axis=1)


@workload(lambda draw: [draw.uniform(f32, points, 12) for points in draw.grid(12)], sums=True)
def similarity(xp: Namespace, x: Array, y: Array) -> Array:
    return 1 / (1 + xp.abs(x[:, None] - y[None]).sum(axis=2))


@similarity.version("numba")
def _(x: Array, y: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        for j in range(y.shape[0]):
            total = f32(0)
            for k in range(x.shape[1]):
                total += abs(x[i, k] - y[j, k])
            out[i, j] = f32(1) / (f32(1) + total)


@similarity.version("numexpr")
def _(ne: Formulas, x: Array, y: Array) -> Array:
    return ne["d: 1.0/(1.0 + d)"](ne["x, y: abs(x - y)"](x[:, None], y[None]).sum(axis=2))
