"""The statements that programs are made of. `xp` is NumPy or mshadowpy, and `holes.Holes` defines each `{name}`."""

from dataclasses import dataclass
from enum import Enum, auto


class Rule(Enum):
    """What the manual promises of a statement's result, beside NumPy's."""

    EXACT = auto()
    BITS = auto()  # exact, but it shows the bits of a NaN
    EXTREME = auto()  # exact, but for the sign of a tied zero
    CAST = auto()  # exact where the floats are in the target's range
    MATH = auto()  # within a few ulp
    SUM = auto()  # exact where no order of summation would round
    STATISTIC = auto()  # near, on moderate numbers


@dataclass(frozen=True)
class Call:
    template: str
    rule: Rule
    writes: bool  # to {x}, and gives no result


def _calls(rule: Rule, text: str, writes: bool = False) -> list[Call]:
    return [Call(each.strip(), rule, writes) for line in text.splitlines() for each in line.split("  ") if each.strip()]


def _ufuncs(names: str, operands: str) -> str:
    return "\n".join(f"xp.{name}({operands})" for name in names.split())


ARITHMETIC = _calls(Rule.EXACT, """
    {x} {op} {y}   {y} {op} {x}   {x} {op} {number}   ({x} {op} {y}) {op} {w}   {x} + {y}   {x} * {y} - {w}   {x} / {y}
    {x} {compare} {y}   {y} {compare} {x}   -{x}   +{x}   ~{x}   divmod({x}, {y})   divmod({y}, {x})   {x} ** 2
    xp.where({mask}, {x}, {y})   xp.where({x}, {y}, {w})   xp.where({x} > 0, {number}, {number})   (-{x}).conj()
    np.{ufunc}({x}, {y}, order={order})   xp.{ufunc}({x}, {y}, dtype={dtype})   np.{ufunc}.outer({small}, {small})
    xp.isclose({x}, {y})   xp.isclose({y}, {x}, 0.3, 1, equal_nan={flag})   xp.allclose({x}, {y}, atol=3)
    xp.array_equal({x}, {y})   xp.array_equal({x}, {x}, equal_nan={flag})   xp.round({x}, {n})   {x}.round()
    xp.nan_to_num({x})   xp.nan_to_num({x}, nan={number}, posinf={number})   xp.polyval({vector}, {x})
    xp.diff({x}, {count}, {axis})   xp.diff({x}, axis={axis}, prepend={number})   xp.gradient({x}, axis={axes})
    xp.gradient({x}, {number})   xp.outer({small}, {small})   xp.kron({tiny}, {tiny})   {number} in {x}
""")  # fmt: skip

UFUNCS = _calls(Rule.EXACT, _ufuncs("""
    negative positive sign square sqrt reciprocal floor ceil trunc rint isnan isinf isfinite isposinf isneginf fabs
    logical_not invert bitwise_count conjugate deg2rad rad2deg spacing modf frexp
""", "{x}") + "\n" + _ufuncs("""
    add subtract multiply divide floor_divide remainder fmod divmod gcd lcm ldexp heaviside left_shift right_shift
    logical_and logical_or logical_xor bitwise_and less_equal not_equal
""", "{x}, {y}")) + _calls(Rule.BITS, """
    xp.signbit({x})   xp.copysign({y}, {x})   {x}.view({dtype})   {x}.tobytes({order})   {x}.byteswap()
""") + _calls(Rule.EXTREME, _ufuncs("maximum minimum fmax fmin nextafter", "{x}, {y}") + """
    xp.clip({x}, {y}, {w})   {x}.clip({number}, {number})   xp.clip({x}, None, {y})   {x}.clip(min={y})
""")  # fmt: skip

MATH = _calls(Rule.MATH, _ufuncs("""
    exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh cbrt
    absolute angle
""", "{x}") + "\n" + _ufuncs("power float_power arctan2 hypot logaddexp logaddexp2", "{x}, {y}") + """
    abs({x})   {x} ** {y}   {y} ** {x}   {x} ** {number}   {x} ** {n}   xp.angle({x}, deg=True)
""")  # fmt: skip

VIEWS = _calls(Rule.EXACT, """
    {x}[{index}]   {x}[{index}]   {x}[{index}]   {x}.T   {x}.mT   {x}.real   {x}.imag   xp.real({x})   xp.imag({x})
    {x}.reshape({reshape})   xp.reshape({x}, {reshape}, order={order})   {x}.ravel({order})   xp.ravel({x})
    {x}.transpose({permutation})   xp.transpose({x})   xp.swapaxes({x}, {axis}, {axis})   xp.squeeze({x}, {axes})
    xp.moveaxis({x}, {axis}, {axis})   xp.expand_dims({x}, {axis})   xp.flip({x}, {axes})   xp.atleast_1d({x})
    xp.atleast_2d({x})   xp.broadcast_to({x}, (2, *{shape}))   xp.broadcast_to({x}, {reshape})
    xp.diagonal({x}, {n})   xp.array_split({x}, 2, {axis})   xp.split({x}, [1], {axis})   list({tiny})
    np.lib.stride_tricks.sliding_window_view({x}, {count}, {axis})   np.rot90({x})   np.atleast_3d({x})
    xp.matrix_transpose({x})   {x}.diagonal({n}, {axis}, {axis})   xp.split({x}, {count}, {axis})
    xp.array_split({x}, [{n}, {n}], {axis})
""")  # fmt: skip

COPIES = _calls(Rule.EXACT, """
    {x}[...].copy({order})   xp.copy({x}, {order})   {x}.flatten({order})   xp.zeros_like({x}, order={order})
    xp.ones_like({x}, {dtype})   xp.full_like({x}, {n})   xp.tril({matrix}, {n})   xp.triu({matrix}, {n})
    xp.diag({small}, {n})   xp.ones_like({x}, order={order}, shape={shape}[::-1])   xp.zeros_like({x}, shape=(2, 3))
    xp.meshgrid({tiny}, {tiny}, sparse={flag})   xp.concatenate([{x}, {like}], {any_axis})   np.vstack([{x}, {like}])
    xp.concatenate(({like}, {x}, {x}), axis={axis})   xp.stack([{x}, {like}], {axis})   np.hstack([{x}, {x}])
    xp.tile({x}, {counts})   xp.repeat({x}, {count}, {any_axis})   xp.roll({x}, {n}, {any_axis})   {x}.repeat(2, {axis})
    xp.roll({x}, ({n}, {n}), ({axis}, {axis}))   xp.pad({x}, {widths})   xp.pad({x}, {widths}, {mode})
    xp.pad({x}, {widths}, constant_values={count})   np.append({x}, {y})   np.delete({x}, {n}, {any_axis})
    np.select([{mask}], [{x}], {count})   {tiny}.tolist()   {x}.item({n})   bool({x})   len({x})
    xp.result_type({x}, {y})   xp.can_cast({x}, {dtype})   np.size({x}, {any_axis})
    {x} + xp.arange({last})   {x} * xp.linspace({n}, {n}, {last}, {flag})   {x} - xp.eye({rows}, {last}, {n}, {dtype})
    {x} * xp.tri({rows}, {last}, {n}, {dtype})   {x} + xp.full({shape}, {number}, order={order})
    {x} + xp.ones({shape}, {dtype})   xp.select([{mask}, {mask}], [{x}, {y}], {w})   xp.column_stack([{x}, {like}])
    xp.dstack(({x}, {like}))   xp.hstack([{like}, {x}])   xp.vstack([{x}, {y}])
""") + _calls(Rule.CAST, """
    {x}.astype({dtype})   {x}.astype({dtype}, {order})   xp.astype({x}, {dtype})   {x}.astype({dtype}, copy=False)
    {x}.astype({dtype}, casting={casting})   xp.concatenate([{x}, {like}], dtype={dtype}, casting={casting})
""")  # fmt: skip

GATHERS = _calls(Rule.EXACT, """
    {x}[{fancy}]   {x}[{fancy}]   {x}[{indices}]   {x}[{mask}]   xp.take({x}, {indices}, {any_axis}, mode={wrap})
    xp.take({x}, {indices}, 0)   {x}.take({indices}, {axis})   xp.take_along_axis({x}, {along}, -1)
    xp.take_along_axis({x}, {x}.argmax(0, keepdims=True), 0)   xp.nonzero({x})   xp.argwhere({x})   xp.flatnonzero({x})
    xp.where({x})   np.compress([True, False], {x}, {any_axis})   {x}[:, {indices}]   {x}[:, :, {indices}]
    {x}[{mask}.reshape({shape}[0], -1).any(1)]
""")  # fmt: skip

REDUCTIONS = _calls(Rule.EXACT, """
    {x}.any({axes}{keep})   xp.all({x}, {axes}{keep})   {x}.argmax({any_axis}{keep})   xp.argmin({x}, {any_axis}{keep})
    xp.argmax({x})   {x}.argmin()   xp.count_nonzero({x}, {axes}{keep})   xp.count_nonzero({x})   xp.any({x})
    np.logical_or.reduce({x}, {axes})   {x}.all({axes}, where={mask})
""") + _calls(Rule.EXTREME, """
    {x}.max({axes}{keep})   xp.min({x}, {axes}{keep})   xp.ptp({x}, {axes}{keep})   np.maximum.reduce({x})   {x}.max()
    {x} - {x}.max({axes}, keepdims=True)   xp.max({x}, {axes}, initial={count})   np.nanmax({x}, {axes})
    xp.nanmin({x}, {axes}{keep})   np.maximum.accumulate({x}, {axis})   np.minimum.accumulate({x}, axis={axis})
""") + _calls(Rule.SUM, """
    {x}.sum({axes}{keep})   xp.sum({x}, {axes}{keep})   {x}.sum()   xp.nansum({x}, {axes}{keep})   np.add.reduce({x})
    {x} - {x}.sum({axes}, keepdims=True)   xp.sum({x}, {axes}, where={mask})   {x}.sum({axes}, {dtype})
    xp.cumsum({x}, {any_axis})   xp.trace({x})   {x}.sum({axis}).sum({axis})   np.add.accumulate({x}, {axis})
    {x} @ {vector_last}   {small} @ {small}   xp.matmul({small}, {small}.T)   xp.dot({small}, {small}.T)
    xp.vecdot({x}, {like}, axis={axis})   xp.vdot({x}, {like})   xp.inner({small}, {small})   {x}.ravel() @ {x}.ravel()
    xp.einsum({subscripts}, {x}, {like})   xp.tensordot({x}, {like}, {x}.ndim)   xp.cross({x}, {like})
    xp.trace({x}, {n}, {axis}, {axis})   {small}.T @ {like}   {vector_last} @ {like}.T
    xp.cumulative_sum({x}, axis={any_axis}, include_initial={flag})   {x}[..., :3] @ {like}[..., :3].mT[..., :2]
    {x}[..., :3] @ {vector_last}[:3]   xp.convolve({x}.ravel(), {vector}, {overlap})
    xp.correlate({x}.ravel(), {vector_last}[:6], {overlap})
""") + _calls(Rule.STATISTIC, """
    {x}.mean({axes}{keep})   xp.mean({x}, {axes}, {dtype})   xp.var({x}, {axes}, ddof={count}{keep})   {x}.std({axes})
    xp.std({x}, {axes}, correction=1)   xp.prod({tiny}, {axes}{keep})   xp.nanprod({tiny}, {axes})   {x}.var()
    xp.sign({x}).prod({axes})   xp.cumprod({tiny}, {any_axis})   xp.linalg.norm({x}, {ord}, {axes}{keep})
    xp.linalg.vector_norm({x}, axis={axes}, ord={ord}{keep})   xp.linalg.matrix_norm({x}{keep})   xp.linalg.norm({x})
    np.average({x}, {axes})   xp.fft.fft({small}, axis={axis})   xp.fft.rfftn({small})   xp.linalg.det({tiny})
    {x} - {x}.mean({axes}, keepdims=True)   xp.nanmean({x}, {axes}{keep})   xp.nanvar({x}, {axes}, ddof={count}{keep})
    xp.nanstd({x}, {axes})   xp.average({x}, {any_axis}, {like} > 0{keep})   xp.average({x}, -1, {vector_last} != 1)
    xp.trapezoid({x}, axis={axis})   xp.trapezoid({x}, {vector_last})   xp.sinc({x})
    xp.sign({x}).prod({axes}, where={mask})
""")  # fmt: skip

SORTING = _calls(Rule.EXTREME, """
    xp.sort({x}, {any_axis})   xp.argsort({x}, {any_axis}, stable=True)   xp.unique({x})   xp.unique_counts({x})
    xp.argsort({x}, {axis}, descending=True, stable=True)
    xp.isin({x}, {tiny})   xp.searchsorted(xp.sort({tiny}, None), {x})   xp.median({x}, {axes})   xp.fft.fftshift({x})
    xp.quantile({x}, 0.25, {any_axis})   xp.bincount(({x} > 0).ravel())   xp.histogram({small}, 3, (0, 3))
    xp.digitize({x}, [0, 1, 1, 2.5], {flag})   xp.searchsorted([-1, 0, 3], {x}, 'right')
    xp.interp({x}, [-1, 0, 2], [4, 0.5, -1], {count})
""")  # fmt: skip

WRITES = _calls(Rule.EXACT, """
    {x} {op}= {y}   {x} += {y}   {x} -= {y} * {x} + {w}   {x} *= {like}   {x}[{index}] {op}= {number}   {x} += {x}.T
    {x}[1:] += {x}[:-1]   {x}[..., :-1] -= {x}[..., 1:] * 2   {x}[{mask}] += {number}   {x}[{fancy}] += 1
    xp.{ufunc}({y}, {w}, out={x})   xp.{ufunc}({x}, {y}, {x})   np.subtract({x}, {y}, out={x}, where=read({mask}))
    xp.square({like}, out={x})   np.add.at({x}, read({indices}), 1)   np.fill_diagonal({x}, {count})
    xp.nan_to_num({x}, copy=False)   {x} += {x}.any({axes}, keepdims=True)   xp.round({like}, 1, {x})
    xp.multiply({y}, {w}, where=read({mask}), out={x})   xp.{ufunc}({like}, {x}, out={x}, where=read({mask}))
""", writes=True) + _calls(Rule.EXTREME, """
    xp.clip({like}, {y}, {w}, out={x})   {x}.sort({axis})   {x} -= {x}.max({axes}, keepdims=True)
    np.maximum.at({x}, read({indices}), {count})   xp.max(xp.stack([{like}, {like}]), 0, {x})
""", writes=True) + _calls(Rule.CAST, """
    {x}[...] = read({y})   {x}[:] = read({like})   {x}[{index}] = read({y})   {x}[{index}] = {number}
    {x}[{mask}] = {number}   {x}[read({mask})] = {count}   {x}[read({indices})] = {number}   {x}[{fancy}] = {number}
    {x}[...] = read({x}[::-1])   {x}[...] = read({x}.T)   xp.copyto({x}, read({y}), {casting})   {x}.real = {count}
    xp.copyto({x}, read({y}), where=read({mask}))   {x}[{shuffle}] = read({like})   np.putmask({x}, read({mask}), 1)
    {x}[...] = xp.where({mask}, {x}, {like})   {x}[0], {x}[-1] = {x}[-1].copy(), {x}[0].copy()
    {x}.fill({number})   {x}[{shuffle}[::2]] = read({x}[::2])
""", writes=True) + _calls(Rule.SUM, """
    np.add.at({x}, {shuffle}, read({like}))   {x} += {like}.sum({axes}, keepdims=True)
""", writes=True)  # fmt: skip

# A statement's group is drawn by these weights, and then one of its calls.
GROUPS = [
    (ARITHMETIC, 6), (UFUNCS, 3), (MATH, 1), (VIEWS, 4), (COPIES, 4), (GATHERS, 2), (REDUCTIONS, 4), (SORTING, 0.5),
    (WRITES, 5),
]  # fmt: skip
