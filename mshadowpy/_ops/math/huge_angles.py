"""The reduction of an angle of any size, after Payne and Hanek (1983).

An angle is an integer m times 2**e. The bits of 1/pi that 2**e moves above the units add whole turns, so only a
window of 1/pi, chosen by e, is multiplied by m. No float64 comes nearer to a multiple of pi/2 than about 2**-61,
so a product that is right to about 2**-130 leaves the remainder many more bits than it needs.
"""

import numpy as np

from mshadowpy._ops.builder import Value, fma
from mshadowpy._ops.math.coefficients import INVERSE_PI, LEADING_LIMBS, LIMB_BITS, PI
from mshadowpy._ops.math.floats import exact_product, is_single, layout, ordered_sum

LIMB_MASK = (1 << LIMB_BITS) - 1
UNSOUND_LIMBS = 2  # the lowest limbs of the product, which lack the carries from beyond the window


def _product_limbs(size: Value, doublings: int, count: int) -> list[Value]:
    """Return the leading limbs of size * 2**doublings / pi modulo 2. The first holds the units bit at its top."""
    form = layout(size)
    bits = size.view(form.unsigned)
    m = (bits & form.fraction_mask) | (1 << form.fraction_bits)
    m_low, m_high = m & LIMB_MASK, m >> LIMB_BITS
    offset = LEADING_LIMBS * LIMB_BITS + doublings - form.bias - form.fraction_bits - 1
    start = (bits >> form.fraction_bits) + offset
    first = start / LIMB_BITS
    shift = LIMB_BITS - (start - first * LIMB_BITS)
    limbs: list[Value] = []
    carry = m.like(0)
    for at in reversed(range(count + UNSOUND_LIMBS)):
        window = (size.builder.lookup(INVERSE_PI, form.unsigned, first + at) >> shift) & LIMB_MASK
        column = m_low * window + carry
        carry = m_high * window + (column >> LIMB_BITS)
        limbs.insert(0, column & LIMB_MASK)
    return limbs[:count]


def reduce_huge(x: Value, doublings: int = 0, quarter_turns: Value | int = 0) -> tuple[Value, Value, Value]:
    """Write |x| 2**doublings + quarter_turns pi/2 as n pi + r with |r| <= pi/2, for |x| of 1 or more.

    Return whether n is odd, r in the dtype of `x`, and the rounding error of r. An infinity gives NaN.
    """
    size = abs(x).astype(np.float64)
    top, *rest = (limb.view(np.int64) for limb in _product_limbs(size, doublings, 3 if is_single(x) else 5))
    half = 1 << (LIMB_BITS - 2)
    top += (quarter_turns + 1) * half  # the further half rounds n to the nearest
    is_odd = (top & (2 * half)).ne(0)
    unit = 0.5 / half
    high, low = ((top & (2 * half - 1)) - half).astype(np.float64) * unit, size - size
    for limb in rest:
        unit /= 1 << LIMB_BITS
        high, error = ordered_sum(high, limb.astype(np.float64) * unit)
        low += error
    pi_high, pi_low, _ = PI[8]
    r, error = exact_product(high, pi_high)
    error = fma(low, pi_high, fma(high, pi_low, error))
    rounded = (r + error).astype(x.dtype)
    return is_odd, rounded, (r - rounded.astype(np.float64) + error).astype(x.dtype)
