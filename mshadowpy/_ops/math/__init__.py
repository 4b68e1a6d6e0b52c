"""Vector math for float32 and float64, within 2 ulp over the whole domain.

In: values of one of those dtypes. Out: a value of the same dtype, built from the primitives alone, so that a
lane's bits depend on that lane's input and not on the vector width or the device.

Each function reduces its argument to a short interval, evaluates a polynomial there, and undoes the reduction.
Zeros, infinities, NaN and the ends of the range cost one test on the usual path and are mended by `Builder.patch`.
"""

from collections.abc import Callable

from mshadowpy._ops.builder import Value
from mshadowpy._ops.math.error_function import erf
from mshadowpy._ops.math.exponential import exp, exp2, expm1
from mshadowpy._ops.math.hyperbolic import cosh, sinh, tanh
from mshadowpy._ops.math.inverse_hyperbolic import arccosh, arcsinh, arctanh
from mshadowpy._ops.math.inverse_trigonometric import arccos, arcsin, arctan, arctan2
from mshadowpy._ops.math.logarithm import log, log1p, log2, log10
from mshadowpy._ops.math.powers import constant_power, power
from mshadowpy._ops.math.remainder import fmod
from mshadowpy._ops.math.roots import cbrt, hypot
from mshadowpy._ops.math.trigonometric import cos, sin, tan

__all__ = ["FUNCTIONS", "constant_power", "fmod"]

_ALL: tuple[Callable[..., Value], ...] = (
    exp, exp2, expm1, log, log2, log10, log1p, power, sin, cos, tan, arcsin, arccos, arctan, arctan2,
    sinh, cosh, tanh, arcsinh, arccosh, arctanh, erf, hypot, cbrt,
)  # fmt: skip
FUNCTIONS: dict[str, Callable[..., Value]] = {function.__name__: function for function in _ALL}
