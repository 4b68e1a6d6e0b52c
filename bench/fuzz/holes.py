"""Source text for the holes of a template: mostly what fits the main operand `{x}`, and now and then a mistake."""

import math
from random import Random
from typing import Any

from bench.fuzz.operands import USUAL_DTYPES, VARYING

MISTAKES = 0.02
NUMBERS = [
    "0", "1", "1", "2", "2", "3", "-1", "-3", "4", "7", "64", "255", "300", "2**31", "2**63", "-2**63", "0.0",
    "0.5", "0.5", "1.0", "2.0", "-1.0", "0.1", "2.5", "-1.5", "1e-3", "1e30", "1e300", "np.inf", "np.nan", "True", "1j",
    "np.float32(3)", "np.float64(0.5)", "np.float16(2)", "np.int16(-5)", "np.uint8(2)", "np.int64(3)", "np.uint64(8)",
    "np.True_", "np.array(2.0)", "np.array(3)",
]  # fmt: skip
# Arguments of unusual types. Where NumPy takes one we must agree, and where it does not we need only survive.
ODDITIES = ["None", "True", "()", "[0]", "(0,)", "-1", "np.int8(1)", "np.array(0)", "np.array([1])", "native(1)",
            "'c'", "[[1], [0]]", "float", "range(2)"]  # fmt: skip
ODD_SHARE = 0.015
CHOICES = {
    "op": ["+", "-", "*", "+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>"],
    "compare": ["<", "<=", "==", "!=", ">", ">="],
    "ufunc": ["add", "subtract", "multiply", "divide", "less", "bitwise_or", "logical_and"],
    "n": ["0", "1", "1", "2", "3", "5", "-1", "-2", "17", "-40"],
    "count": ["0", "1", "1", "2", "2", "3"],
    "counts": ["2", "1", "0", "(2, 1)", "(1, 2)", "(2, 1, 2)", "()"],
    "flag": ["True", "False"],
    "keep": ["", ", keepdims=True"],
    "order": ["'C'", "'F'", "'A'", "'K'"],
    "casting": ["'safe'", "'same_kind'", "'unsafe'", "'unsafe'", "'no'"],
    "dtype": [repr(dtype) for dtype in USUAL_DTYPES],
    "mode": ["'edge'", "'wrap'", "'reflect'", "'symmetric'", "'constant'"],
    "overlap": ["'full'", "'same'", "'valid'"],
    "ord": ["None", "1", "2", "np.inf", "-np.inf", "'fro'", "0"],
    "widths": ["1", "0", "2", "(0, 3)", "(2, 1)"],
    "vector": ["[1, 2, 3]", "[0.5, -1]", "np.float32([2, 0, 1])", "[]"],
}
SYNTAX = {"x", "small", "tiny", "matrix", "like", "mask", "shape", "op", "compare", "ufunc", "keep", "number"}


class Unfit(Exception):
    """The template does not suit the operand."""


class Holes:
    """A mapping for `str.format_map`. `used` gathers the variables that the statement names."""

    def __init__(self, chance: Random, variables: dict[str, Any], main: str) -> None:
        self.chance, self.variables, self.main = chance, variables, main
        self.dims: tuple[int, ...] = variables[main].shape
        self.used = {main}
        self.odd = False

    def __getitem__(self, hole: str) -> str:
        if hole not in SYNTAX and self.chance.random() < ODD_SHARE:
            self.odd = True
            return self.chance.choice(ODDITIES)
        return self.chance.choice(CHOICES[hole]) if hole in CHOICES else str(getattr(self, hole)())

    def _errs(self) -> bool:
        return self.chance.random() < MISTAKES

    def _variable(self, names: list[str]) -> str:
        name = self.chance.choice(names)
        self.used.add(name)
        return name

    def _limited(self, size: int) -> str:
        if math.prod(self.dims) > size:
            raise Unfit
        return self.main

    def _broadcasts(self, shape: tuple[int, ...]) -> bool:
        pairs = list(zip(shape[::-1], self.dims[::-1], strict=False))
        grows = len(shape) > len(self.dims) or any(theirs != 1 == ours for theirs, ours in pairs)
        small = math.prod(shape) * math.prod(self.dims) < 10_000
        return (small and self._errs()) or (all(a == b or 1 in (a, b) for a, b in pairs) and (small or not grows))

    def x(self) -> str:
        return self.main

    def small(self) -> str:
        return self._limited(200)

    def tiny(self) -> str:
        return self._limited(20)

    def matrix(self) -> str:
        """For functions that make a square of a vector."""
        return self.main if len(self.dims) > 1 else self.small()

    def number(self) -> str:
        return self._variable(list(VARYING)) if self.chance.random() < 0.4 else f"({self.chance.choice(NUMBERS)})"

    def y(self) -> str:
        if self.chance.random() < 0.2:
            return self["number"]
        return self._variable([name for name, value in self.variables.items() if self._broadcasts(value.shape)])

    w = y

    def like(self) -> str:
        return self._variable([name for name, value in self.variables.items() if value.shape == self.dims])

    def mask(self) -> str:
        return f"({self.like()} {self['compare']} {self['count']})"

    def wrap(self) -> str:
        """NumPy never returns from wrapping an index around an empty axis."""
        return self.chance.choice(["'raise'", "'clip'", *["'wrap'"] * all(self.dims)])

    def shape(self) -> tuple[int, ...]:
        return self.dims

    def last(self) -> int:
        return self.dims[-1] if self.dims else 1

    def rows(self) -> int:
        return self.dims[-2] if len(self.dims) > 1 else 1

    def vector_last(self) -> str:
        return f"{self.like()}[{'0, ' * (len(self.dims) - 1)}...]"

    def axis(self) -> int:
        ndim = len(self.dims)
        return self.chance.choice([ndim, -ndim - 1]) if self._errs() or not ndim else self.chance.randrange(-ndim, ndim)

    def any_axis(self) -> int | None:
        return None if self.chance.random() < 0.3 else self.axis()

    def axes(self) -> Any:
        if self.chance.random() < 0.65:
            return self.any_axis()
        chosen = self.permutation()[: self.chance.randint(0, len(self.dims))]
        return (*chosen, 0) if self._errs() else chosen

    def permutation(self) -> tuple[int, ...]:
        return tuple(self.chance.sample(range(len(self.dims)), len(self.dims)))

    def reshape(self) -> Any:
        dims = self.dims
        merged = [(*dims[:at], dims[at] * dims[at + 1], *dims[at + 2 :]) for at in range(len(dims) - 1)]
        return self.chance.choice([-1, dims[::-1], (1, *dims), (*dims, 1), (-1, 2), (*dims[:1], -1), (3, -1), *merged])

    def _position(self, extent: int) -> int:
        return extent if self._errs() or not extent else self.chance.randrange(-extent, extent)

    def _basic(self, extent: int) -> str:
        at = self._position(extent)
        return self.chance.choice(
            [":", ":", ":", "::-1", "1:", ":-1", "::2", f"{at}:", f":{at}:-2", f"{at}", "None, :"]
        )

    def index(self) -> str:
        count = self.chance.randint(min(1, len(self.dims)), len(self.dims)) + self._errs()
        if self.chance.random() < 0.25:
            return ", ".join(["...", *map(self._basic, self.dims[len(self.dims) - count :])])
        return ", ".join(map(self._basic, (*self.dims, 1)[:count])) or "()"

    def _positions(self, extent: int, shape: tuple[int, ...]) -> str:
        """An array of positions, as an ndarray or in the route's own type."""
        low, high = (-extent - self._errs(), extent + self._errs()) if extent else (0, 1)
        dtype = self.chance.choice(["i8", "i8", "i4", "u4" if extent > 100 else "i1", "u8"])
        maker = self.chance.choice(["np.asarray", "native", "native"])
        low = low if "i" in dtype and self.chance.random() < 0.5 else 0
        return f"{maker}(positions({self.chance.randrange(99)}, {low}, {high}, {shape}, {dtype!r}))"

    def _index_shape(self) -> tuple[int, ...]:
        row = max(math.prod(self.dims) // max(min(self.dims, default=1), 1), 1)
        shapes = [(3,), (1,), (0,), (2, 3), (9,), (), (20_000 // row + 1,)]
        return self.chance.choice([shape for shape in shapes if math.prod(shape) * row < 400_000])

    def indices(self) -> str:
        return self._positions(min(self.dims, default=1), self._index_shape())

    def along(self) -> str:
        return self._positions(self.last(), (*self.dims[:-1], self.chance.choice([1, 2, self.last()])))

    def shuffle(self) -> str:
        seed = self.chance.randrange(4)
        return f"native(np.random.default_rng({seed}).permutation({self.dims[0] if self.dims else 1}))"

    def fancy(self) -> str:
        shape = self._index_shape()
        parts = [
            self._positions(extent, shape) if self.chance.random() < 0.6 else self._basic(extent)
            for extent in self.dims[: self.chance.randint(1, 3)]
        ]
        return ", ".join(parts) or self.chance.choice(["True", "False", "[0]"])

    def subscripts(self) -> str:
        letters = "abcdefghij"[: len(self.dims)]
        kept = "".join(self.chance.sample(letters, self.chance.randint(0, len(letters))))
        usual = f"{letters},{letters}->{kept}"
        return repr(self.chance.choice([usual, usual, "...i,...i", "i...,...->...", "i...j,i...j->j..."]))
