"""Schedules a pass as stages over one tile, with scratch buffers for the values that go from one to the next.

Both tiers run stages. Without the compiler a stage is one operation; with it, a stage is a kernel: as many
operations as can share one sweep of the tile.
"""

from typing import Literal, NamedTuple

from mshadowpy._ops import casts, table
from mshadowpy._plan.codes import COLS, ROWS, Step
from mshadowpy._plan.passes import Pass, Value

# A larger kernel runs no faster, and takes longer to compile. The steps of a loop often give equal ones.
MAX_KERNEL_COST = 128


class Stage(NamedTuple):
    """One call on a tile. A slot is an argument of the pass or, counting on from those, a buffer."""

    kind: Literal["pack", "unpack", "loop", "kernel"]
    varies: int  # the axes that it sweeps; if those are the rows alone, it sees them as its columns
    slots: tuple[int, ...]  # inputs, then outputs, with the reductions' last
    value: Value  # what it packs, unpacks or computes; a kernel's first
    kernel: Pass | None = None
    folds: tuple[Value, ...] = ()
    transposes: bool = False  # a copy from consecutive rows to consecutive columns, or back


class Buffer(NamedTuple):
    """Scratch for one value on one tile."""

    varies: int
    itemsize: int


class Schedule(NamedTuple):
    """A pass, ready to be given routines."""

    stages: list[Stage]
    buffers: list[Buffer]
    argument_count: int


def _sweep(plan: Pass, value: Value) -> int:
    return plan.axes if value.op == "reduce" else value.varies


def _can_compile(value: Value) -> bool:
    loop = value.loop
    return loop is not None and table.can_define(loop.name, loop.inputs, loop.output)


def _on_vector_axis(value: Value, sweep: int) -> bool:
    return bool(value.varies & (COLS if sweep & COLS else ROWS))


class _Group(NamedTuple):
    members: list[int]
    sweep: int
    is_kernel: bool


def _epilogue(plan: Pass, members: list[int], candidates: list[int], unknown: set[int]) -> list[int]:
    """Return the values that a kernel can derive from its reductions while those are still in registers."""
    derived = [at for at in members if plan.values[at].op == "reduce"]
    count = len(derived)
    for at in candidates:
        operands = plan.values[at].operands
        if _sweep(plan, plan.values[at]) == COLS and unknown.intersection(operands) <= set(derived):
            derived += [at] if unknown.intersection(operands) else []
    return derived[count:]


def _fused_groups(plan: Pass, waiting: list[int]) -> list[_Group]:
    """Gather values into kernels. Whatever cannot join the widest one goes first, so that it grows the most."""
    values, groups = plan.values, []
    fusible = {at for at in waiting if _can_compile(values[at]) and _sweep(plan, values[at])}
    while waiting:
        unknown = set(waiting)
        ready = [at for at in waiting if unknown.isdisjoint(values[at].operands)]
        first = min(ready, key=lambda at: (at in fusible, _sweep(plan, values[at])))
        sweep, members = _sweep(plan, values[first]), [first]
        if first in fusible:
            members, cost = [], 0
            for at in waiting:
                if cost >= MAX_KERNEL_COST:
                    break
                if at in fusible and _sweep(plan, values[at]) == sweep and unknown.isdisjoint(values[at].operands):
                    members.append(at)
                    cost += values[at].cost
                    if values[at].op != "reduce":
                        unknown.remove(at)
            if plan.short and cost < MAX_KERNEL_COST:
                members += _epilogue(plan, members, [at for at in waiting if at in fusible], unknown)
        groups.append(_Group(members, sweep, first in fusible or values[first].is_approximate))
        waiting = [at for at in waiting if at not in members]
    return groups


def _place_stores(plan: Pass, groups: list[_Group], fuse: bool) -> list[_Group]:
    """Give each store to the group that computes its value, or else a group of its own after all the others."""
    values = plan.values
    homes = {member: group for group in groups for member in group.members}
    trailing = []
    for position, store in enumerate(values):
        if store.op != "store":
            continue
        source, home = values[store.operands[0]], homes.get(store.operands[0])
        too_early = store.aliased and (not groups or home is not groups[-1] or source.op == "reduce")
        if home is None or source.varies != store.varies or too_early:
            direct = False
        elif fuse and home.is_kernel and source.op == "map":
            direct = store.step <= Step.STRIDED
        else:
            stored = [values[at].operands for at in home.members if values[at].op == "store"]
            direct = store.step == Step.UNIT and store.operands not in stored
        if home is not None and direct:
            home.members.append(position)
        else:
            compiles = fuse and store.varies & COLS and store.step <= Step.STRIDED
            copies = table.can_define("cast", (store.dtype,), store.dtype)
            trailing.append(_Group([position], store.varies, bool(compiles and copies)))
    return groups + trailing


class _Scheduler:
    def __init__(self, plan: Pass, argument_count: int, fuse: bool) -> None:
        self.plan = plan
        self.values = plan.values
        self.fuse = fuse
        self.is_large = plan.large and fuse  # the executor's kernels serve passes of every size
        self.schedule = Schedule([], [], argument_count)
        self.slots = {at: value.argument for at, value in enumerate(plan.values) if value.op in ("load", "index")}
        self.packed: set[int] = set()
        self.spare: dict[Buffer, list[int]] = {}

    def buffer_for(self, value: Value) -> int:
        buffer = Buffer(value.varies, value.dtype.itemsize)
        if self.spare.get(buffer):
            return self.spare[buffer].pop()
        self.schedule.buffers.append(buffer)
        return self.schedule.argument_count + len(self.schedule.buffers) - 1

    def is_padded(self, slot: int, value: Value) -> bool:
        """Say whether a slot's rows may be used up to a multiple of ROW_PADDING. A fold's results may go elsewhere."""
        return self.fuse and slot >= self.schedule.argument_count and value.op != "reduce"

    def inputs(self, group: _Group) -> list[int]:
        operands = (operand for member in group.members for operand in self.values[member].operands)
        return list(dict.fromkeys(operand for operand in operands if operand not in group.members))

    def must_pack(self, value: Value, group: _Group) -> bool:
        stores_it = self.values[group.members[0]].op == "store"
        if value.step == Step.SCATTERED or (value.aliased and stores_it):
            return True
        if self.fuse and group.is_kernel:
            return value.step == Step.TRANSPOSED and value.op == "load"
        return value.op == "index" or (
            value.step != Step.UNIT and _on_vector_axis(value, group.sweep) and not stores_it
        )

    def pack(self, groups: list[_Group]) -> None:
        """Copy awkward operands to scratch. Each keeps its buffer, since the next tile may need the same elements."""
        for group in groups:
            for at in self.inputs(group):
                value = self.values[at]
                if at in self.slots and at not in self.packed and self.must_pack(value, group):
                    self.packed.add(at)
                    self.slots[at] = self.buffer_for(value)
                    slots, transposes = (value.argument, self.slots[at]), value.step == Step.TRANSPOSED
                    self.schedule.stages.append(Stage("pack", value.varies, slots, value, transposes=transposes))

    def outputs(self, group: _Group, read_later: set[int]) -> list[Value]:
        """Return the group's stores, with a slot as each one's argument, and add those that later stages need."""
        stores, reduces = [], any(self.values[at].op == "reduce" for at in group.members)
        for at in group.members:
            value = self.values[at]
            if value.op == "store":
                (source,) = value.operands
                if value.step == Step.UNIT and source in group.members:
                    self.slots.setdefault(source, value.argument)
                streams = value.step == Step.UNIT and not value.aliased and source not in read_later
                stores.append(value._replace(streams=streams and self.is_large and not reduces))
        for at in group.members:
            value = self.values[at]
            if at in read_later and at not in self.slots:
                self.slots[at] = self.buffer_for(value)
                store = Value("store", value.dtype, value.varies, (at,), argument=self.slots[at])
                stores.append(store._replace(padded=self.is_padded(store.argument, value)))
        return sorted(stores, key=lambda store: self.is_fold(store, group))

    def is_fold(self, store: Value, group: _Group) -> bool:
        return store.operands[0] in group.members and self.values[store.operands[0]].op == "reduce"

    def kernel(self, group: _Group, inputs: list[int], stores: list[Value], reread: set[int]) -> Pass:
        """Return the group as a pass of its own, whose arguments are the stage's slots."""

        def turned(varies: int) -> int:
            return varies if group.sweep & COLS else COLS * (varies == group.sweep)

        values: list[Value] = []
        reduces = any(self.values[at].op == "reduce" for at in group.members)
        direct = [at for at in inputs if self.values[at].op in ("load", "index") and at not in self.packed]
        arguments = {self.values[at].argument: inputs.index(at) for at in direct}
        for at in inputs:
            value = self.values[at]
            if at in direct:
                step = value.step if _on_vector_axis(value, group.sweep) else Step.UNIT
                # Memory would idle while rows are read again, and cannot foresee a sweep down them.
                ahead = at in reread if self.plan.reduced == COLS else reduces and self.is_large and not value.trails
                ahead = ahead and value.varies == ROWS | COLS and step == Step.UNIT
                value = value._replace(varies=turned(value.varies), step=step, aliased=False, looks_ahead=ahead)
                values.append(value._replace(argument=len(values), below=arguments.get(value.below, -1)))
            else:
                padded = self.is_padded(self.slots[at], value)
                values.append(Value("load", value.dtype, turned(value.varies), argument=len(values), padded=padded))
        computed = [at for at in group.members if self.values[at].op != "store"]
        renumbered = {old: new for new, old in enumerate(inputs + computed)}
        numbered = [store._replace(argument=len(inputs) + number) for number, store in enumerate(stores)]
        for value in [*(self.values[at] for at in computed), *numbered]:
            operands = tuple(renumbered[operand] for operand in value.operands)
            values.append(value._replace(varies=turned(value.varies), operands=operands))
        if not self.fuse:
            # A lone function, which every pass shares: only the vector axis matters to it.
            values = [one._replace(varies=one.varies | ROWS, aliased=False, trails=False, below=-1) for one in values]
        return Pass(tuple(values), reduced=self.plan.reduced if reduces else 0, large=self.is_large)

    def run(self, groups: list[_Group]) -> Schedule:
        self.pack(groups)
        last_read = {at: number for number, group in enumerate(groups) for at in self.inputs(group)}
        read: set[int] = set()
        for number, group in enumerate(groups):
            inputs = self.inputs(group)
            reread = {at for at in read if last_read[at] == number and self.fuse}
            read.update(inputs)
            stores = self.outputs(group, {at for at in (*inputs, *group.members) if last_read.get(at, 0) > number})
            folds = tuple(self.values[store.operands[0]] for store in stores if self.is_fold(store, group))
            first = self.values[group.members[0]]
            operands = inputs if group.is_kernel else first.operands
            slots = (*(self.slots[at] for at in operands), *(store.argument for store in stores))
            if group.is_kernel:
                stage = Stage("kernel", group.sweep, slots, first, self.kernel(group, inputs, stores, reread), folds)
            elif first.op == "store":
                source = self.values[inputs[0]]
                consecutive = source.varies == first.varies and (source.step == Step.UNIT or inputs[0] in self.packed)
                stage = Stage(
                    "unpack", group.sweep, slots, first, transposes=consecutive and first.step == Step.TRANSPOSED
                )
            else:
                stage = Stage("loop", group.sweep, slots, first, None, folds)
            self.schedule.stages.append(stage)
            for at in inputs:
                if last_read[at] == number and at not in self.packed and self.slots[at] >= self.schedule.argument_count:
                    buffer = self.schedule.buffers[self.slots[at] - self.schedule.argument_count]
                    self.spare.setdefault(buffer, []).append(self.slots[at])
        return self.schedule


def _woven_stage(plan: Pass) -> Stage | None:
    """Return the one kernel that takes a woven pass point by point, unless some part of it needs a stage of its own."""
    for value in plan.values:
        if value.op == "index" or value.step > Step.STRIDED or (value.op == "store" and not value.varies & COLS):
            return None
        if value.loop and (value.loop.name == "gather" or not _can_compile(value)):
            return None
        if not casts.has_carrier(value.dtype):
            return None
    if sum(value.cost * (plan.woven_rows if value.varies & ROWS else 1) for value in plan.values) > MAX_KERNEL_COST:
        return None
    values = [
        value._replace(streams=plan.large and value.op == "store" and value.woven and not value.aliased)
        for value in plan.values
    ]
    return Stage("kernel", COLS, tuple(range(plan.argument_count)), values[0], plan._replace(values=tuple(values)))


def schedule(plan: Pass, argument_count: int, fuse: bool, own_math: bool) -> Schedule:
    """Return the stages of a pass.

    With `fuse`, they are kernels wherever they can be. Otherwise only our math functions are, if `own_math`.
    """
    if fuse and plan.woven_rows and (stage := _woven_stage(plan)):
        return Schedule([stage], [], argument_count)
    computed = [position for position, value in enumerate(plan.values) if value.op in ("map", "reduce")]
    if fuse:
        groups = _fused_groups(plan, computed)
    else:
        values = plan.values
        groups = [_Group([at], _sweep(plan, values[at]), own_math and values[at].is_approximate) for at in computed]
    return _Scheduler(plan, argument_count, fuse).run(_place_stores(plan, groups, fuse))
