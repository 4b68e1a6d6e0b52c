"""Element-wise functions, under NumPy's names and the Array API's. Each is lazy."""

from typing import Any

import numpy as np

from mshadowpy._delegation import GivesTensors, through_numpy
from mshadowpy._tensor.elementwise import clip, get_function, where
from mshadowpy._tensor.overrides import OVERRIDES
from mshadowpy._tensor.tensor import Tensor

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_count",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "clip",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "divmod",
    "equal",
    "erf",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "float_power",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "frexp",
    "gcd",
    "greater",
    "greater_equal",
    "heaviside",
    "hypot",
    "invert",
    "isfinite",
    "isinf",
    "isnan",
    "lcm",
    "ldexp",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "modf",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "power",
    "rad2deg",
    "radians",
    "reciprocal",
    "remainder",
    "right_shift",
    "rint",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "spacing",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "where",
]  # fmt: skip

abs = get_function("absolute")
absolute = get_function("absolute")
acos = get_function("arccos")
acosh = get_function("arccosh")
add = get_function("add")
arccos = get_function("arccos")
arccosh = get_function("arccosh")
arcsin = get_function("arcsin")
arcsinh = get_function("arcsinh")
arctan = get_function("arctan")
arctan2 = get_function("arctan2")
arctanh = get_function("arctanh")
asin = get_function("arcsin")
asinh = get_function("arcsinh")
atan = get_function("arctan")
atan2 = get_function("arctan2")
atanh = get_function("arctanh")
bitwise_and = get_function("bitwise_and")
bitwise_count = get_function("bitwise_count")
bitwise_invert = get_function("invert")
bitwise_left_shift = get_function("left_shift")
bitwise_not = get_function("invert")
bitwise_or = get_function("bitwise_or")
bitwise_right_shift = get_function("right_shift")
bitwise_xor = get_function("bitwise_xor")
cbrt = get_function("cbrt")
ceil = get_function("ceil")
conj = get_function("conjugate")
conjugate = get_function("conjugate")
copysign = get_function("copysign")
cos = get_function("cos")
cosh = get_function("cosh")
deg2rad = get_function("deg2rad")
degrees = get_function("degrees")
divide = get_function("divide")
equal = get_function("equal")
exp = get_function("exp")
exp2 = get_function("exp2")
expm1 = get_function("expm1")
fabs = get_function("fabs")
float_power = get_function("float_power")
floor = get_function("floor")
floor_divide = get_function("floor_divide")
fmax = get_function("fmax")
fmin = get_function("fmin")
fmod = get_function("fmod")
gcd = get_function("gcd")
greater = get_function("greater")
greater_equal = get_function("greater_equal")
heaviside = get_function("heaviside")
hypot = get_function("hypot")
invert = get_function("invert")
isfinite = get_function("isfinite")
isinf = get_function("isinf")
isnan = get_function("isnan")
lcm = get_function("lcm")
ldexp = get_function("ldexp")
left_shift = get_function("left_shift")
less = get_function("less")
less_equal = get_function("less_equal")
log = get_function("log")
log10 = get_function("log10")
log1p = get_function("log1p")
log2 = get_function("log2")
logaddexp = get_function("logaddexp")
logaddexp2 = get_function("logaddexp2")
logical_and = get_function("logical_and")
logical_not = get_function("logical_not")
logical_or = get_function("logical_or")
logical_xor = get_function("logical_xor")
maximum = get_function("maximum")
minimum = get_function("minimum")
mod = get_function("remainder")
multiply = get_function("multiply")
negative = get_function("negative")
nextafter = get_function("nextafter")
not_equal = get_function("not_equal")
positive = get_function("positive")
pow = get_function("power")
power = get_function("power")
rad2deg = get_function("rad2deg")
radians = get_function("radians")
reciprocal = get_function("reciprocal")
remainder = get_function("remainder")
right_shift = get_function("right_shift")
rint = get_function("rint")
sign = get_function("sign")
signbit = get_function("signbit")
sin = get_function("sin")
sinh = get_function("sinh")
spacing = get_function("spacing")
sqrt = get_function("sqrt")
square = get_function("square")
subtract = get_function("subtract")
tan = get_function("tan")
tanh = get_function("tanh")
true_divide = get_function("divide")
trunc = get_function("trunc")
erf = get_function("erf")
frexp: GivesTensors = through_numpy(np.frexp)
modf: GivesTensors = through_numpy(np.modf)


def divmod(x1: Any, x2: Any, /) -> tuple[Tensor, Tensor]:
    """Return the floor of the quotient, and the remainder."""
    return floor_divide(x1, x2), remainder(x1, x2)


def _numpy_divmod(x1: Any, x2: Any, /) -> Any:
    """Other dtypes would run NumPy's slow loop twice."""
    return divmod(x1, x2) if isinstance(x1, Tensor) and x1.dtype.char not in "egE" else NotImplemented


def _numpy_clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **others: Any) -> Any:
    return clip(a, others.pop("min", a_min), others.pop("max", a_max), out, **others)


OVERRIDES.update({np.where: where, np.clip: _numpy_clip, np.divmod: _numpy_divmod})
