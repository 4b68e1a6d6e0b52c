"""Derive the polynomials, constants and tables of the vector math, and write them to its coefficients module.

    python tools/derive_coefficients.py

Each polynomial minimises its weighted worst error, by the Remez exchange on a fine grid. A weight turns the
polynomial's error into that of the function's result, so the figures in the output can be read as ulp.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

type Real = Any

OUTPUT = Path(__file__).resolve().parents[1] / "mshadowpy" / "_ops" / "math" / "coefficients.py"
PRECISION = {4: 24, 8: 53}  # significant bits, by item size
GRID_POINTS = 400
REFITS = 4  # how many low terms are rounded one at a time, so that the higher ones can make up for it
LIMB_BITS = 28

mp.mp.prec = 200


@dataclass(frozen=True)
class Fit:
    """A polynomial to derive. Its pairs hold the float32 setting, then the float64 one."""

    name: str
    meaning: str
    target: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    start: float
    stop: float | tuple[float, float]
    terms: tuple[int, int]


def binade(y: Real) -> Real:
    """Return the power of two just above `y`, of which an ulp is a fixed part."""
    return mp.ldexp(1, mp.frexp(y)[1])


def of_root(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """Turn an even function of x into a function of z = x**2."""
    return lambda z: function(mp.sqrt(z))


def odd_tail(name: str, label: str, function: Callable[[Real], Real], stop: float, terms: tuple[int, int]) -> Fit:
    """Return the fit of function(x) = x + x**3 P(x**2), for the least relative error up to `stop`."""
    target, weight = of_root(lambda x: (function(x) - x) / x**3), of_root(lambda x: x**3 / function(x))
    return Fit(name, f"{label}(x) = x + x**3 P(x**2)", target, weight, 0, stop**2, terms)


def exp2_fit(name: str, terms: tuple[int, int]) -> Fit:
    """Return a fit of 2**r that is exact at 0."""
    return Fit(name, "2**r = 1 + r P(r)", lambda r: (2**r - 1) / r, lambda r: abs(r) / binade(2**r), -0.5, 0.5, terms)


HALF_LN2 = 0.3466
ERF_SWITCH = 0.875
LOG_RATIO = 0.17158  # the greatest (m - 1) / (m + 1), for m up to sqrt(2)

# A count of 0 terms means that the dtype has no use for the polynomial.
FITS = (
    Fit("EXP", "exp(r) = 1 + r P(r)",
        lambda r: mp.expm1(r) / r, lambda r: abs(r) / binade(mp.exp(r)), -HALF_LN2, HALF_LN2, (5, 11)),
    exp2_fit("EXP2", (5, 11)),
    Fit("EXPM1", "expm1(r) = r + r**2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2, lambda r: abs(r), -HALF_LN2, HALF_LN2, (5, 10)),
    odd_tail("SINH", "sinh", mp.sinh, HALF_LN2, (3, 5)),
    Fit("COSH", "cosh(x) = 1 + x**2 P(x**2)",
        of_root(lambda x: (mp.cosh(x) - 1) / x**2), lambda z: z, 0, HALF_LN2**2, (3, 5)),
    Fit("COTH", "x coth(x) = 1 + x**2 P(x**2)",
        of_root(lambda x: (x * mp.coth(x) - 1) / x**2), lambda z: z, 0, 0.552**2, (3, 8)),
    Fit("LOG", "log(1 + f) = f + f**2 P(f)",
        lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / binade(mp.log1p(f)), -0.2929, 0.4143, (8, 0)),
    Fit("LOG_RATIO", "2 arctanh(s) = 2 s + s**3 P(s**2)",
        of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3), lambda z: z / 2, 0, LOG_RATIO**2, (0, 7)),
    Fit("POWER_LOG", "2 arctanh(s) = 2 s + 2/3 s**3 + s**5 P(s**2); the error is magnified as by the largest result",
        of_root(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5), lambda z: 745 * z**2 / 2, 0, LOG_RATIO**2, (0, 7)),
    odd_tail("SIN", "sin", mp.sin, 1.58, (4, 8)),
    Fit("COT", "x cot(x) = 1 + x**2 P(x**2)",
        of_root(lambda x: (x * mp.cot(x) - 1) / x**2), lambda z: z, 0, 0.795**2, (4, 9)),
    odd_tail("ARCSIN", "arcsin", mp.asin, 0.5, (5, 12)),
    odd_tail("ARCTAN", "arctan", mp.atan, 0.5, (5, 12)),
    Fit("ERF", "erf(x) = x + x P(x**2)",
        of_root(lambda x: mp.erf(x) / x - 1), of_root(lambda x: x / mp.erf(x)), 0, ERF_SWITCH**2, (6, 11)),
    Fit("ERFC", "erfc(x) = 2**P(x)",
        lambda x: mp.log(mp.erfc(x), 2), lambda x: mp.erfc(x) * mp.ln2, ERF_SWITCH, (4, 6), (7, 18)),
    Fit("CBRT", "(1 - e)**(-1/3) = 1 + e P(e); a Newton step then squares the error",
        lambda e: (1 / mp.cbrt(1 - e) - 1) / e, lambda e: abs(e), -0.105, 0.105, (2, 6)),
)  # fmt: skip

# These give float32 results but are evaluated in float64.
WIDE_FITS = (
    Fit("WIDE_LOG2", "2 arctanh(s) / log(2) = s P(s**2); the error is magnified as by the largest result",
        of_root(lambda s: 2 * mp.atanh(s) / s / mp.ln2), lambda z: 104 * mp.ln2 / 2, 0, LOG_RATIO**2, (5, 0)),
    exp2_fit("WIDE_EXP2", (6, 0)),
)  # fmt: skip


def rounded(number: Real, bits: int, rounding: str = "n") -> Real:
    """Return `number` to so many significant bits; "d" rounds towards zero."""
    return mp.fadd(number, 0, prec=bits, rounding=rounding)


def alternating_peaks(errors: Sequence[Real], level: Real, count: int) -> list[int]:
    """Return the positions of `count` errors that reach `level` and alternate in sign, the largest among them."""
    peaks: list[int] = []
    for at, error in enumerate(errors):
        if abs(error) < 0.999 * level:
            continue
        if not peaks or (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(at)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = at
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def residuals(
    coefficients: Sequence[Real], grid: Sequence[Real], targets: Sequence[Real], weights: Sequence[Real]
) -> list[Real]:
    """Return a polynomial's weighted error at each point."""
    highest_first = list(reversed(coefficients))
    return [w * (y - mp.polyval(highest_first, x)) for x, y, w in zip(grid, targets, weights, strict=True)]


def remez(grid: Sequence[Real], targets: Sequence[Real], weights: Sequence[Real], terms: int) -> list[Real]:
    """Return the coefficients, lowest first, with the least worst weighted error on the grid."""
    reference = [(2 * k + 1) * len(grid) // (2 * terms + 2) for k in range(terms + 1)]
    for _ in range(60):
        rows = [[grid[at] ** p for p in range(terms)] + [(-1) ** k / weights[at]] for k, at in enumerate(reference)]
        *coefficients, level = mp.lu_solve(rows, [targets[at] for at in reference])
        errors = residuals(coefficients, grid, targets, weights)
        if max(map(abs, errors)) <= 1.001 * abs(level):
            return list(coefficients)
        reference = alternating_peaks(errors, abs(level), terms + 1)
    raise ArithmeticError("the Remez exchange did not converge")


def derive(fit: Fit, column: int, bits: int) -> tuple[list[Real], Real]:
    """Return coefficients of `bits` significant bits, and their worst weighted error."""
    stop = fit.stop[column] if isinstance(fit.stop, tuple) else fit.stop
    angles = (mp.pi * (k + 0.5) / GRID_POINTS for k in range(GRID_POINTS))
    grid = [fit.start + (stop - fit.start) * (1 - mp.cos(angle)) / 2 for angle in angles]
    targets, weights = [fit.target(x) for x in grid], [fit.weight(x) for x in grid]
    result: list[Real] = []
    rest, rest_weights = targets, weights
    while len(result) < fit.terms[column]:
        exact = remez(grid, rest, rest_weights, fit.terms[column] - len(result))
        result += [rounded(term, bits) for term in (exact[:1] if len(result) < REFITS else exact)]
        rest = [(y - result[-1]) / x for x, y in zip(grid, rest, strict=True)]
        rest_weights = [w * abs(x) for x, w in zip(grid, rest_weights, strict=True)]
    return result, max(map(abs, residuals(result, grid, targets, weights)))


def parts(number: Real, widths: Sequence[int], rounding: str = "n") -> list[Real]:
    """Return numbers of the given widths in bits, whose sum approaches `number`."""
    result: list[Real] = []
    for bits in widths:
        result.append(rounded(number - sum(result), bits, rounding))
    return result


def table(name: str, comment: str, rows: dict[int, list[Real]]) -> str:
    """Return the source of a table with one row for each item size."""
    lines = [f"# {comment}", f"{name}: Table = {{"]
    for size, row in rows.items():
        if len(row) == 1:
            lines.append(f"    {size}: ({float(row[0])!r},),")
        else:
            lines += [f"    {size}: (", *(f"        {float(number)!r}," for number in row), "    ),"]
    return "\n".join([*lines, "}"])


def polynomials() -> Iterator[str]:
    """Yield the source of each polynomial."""
    for fit in FITS + WIDE_FITS:
        rows, errors = {}, []
        for column, (size, bits) in enumerate(PRECISION.items()):
            if fit.terms[column]:
                stored = 8 if fit in WIDE_FITS else size
                rows[stored], error = derive(fit, column, PRECISION[stored])
                errors.append(f"{float(error * 2**bits):.2g} ulp of float{8 * size}")
        print(f"{fit.name}: {', '.join(errors)}")
        yield table(fit.name, f"{fit.meaning}\n# Error: {', '.join(errors)}.", rows)


def constants() -> Iterator[str]:
    """Yield the source of each constant that is kept in several parts."""
    for name, comment, number in (
        ("LN2", "log(2)", mp.ln2),
        ("LOG2_E", "log2(e)", 1 / mp.ln2),
        ("LOG10_E", "log10(e)", 1 / mp.ln10),
        ("LOG10_2", "log10(2)", mp.log10(2)),
        ("TWO_THIRDS", "2/3", mp.mpf(2) / 3),
    ):
        yield table(name, f"{comment}, in two parts", {size: parts(number, [p, p]) for size, p in PRECISION.items()})
    short = {8: parts(mp.ln2, [42, 53])}
    yield table("SHORT_LN2", "log(2), in two parts; any exponent times the first is exact", short)
    positive = {size: parts(mp.pi, [p, p, p], "d") for size, p in PRECISION.items()}
    yield table("PI", "pi, in three parts; all are positive, so a reduction keeps the sign of a zero", positive)
    excess = {size: parts(mp.pi / 4 - 0.75, [p]) for size, p in PRECISION.items()}
    yield table("QUARTER_PI_EXCESS", "pi/4 - 3/4", excess)


def inverse_pi() -> str:
    """Return the source of the table of the bits of 1/pi, enough for the largest float64."""
    leading_limbs, count = 3, 46
    with mp.workprec(LIMB_BITS * (count + 4)):
        ends = (LIMB_BITS * (k + 2 - leading_limbs) for k in range(count))
        pairs = [int(mp.ldexp(1 / mp.pi, end)) % (1 << 2 * LIMB_BITS) for end in ends]
    head = [
        "# Entry k holds limbs k and k + 1 of 1/pi. The first limbs lie before the binary point.",
        f"LIMB_BITS = {LIMB_BITS}",
        f"LEADING_LIMBS = {leading_limbs}",
        "INVERSE_PI = (",
    ]
    return "\n".join([*head, *(f"    0x{pair:014X}," for pair in pairs), ")"])


def main() -> None:
    """Write the module."""
    head = (
        '"""Written by tools/derive_coefficients.py: change that, not this. Polynomials start at their lowest term."""',
        "Table = dict[int, tuple[float, ...]]  # by the item size of the dtype",
        f"ERF_SWITCH = {ERF_SWITCH}  # where ERF ends and ERFC starts",
    )
    OUTPUT.write_text("\n\n".join([*head, *polynomials(), *constants(), inverse_pi()]) + "\n")


if __name__ == "__main__":
    main()
