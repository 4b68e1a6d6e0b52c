"""Schedules for a pass that reduces. They keep the order of _ops/order.pxd, so a sum has the CPU's bits.

Each phase is one sweep of the reduced axes. Where a thread has few terms, it holds their values in registers from one
sweep to the next. Otherwise a later sweep loads and computes again what it needs, from the cache.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext

from mshadowpy._codegen.cuda import complexes, forms
from mshadowpy._codegen.cuda.points import Known, Point, Points, held_dtype
from mshadowpy._codegen.cuda.thread import INT64, WARP, KernelCode, Thread, Variable, least
from mshadowpy._ops import builder, table
from mshadowpy._ops.order import CHAIN, LANES, LANES_PIECE
from mshadowpy._plan.codes import COLS
from mshadowpy._plan.grid import PARTIAL_BYTES, Shape, Word
from mshadowpy._plan.passes import Pass, Value

THREADS = 256
PIECE_THREADS = LANES_PIECE // CHAIN  # each folds one chain
MAX_TERMS = 8  # that a thread loads at a time
MAX_GROUP = 512
MAX_HELD_COST = 1024  # of all of a thread's terms, whose code is written out for each
MAX_HELD_BYTES = 64  # of one value's terms; more would take so many registers that few threads could run


class Reduction(Points, ABC):
    """A unit is one kept element; or with `in_pieces`, one piece of its reduced axes.

    The arguments past the pass's accesses are the results of pieces: a load reads the last round's, and a store
    writes this round's.
    """

    symbol: str
    piece: int

    def __init__(self, plan: Pass, shape: Shape, in_pieces: bool, threads: int, group: int) -> None:
        """`group` threads share a unit."""
        super().__init__(thread := Thread(threads, shape.wide), plan, shape)
        values, self.phases = plan.values, plan.phases()
        self.in_pieces = in_pieces
        self.group = group
        self.longest = self.piece if in_pieces else 1 << shape.length_bits
        self.member = (thread.number & (group - 1)).astype(thread.index)
        unit = thread.block * (threads // group) + (thread.number >> (group.bit_length() - 1)).astype(thread.index)
        self.is_real = unit < thread.word(Word.UNITS)
        self.kept = least(unit, thread.word(Word.UNITS) - 1)
        self.first, self.end = self.kept.like(0), thread.word(Word.LENGTH)
        if in_pieces:
            self.piece_number, self.kept = thread.divide(self.kept, shape.rank)
            self.first = self.piece_number * self.piece
            self.end = least(self.first + self.piece, self.end)
        # Threads past the last unit have no terms, but still come to the barriers and shuffles.
        self.end = builder.select(self.is_real, self.end, 0)
        self.row = Point(thread.unravel(self.kept, range(shape.kept_rank)), self.is_real, {})
        self.along = [at for at in self.stores if (values[at].varies | values[values[at].operands[0]].varies) & COLS]
        self.last_phase = max(phase for phase, value in zip(self.phases, values, strict=True) if value.op == "reduce")
        self.sweeps_again = any(self.phases[store] == self.last_phase for store in self.along)
        terms, cost = self.longest // group, sum(value.cost + 1 for value in values if value.varies & COLS)
        revisits = self.sweeps_again or self.last_phase > 1
        held_bytes = terms * max((value.dtype.itemsize for value in values if value.varies & COLS), default=0)
        self.holds = revisits and terms <= CHAIN and terms * cost <= MAX_HELD_COST and held_bytes <= MAX_HELD_BYTES
        self.held: list[Point] = []

    @abstractmethod
    def partial_position(self, piece: builder.Value, pieces: builder.Value) -> builder.Value:
        """Return where this kept element's result for a piece lies, so that the next round's loads coalesce."""

    @abstractmethod
    def reduce(self, folds: Sequence[int], stores: Sequence[int]) -> Known:
        """Sweep the unit, and return its reductions to every thread of the group."""

    def address(self, value: Value, coordinates: dict[int, builder.Value]) -> builder.Value:
        area = value.argument - len(self.shape.operands)
        if area < 0:
            return super().address(value, coordinates)
        thread = self.thread
        if value.op == "load":
            start, pieces = Word.TERMS, thread.word(Word.LENGTH)
            piece = coordinates[self.shape.rank].astype(thread.index)
        else:
            start, piece, pieces = Word.RESULTS, self.piece_number, thread.word(Word.PIECES)
        area_bytes = (thread.word(Word.KEPT) * pieces).astype(INT64) * (area * PARTIAL_BYTES)
        offset = self.partial_position(piece, pieces).astype(INT64) * value.dtype.itemsize
        return thread.word(start, dtype=INT64) + area_bytes + offset

    def identity(self, position: int) -> builder.Value:
        """Return what a reduction starts from. Folding it in changes nothing, so it stands for an empty chain."""
        value = self.values[position]
        assert value.loop is not None
        number = table.identity(value.loop.name, value.dtype)
        if value.dtype.kind == "c":
            return complexes.constant(self.thread, number, value.dtype)
        return self.thread.constant(number, value.dtype)

    def fold(self, position: int, total: builder.Value, term: builder.Value) -> builder.Value:
        """Take one more term into a reduction's running total."""
        loop = self.values[position].loop
        assert loop is not None
        return forms.define(loop, [total, term])

    def totals(self, folds: Sequence[int]) -> dict[int, Variable]:
        """Return a new running total for each reduction."""
        return {position: self.thread.variable(self.identity(position)) for position in folds}

    def take_in(self, totals: dict[int, Variable], terms: Known) -> None:
        """Fold a term into each total."""
        for position, total in totals.items():
            total.set(self.fold(position, total.get(), terms[position]))

    def _point(self, term: builder.Value) -> Point:
        along = self.thread.unravel(term, range(self.shape.kept_rank, self.shape.rank)) | {self.shape.rank: term}
        return Point(self.row.coordinates | along, None, dict(self.row.known))

    def _sweep_held(self, folds: Sequence[int], stores: Sequence[int]) -> Known:
        for point in self.held:
            point.known.update(self.row.known)
        self.evaluate(self.needed([*folds, *stores], self.held[0].known), self.held)
        self.write(stores, self.held)
        totals = {position: self.identity(position) for position in folds}
        for point in self.held:
            assert point.valid is not None
            for position, total in totals.items():
                folded = self.fold(position, total, point.known[self.values[position].operands[0]])
                totals[position] = builder.select(point.valid, folded, total)
        return totals

    def sweep(
        self,
        first: builder.Value,
        end: builder.Value,
        step: int,
        most: int,
        folds: Sequence[int],
        stores: Sequence[int],
    ) -> Known:
        """Fold the terms at `range(first, end, step)` one after another, and do the stores there.

        There are at most `most` of them. They go in batches, and the last few one by one.
        """
        if self.holds and not self.held:
            last = self.thread.word(Word.LENGTH) - 1
            terms = [first + step * at for at in range(max(min(most, CHAIN), 1))]
            self.held = [self._point(least(term, last))._replace(valid=term < end) for term in terms]
        if self.holds:
            return self._sweep_held(folds, stores)
        thread, totals = self.thread, self.totals(folds)
        needed = self.needed([*folds, *stores], self.row.known)
        batch, following = self.unrolling(needed, min(max(most, 1), MAX_TERMS)), thread.variable(first)
        # Along one axis, a batch's distances become the constant parts of addresses, unless a sum might wrap.
        dtype = INT64 if self.shape.rank - self.shape.kept_rank == 1 else thread.index
        for count in dict.fromkeys([batch, 1]):
            with thread.loop(following.get(), end - step * (count - 1), step * count) as start:
                points = [self._point(start.astype(dtype) + step * at) for at in range(count)]
                self.evaluate(needed, points)
                self.write(stores, points)
                for point in points:
                    self.take_in(totals, {at: point.known[self.values[at].operands[0]] for at in folds})
                following.set(start + step * count)
        return {position: total.get() for position, total in totals.items()}

    def _hoist(self, users: Sequence[int]) -> None:
        """Compute what a sweep needs that is the same all along it."""
        needed = self.needed(users, self.row.known)
        self.evaluate([position for position in needed if not self.values[position].varies & COLS], [self.row])

    def code(self) -> KernelCode:
        """Write the kernel. Stores along the reduced axes wait for the last sweep, since they may overwrite terms."""
        values, thread, along, last = self.values, self.thread, self.along, self.last_phase
        for phase in range(1, last + 1):
            folds = [at for at, value in enumerate(values) if value.op == "reduce" and self.phases[at] == phase]
            stores = along if phase == last and not self.sweeps_again else []
            self._hoist([*folds, *stores])
            self.row.known.update(self.reduce(folds, stores))
        if self.sweeps_again:
            self._hoist(along)
            self.sweep(self.first + self.member, self.end, self.group, self.longest // self.group, [], along)
        if once := [store for store in self.stores if store not in along]:
            with thread.when(self.is_real & self.member.eq(0)):
                row = self.row._replace(valid=None)
                self.evaluate(self.needed(once, row.known), [row])
                self.write(once, [row])
        return thread.finish(f"{self.symbol}{'_pieces' * self.in_pieces}", thread.threads // self.group)

    def fetch(self, value: Value, coordinates: dict[int, builder.Value]) -> builder.Value:
        if value.argument < len(self.shape.operands):
            return super().fetch(value, coordinates)
        return self.thread.load(self.address(value, coordinates), held_dtype(value.dtype), value.dtype.alignment)


class InChains(Reduction):
    """A thread reduces a unit alone. Its neighbours have the neighbouring kept elements."""

    symbol = "chains"
    piece = CHAIN * CHAIN

    def __init__(self, plan: Pass, shape: Shape, in_pieces: bool) -> None:
        super().__init__(plan, shape, in_pieces, THREADS, 1)

    def partial_position(self, piece: builder.Value, pieces: builder.Value) -> builder.Value:
        return piece * self.thread.word(Word.KEPT) + self.kept

    def _run(self, first: builder.Value, span: int, folds: Sequence[int], stores: Sequence[int]) -> Known:
        end = least(first + span, self.end)
        if span == CHAIN:
            return self.sweep(first, end, 1, self.longest, folds, stores)
        totals = self.totals(folds)
        with self.thread.loop(first, end, span // CHAIN) as start:
            self.take_in(totals, self._run(start, span // CHAIN, folds, stores))
        return {position: total.get() for position, total in totals.items()}

    def reduce(self, folds: Sequence[int], stores: Sequence[int]) -> Known:
        span = CHAIN
        while span < self.longest:
            span *= CHAIN
        return self._run(self.first, span, folds, stores)


class InLanes(Reduction):
    """A thread folds one chain of one lane, so 16 threads read consecutive terms, and 256 make a piece.

    A longer row has a block to itself, which does several pieces at a time.
    """

    symbol = "lanes"
    piece = LANES_PIECE

    def __init__(self, plan: Pass, shape: Shape, in_pieces: bool) -> None:
        group = PIECE_THREADS if in_pieces else min(max((1 << shape.length_bits) // CHAIN, LANES), MAX_GROUP)
        super().__init__(plan, shape, in_pieces, max(group, THREADS), group)
        self.lane = self.thread.number & (LANES - 1)
        itemsize = max(value.dtype.itemsize for value in plan.values if value.op == "reduce")
        self.board = self.thread.shared(self.thread.threads * itemsize) if group > LANES else ""
        self.board_in_use = group > PIECE_THREADS

    def partial_position(self, piece: builder.Value, pieces: builder.Value) -> builder.Value:
        return self.kept * pieces + piece

    def _post(self, value: builder.Value) -> None:
        """Put each thread's value where the others can read it."""
        if self.board_in_use:
            self.thread.barrier()
        self.thread.store_shared(value, self.board, self.thread.number)
        self.thread.barrier()
        self.board_in_use = True

    def _join_lanes(self, position: int, total: builder.Value) -> builder.Value:
        """Only the first lane's result is in the right order, so the others take it from there."""
        thread, distance = self.thread, LANES // 2
        while distance:
            other = thread.shuffle(total, (thread.number + distance) & (WARP - 1))
            total, distance = self.fold(position, total, other), distance // 2
        return thread.shuffle(total, thread.number & (WARP - LANES))

    def _pieces_from(self, first: builder.Value, folds: Sequence[int], stores: Sequence[int]) -> Known:
        """Return to each thread the results of the piece that it has worked on."""
        thread, threads = self.thread, min(self.group, PIECE_THREADS)
        start = first + (self.member & -LANES) * CHAIN + self.lane.astype(thread.index)
        end = least(start + LANES * CHAIN, self.end)
        results = self.sweep(start, end, LANES, self.longest // LANES, folds, stores)
        for position, total in results.items():
            if threads > LANES:
                self._post(total)
                total = self.identity(position)
                for chain in range(0, threads, LANES):
                    place = (thread.number & -threads) + self.lane + chain
                    total = self.fold(position, total, thread.load_shared(self.board, place, total.dtype))
            results[position] = self._join_lanes(position, total)
        return results

    def reduce(self, folds: Sequence[int], stores: Sequence[int]) -> Known:
        if self.group <= PIECE_THREADS:
            return self._pieces_from(self.first, folds, stores)
        # The result of piece p is a term of lane p mod 16, so each 256 threads have lanes of their own.
        thread, totals, pieces = self.thread, self.totals(folds), self.group // PIECE_THREADS
        step = pieces * LANES_PIECE
        with nullcontext(self.first) if self.holds else thread.loop(self.first, self.end, step) as first:
            results = self._pieces_from(first, folds, stores)
            piece = (first + self.member * CHAIN) >> (LANES_PIECE.bit_length() - 1)
            with thread.when((piece & (LANES - 1)).eq(self.lane.astype(thread.index))):
                self.take_in(totals, results)
        results = {}
        for position, total in totals.items():
            self._post(total.get())
            lanes = thread.load_shared(self.board, (self.lane & (pieces - 1)) * PIECE_THREADS + self.lane, total.dtype)
            results[position] = self._join_lanes(position, lanes)
        return results
