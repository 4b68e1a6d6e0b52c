"""Measure the worst error of each math function, in ulp of the true result.

    python bench/accuracy.py [--samples N] [--dtype float32] [--exhaustive] [NAME ...]

float32 is checked against float64, and float64 against the C library's long double. Where that is no wider than
float64, and for erf, a smaller sample is checked against mpmath. `--exhaustive` tries every float32.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import Any

import mpmath  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

import mshadowpy as ms

type Array = NDArray[Any]
type DType = "np.dtype[Any]"

UNARY = (
    "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos", "arctan",
    "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "erf", "cbrt",
)  # fmt: skip
BINARY = ("power", "arctan2", "hypot")
CONSTANT_POWERS = tuple(f"x**{n}" for n in (3, 4, 5, 7, 16, -2, -3, -16, 1.5, -0.5, -1.5))
NAMES = UNARY + BINARY + CONSTANT_POWERS
CHUNK = 1 << 16
MPMATH_THINNING = 64  # mpmath checks one sample in so many
HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant >= 63


def exponent(name: str) -> float:
    """Return the exponent of one of the constant powers."""
    return float(name[3:]) if "." in name else int(name[3:])


def evaluate(name: str, *arrays: Array) -> Array:
    """Return mshadowpy's answer."""
    tensors = [ms.asarray(array) for array in arrays]
    return np.asarray(tensors[0] ** exponent(name) if name in CONSTANT_POWERS else getattr(ms, name)(*tensors))


def standard(name: str, *arrays: Array) -> Array:
    """Return the answer of NumPy or the C library, in the dtype of the arguments."""
    with np.errstate(all="ignore"):
        if name == "erf":
            return np.fromiter(map(math.erf, arrays[0].tolist()), arrays[0].dtype)
        return np.asarray(arrays[0] ** exponent(name) if name in CONSTANT_POWERS else getattr(np, name)(*arrays))


def precise_function(name: str) -> Callable[..., Any]:
    """Return mpmath's version of a function."""
    if name in CONSTANT_POWERS:
        return lambda x: x ** exponent(name)
    own: dict[str, Callable[..., Any]] = {
        "exp2": lambda x: 2**x,
        "log2": lambda x: mpmath.log(x, 2),
        "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    }
    return own.get(name) or getattr(mpmath, name.replace("arc", "a"))


def needs_mpmath(name: str, dtype: DType) -> bool:
    """Return whether no wider dtype can judge the function."""
    return dtype.itemsize == 8 and (name == "erf" or not HAS_LONG_DOUBLE)


def errors(name: str, *arrays: Array) -> Array:
    """Return each result's error in ulp. It is infinite for a wrong NaN or a wrong sign, of a zero too."""
    found = evaluate(name, *arrays)
    info, slow = np.finfo(found.dtype), needs_mpmath(name, found.dtype)
    wide = np.float64 if slow or found.itemsize == 4 else np.longdouble
    with np.errstate(all="ignore"):
        true = standard(name, *(array.astype(wide) for array in arrays))
        exponent = np.maximum(np.frexp(true)[1] - 1, info.minexp)
        ulp = np.ldexp(wide(1), np.where(true == 0, info.minexp, exponent) - info.nmant)
        # An infinity stands for the first power of two that is out of range, and for everything beyond it.
        limit = np.ldexp(wide(1), info.maxexp)
        error: Array = (abs(found.astype(wide).clip(-limit, limit) - true.clip(-limit, limit)) / ulp).astype(float)
        error[(found == true) | (np.isnan(found) & np.isnan(true))] = 0
        if slow:
            function = precise_function(name)
            with mpmath.workprec(100):
                for at in np.flatnonzero(np.isfinite(true) & (true != 0)):
                    exact = function(*(mpmath.mpf(float(array[at])) for array in arrays))
                    error[at] = abs(float(found[at]) - exact) / float(ulp[at])
    wrong = np.isnan(error) | (~np.isnan(true) & (np.signbit(found) != np.signbit(true)))
    error[wrong | (np.isinf(true) & np.isfinite(found))] = np.inf
    return error


def unary_samples(rng: np.random.Generator, dtype: DType, count: int) -> Iterator[Array]:
    """Yield samples from each region where some function has a seam or loses accuracy."""
    info = np.finfo(dtype)

    def signs() -> Array:
        return rng.choice([-1.0, 1.0], count)

    def offsets() -> Array:
        return np.asarray(signs() * np.exp2(rng.uniform(-info.nmant - 1, -1, count)))

    yield np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    for size in (1, 2, 8, 1.06 * info.maxexp * math.log(2), 1.2 * info.maxexp):
        yield rng.uniform(-size, size, count)
    yield signs() * np.exp2(rng.uniform(-info.nmant - 4, 40, count))
    yield signs() * np.exp2(rng.uniform(-6, 2, count))
    yield signs() * np.exp2(rng.uniform(info.minexp - info.nmant, info.minexp + 4, count))
    yield signs() * np.exp2(rng.integers(-2, 2, count)) * (1 + offsets())
    yield np.rint(np.exp2(rng.uniform(0, 36, count))) * (np.pi / 2) + offsets()


def binary_samples(name: str, rng: np.random.Generator, dtype: DType, count: int) -> Iterator[tuple[Array, ...]]:
    """Yield unrelated pairs, and pairs for which the function is neither trivial nor out of range."""
    info = np.finfo(dtype)
    for x, y in zip(unary_samples(rng, dtype, count), unary_samples(rng, dtype, count), strict=True):
        yield x, y
        if name == "power":
            base = abs(x).astype(dtype)
            yield base, rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, count) / np.log2(base)
            yield x, rng.integers(-20, 21, count)
        else:
            yield x, x * rng.uniform(-4, 4, count)


def samples(name: str, rng: np.random.Generator, dtype: DType, count: int) -> list[tuple[Array, ...]]:
    """Return the arguments of one round, with `count` from each region."""
    with np.errstate(all="ignore"):
        if name in BINARY:
            groups = list(binary_samples(name, rng, dtype, count))
        else:
            groups = [(x,) for x in unary_samples(rng, dtype, count)]
        if name in CONSTANT_POWERS:
            info = np.finfo(dtype)
            groups.append((np.exp2(rng.uniform(info.minexp - info.nmant, info.maxexp, count) / exponent(name)),))
        # Multiplying by 1 quiets the signalling NaNs among random bits, for which C gives other answers.
        return [tuple(array.astype(dtype) * 1 for array in group) for group in groups]


def sampled(name: str, dtype: DType, total: int) -> Iterator[tuple[Array, ...]]:
    """Yield at least `total` random arguments, or fewer where mpmath must judge them."""
    rng, thinning = np.random.default_rng(0), MPMATH_THINNING if needs_mpmath(name, dtype) else 1
    while total > 0:
        for group in samples(name, rng, dtype, CHUNK // thinning):
            total -= CHUNK
            yield group


def every_float32() -> Iterator[tuple[Array, ...]]:
    """Yield each bit pattern once."""
    for start in range(0, 1 << 32, CHUNK):
        yield ((np.arange(CHUNK, dtype=np.uint32) + start).view(np.float32),)


def worst(name: str, groups: Iterator[tuple[Array, ...]]) -> str:
    """Return two cells of the table: the worst error, and its arguments."""
    largest, where = -1.0, ""
    for group in groups:
        error = errors(name, *group)
        at = error.argmax()
        if error[at] > largest:
            largest, where = error[at], ", ".join(str(array[at]) for array in group)
    return f"{largest:.2f} | {where}"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME")
    parser.add_argument("--samples", type=float, default=1e7, help="for each function and dtype")
    parser.add_argument("--dtype", choices=["float32", "float64"])
    parser.add_argument("--exhaustive", action="store_true", help="try every float32, for functions of one argument")
    options = parser.parse_args()
    dtypes = [np.dtype(name) for name in ([options.dtype] if options.dtype else ["float32", "float64"])]
    print("| Function |", *(f"{dtype} | at |" for dtype in dtypes))
    print("|---|" + "---|---|" * len(dtypes))
    for name in options.names:
        cells = []
        for dtype in dtypes:
            complete = options.exhaustive and dtype.itemsize == 4 and name not in BINARY
            cells.append(worst(name, every_float32() if complete else sampled(name, dtype, int(options.samples))))
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
