"""Gives a pass its kernels: one, or for a long reduction one for its pieces and others for their results."""

from mshadowpy._codegen.cuda.elements import by_elements, by_tiles, by_vectors
from mshadowpy._codegen.cuda.reductions import InChains, InLanes
from mshadowpy._codegen.cuda.thread import KernelCode
from mshadowpy._plan import passes
from mshadowpy._plan.grid import Schedule, Shape
from mshadowpy._plan.passes import Pass, Value


def _middle_round(whole: Pass) -> Pass:
    """Return the pass that reduces pieces of the results of pieces."""
    values: list[Value] = []
    folds = [value for value in whole.values if value.op == "reduce"]
    for argument, value in enumerate(folds, whole.argument_count):
        values += [
            Value("load", value.dtype, whole.axes, argument=argument),
            value._replace(operands=(len(values),)),
            Value("store", value.dtype, value.varies, (len(values) + 1,), argument=argument),
        ]
    return whole._replace(values=tuple(values))


def write_kernels(plan: Pass, shape: Shape) -> list[KernelCode]:
    """Return a pass's kernels, in the order of their launches. The second of three may be launched several times."""
    if shape.schedule == Schedule.TILES:
        return [by_tiles(plan, shape)]
    if shape.schedule == Schedule.ELEMENTS:
        return [by_vectors(plan, shape) if shape.vector > 1 else by_elements(plan, shape)]
    reduction = InLanes if shape.schedule == Schedule.IN_LANES else InChains
    if not shape.rounds:
        return [reduction(plan, shape, False).code()]
    first, last = passes.split(plan)
    rounds = [first, _middle_round(plan)][: shape.rounds]
    return [*(reduction(each, shape, True).code() for each in rounds), reduction(last, shape, False).code()]
