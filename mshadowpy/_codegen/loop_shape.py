"""The shape of a CPU kernel's loops: how wide they are, which ones a row needs, and what stays in registers.

It affects speed alone, never a result.
"""

from typing import NamedTuple

from mshadowpy._codegen import values
from mshadowpy._codegen.memory import FAR_BYTES, LINE_BYTES, MAX_STRIDED_LANES, NEAR_BYTES, reads_ahead
from mshadowpy._codegen.target import Target
from mshadowpy._ops.order import LANES
from mshadowpy._plan.codes import COLS, ROWS, Step
from mshadowpy._plan.passes import Pass, Value

# Vectors in flight in the main loop. They hide the latency of a chain of operations, until registers run out.
CHAIN_UNROLL, LIGHT_UNROLL, HEAVY_UNROLL = 8, 4, 2
AVX2_CHAIN_UNROLL, AVX2_CHAIN_OPERANDS = 10, 4  # and how many of their operands get a register too
CHAIN_COSTS = range(12, 40)  # of a kernel that gains from the most: it waits on itself, and needs few registers
HEAVY_COST = 120
MANY_STREAMS = 7  # of memory, which then hide each other's latency
SCALAR_REGISTERS = 5  # of the 16 of AVX2; further scalars are read from memory in each round
# With this many matrices, or this many loads that trail, loads that span cache lines take longer than shifting whole
# lines. Each shifted load keeps two registers.
STENCIL_LOADS, TRAILING_LOADS, MAX_SHIFTED_LOADS = 4, 2, 9
SHORT_ROW_COST = 48  # up to here a masked vector costs more than its arithmetic, so a loop is added to avoid it
# Beyond the cache: the runs of memory that a core keeps going, and how much of one it takes before the next.
RUNS_AT_ONCE, MAX_STRANDS, TURN_BYTES = 12, 4, 256
MEMORY_BOUND_COST = 4  # for each element that is moved
# Going down bands of rows pays where it spares this many loads, and this share of them. Each keeps its registers.
MAX_BAND_ROWS, BAND_UNROLL = 16, 2
MIN_HANDED_DOWN, MAX_HANDED_DOWN, HANDED_DOWN_SHARE = 2, 12, 0.4
MAIN_ROUNDS = 2  # a row with fewer rounds of the main loop is done sooner without it


class Sweep(NamedTuple):
    """One loop over columns."""

    width: int
    end: str
    masked: bool
    overlaps: bool  # its last vector is moved back to end with the row
    followed: bool = False  # it stops LOOKAHEAD elements before the end
    reads_first: bool = False  # it leaves out the row's last vector, which is computed first and stored last


class Turns(NamedTuple):
    """How a kernel takes a large tile: see _runtime/streaming.pyx."""

    strands: int = 1
    points: int = 0  # in one turn


class LoopShape:
    """The choices for one pass on one target. A `brief` kernel has a single loop."""

    def __init__(self, plan: Pass, target: Target, brief: bool) -> None:
        self.plan = plan
        self.target = target
        self.brief = brief
        self.folds = [position for position, value in enumerate(plan.values) if value.op == "reduce"]
        self.stores = [(position, value) for position, value in enumerate(plan.values) if value.op == "store"]
        self.in_place = any(store.aliased for _, store in self.stores)
        self.cost = sum(value.cost for value in plan.values if value.varies & COLS)
        self.streams = plan.large and target.is_x86 and not self.folds
        loads = [value for value in plan.values if value.op == "load" and value.varies & COLS]
        self.runs = [value for value in loads if value.step == Step.UNIT and not value.padded]  # of consecutive memory
        self.handed_down = self.choose_handed_down(loads)
        self.goes_down = plan.reduced == ROWS or bool(self.handed_down)  # the inner loop is over rows
        self.reloads = target.vector_bytes == 32 and self.is_one_chain()
        self.width, self.tail_width = self.choose_widths()
        self.reread = self.choose_reread()
        self.by_lines = self.choose_by_lines()
        self.has_rows = not self.folds and any(value.varies & ROWS for value in plan.values)
        self.turns = self.choose_turns()
        self.min_main_cols = self.width * (1 if self.reloads else MAIN_ROUNDS)

    def choose_handed_down(self, loads: list[Value]) -> list[Value]:
        """Return the loads that take their vectors from the row before, in a kernel that goes down bands of rows.

        A stencil waits on its loads, most of which span two cache lines. AVX-512 shifts whole lines instead.
        """
        shared = [value for value in self.runs if value.below >= 0]
        suits = self.target.vector_bytes < LINE_BYTES and not (self.plan.large or self.brief or self.in_place)
        gains = self.cost <= SHORT_ROW_COST and len(shared) >= max(MIN_HANDED_DOWN, HANDED_DOWN_SHARE * len(loads))
        return shared if suits and gains and len(shared) <= MAX_HANDED_DOWN else []

    def choose_widths(self) -> tuple[int, int]:
        """Return the lanes of the main loop, and of the loop that finishes a row."""
        plan = self.plan
        varying = [value for value in plan.values if value.varies & COLS or value.op == "reduce"]
        sizes = [values.working_bytes(value) for value in varying]
        native = self.target.vector_bytes // max(sizes)
        streams = sum(value.op in ("load", "store") for value in varying)
        heavy = self.cost > HEAVY_COST or streams >= MANY_STREAMS
        if self.target.vector_bytes == 32 and self.cost > SHORT_ROW_COST:
            heavy = False  # math functions wait on themselves for longer than spills take
        width = native * (HEAVY_UNROLL if heavy else CHAIN_UNROLL if self.is_one_chain() else LIGHT_UNROLL)
        if self.reloads:
            width = native * AVX2_CHAIN_UNROLL
        if self.handed_down:
            width = native * (BAND_UNROLL if BAND_UNROLL * len(self.handed_down) <= MAX_HANDED_DOWN else 1)
        if any(self.is_scattered_gather(value) for value in varying):
            width = min(2 * native, MAX_STRIDED_LANES)
            native = width // 2 if plan.large else width  # only a main loop streams
        elif any(value.step != Step.UNIT and value.op != "index" for value in varying):
            by_lane = {"load": Step.STRIDED, "store": Step.EVERY_2}
            native = min(native, MAX_STRIDED_LANES)
            width = native if any(value.step >= by_lane.get(value.op, Step.SCATTERED) for value in varying) else width
        if plan.reduced != COLS:
            return width, native
        if any(plan.values[position].dtype.kind == "f" for position in self.folds):
            return LANES, LANES
        return min(width, 64), min(width, 64)

    def is_one_chain(self) -> bool:
        """Say whether nearly every operation needs the one before, and there are registers to hide that with.

        The 16 of AVX2 suffice for plain arithmetic, if its scalars and most of its operands stay in memory.
        """
        waits: list[int] = []
        for value in self.plan.values:
            waits.append(max((waits[at] for at in value.operands), default=0) + value.cost * bool(value.varies & COLS))
        varying = [value for value in self.plan.values if value.varies & COLS]
        if self.target.vector_bytes == LINE_BYTES:  # the constants of wider functions leave too few even of 32
            fits = all(values.working_bytes(value) <= 4 for value in varying)
        else:
            plain = all(value.cost <= 1 and value.step == Step.UNIT for value in varying)
            fits = self.target.vector_bytes == 32 and plain and len(self.stores) == 1
        fits = fits and not self.folds and sum(value.op == "load" for value in varying) == 1
        return fits and self.cost in CHAIN_COSTS and 8 * max(waits) >= 7 * self.cost

    def choose_reread(self) -> set[int]:
        """Return the arguments of the scalars that get no register. Those from which others are derived keep theirs."""
        known = self.plan.values
        if self.target.vector_bytes != 32 or self.plan.reduced == ROWS:
            return set()
        derived = {
            operand
            for value in known
            if not value.varies & COLS or value.cost > 1 or value.op == "store"
            for operand in value.operands
        }
        scalars = [
            value.argument
            for position, value in enumerate(known)
            if value.op == "load" and not value.varies & COLS and position not in derived
        ]
        return set(scalars[0 if self.reloads else SCALAR_REGISTERS :])

    def choose_by_lines(self) -> list[Value]:
        """Return the loads that take whole cache lines."""
        if self.target.vector_bytes != LINE_BYTES or not self.target.has("avx512f") or self.folds:
            return []
        if self.cost > SHORT_ROW_COST or self.brief or self.width == self.tail_width:
            return []
        loads = [
            value
            for value in self.plan.values
            if value.op == "load" and value.varies & COLS and value.step == Step.UNIT and not value.padded
            and value.dtype.itemsize >= 4 and self.width * value.dtype.itemsize >= 2 * LINE_BYTES
        ]  # fmt: skip
        matrices = [value for value in loads if value.varies & ROWS]
        if sum(value.trails for value in loads) >= TRAILING_LOADS:
            return (matrices or loads)[:MAX_SHIFTED_LOADS]
        return matrices[:MAX_SHIFTED_LOADS] if len(matrices) >= STENCIL_LOADS else []

    def choose_turns(self) -> Turns:
        """Only a kernel that waits on memory gains, and a stencil waits on its cache.

        One that looks ahead would not stream the end of each turn.
        """
        if not self.streams or self.target.vector_bytes != 32 or self.gains_from_lookahead():
            return Turns()
        runs = [value for value in self.runs if self.has_rows == bool(value.varies & ROWS)]
        sizes = [value.dtype.itemsize for value in runs + [store for _, store in self.stores]]
        strands = min(MAX_STRANDS, RUNS_AT_ONCE // len(sizes))
        if not runs or strands < 2 or any(value.trails for value in runs):
            return Turns()
        if self.cost * max(sizes) > MEMORY_BOUND_COST * sum(sizes):
            return Turns()
        return Turns(strands, max(TURN_BYTES // max(sizes), MAIN_ROUNDS * self.width, LINE_BYTES))

    def lead_bytes(self, load: Value, from_memory: bool) -> int:
        """Return how far ahead of a load to prefetch, from memory or from the outer caches; 0 for not at all."""
        if not from_memory:
            return 0 if load.trails else NEAR_BYTES
        if self.target.vector_bytes == LINE_BYTES:
            return NEAR_BYTES if load.trails else FAR_BYTES
        streams = sum(not value.trails for value in self.runs) + len(self.stores)
        if load.trails or streams >= MANY_STREAMS or self.cost > SHORT_ROW_COST:
            return 0  # the processor's own prefetcher keeps up, and these instructions would take its slots
        return self.turns.points * load.dtype.itemsize or FAR_BYTES

    def gains_from_lookahead(self) -> bool:
        """Every third byte is best picked out in another way, unless it is widened next."""
        widens = any(value.dtype.itemsize >= 4 for value in self.plan.values if value.varies & COLS)
        loads = [value for value in self.plan.values if value.op == "load" and reads_ahead(value.step, value.dtype)]
        return bool(self.by_lines) or any(widens or value.step != Step.EVERY_3 for value in loads)

    def is_scattered_gather(self, value: Value) -> bool:
        if value.loop is None or value.loop.name != "gather":
            return False
        offset, source = (self.plan.values[operand] for operand in value.operands)
        return bool(offset.varies & COLS) or source.op != "index" or source.step != Step.UNIT

    def sweeps(self, end: str) -> list[Sweep]:
        """Return the loops over columns: by several vectors, by one, and by what is left of one."""
        followed = self.plan.reduced != COLS and self.width > self.tail_width and self.gains_from_lookahead()
        sweeps = [] if self.brief else [Sweep(self.width, end, False, False, followed)]
        if sweeps and self.plan.reduced != COLS and self.cost <= SHORT_ROW_COST:
            # A last vector that starts early does some columns twice. In place, it must read them before any write.
            reads_first = self.in_place and self.has_rows and not self.target.has("avx512bw")
            tail = Sweep(self.tail_width, end, False, not self.in_place, reads_first=reads_first)
            sweeps = [*sweeps[: self.width > self.tail_width], tail]
        return [*sweeps, Sweep(self.tail_width, end, True, False)]
