"""Schedules for a pass with no reduction. In each, neighbouring threads touch neighbouring memory."""

from mshadowpy._codegen.cuda.points import Point, Points, carried, held_dtype
from mshadowpy._codegen.cuda.thread import INT32, INT64, KernelCode, Thread, Variable, least
from mshadowpy._ops import builder
from mshadowpy._plan.codes import Step
from mshadowpy._plan.grid import TILE_SIDE, Shape, Word
from mshadowpy._plan.passes import Pass

THREADS = 256
MAX_ELEMENTS = 4  # for a thread; with 4 bytes each, as many as one vector has


def by_elements(plan: Pass, shape: Shape) -> KernelCode:
    """Any strides: a thread does a few elements, a block's width apart."""
    thread = Thread(THREADS, shape.wide)
    work = Points(thread, plan, shape)
    needed = work.needed(work.stores, {})
    count = work.unrolling(needed, MAX_ELEMENTS if shape.rank else 1)
    first, units = thread.block * (THREADS * count) + thread.number.astype(thread.index), thread.word(Word.UNITS)
    with thread.when(first < units):
        points = [Point(thread.unravel(first, range(shape.rank)), None, {})]
        for unit in (first + THREADS * at for at in range(1, count)):
            points.append(Point(thread.unravel(least(unit, units - 1), range(shape.rank)), unit < units, {}))
        work.evaluate(needed, points)
        work.write(work.stores, points)
    return thread.finish("elements", THREADS * count)


def by_vectors(plan: Pass, shape: Shape) -> KernelCode:
    """A thread moves up to 128 bits of each operand at once, and the last elements one by one.

    Those are the last of each row, if rows are aligned; or with `shape.flat`, of all the rows as one.
    """
    thread = Thread(THREADS, shape.wide)
    work = Points(thread, plan, shape)
    values, axes, last, count = plan.values, range(shape.rank), shape.rank - 1, shape.vector
    needed = work.needed(work.stores, {})
    loads = {at: shape.operands[values[at].argument] for at in needed if values[at].op == "load"}
    moving = [at for at, operand in loads.items() if (operand.is_dense if shape.flat else last in operand.axes)]
    unit = thread.block * THREADS + thread.number.astype(thread.index)
    with thread.when(unit < thread.word(Word.UNITS)):
        start = {last: unit} if shape.flat else thread.unravel(unit, axes)
        first = start[last] * count
        extent = thread.word(Word.COUNT, shape.rank) if shape.flat else thread.word(Word.EXTENT, last)
        is_full, columns = first + count <= extent, [first + at for at in range(count)]

        def coordinates(column: builder.Value) -> dict[int, builder.Value]:
            return thread.unravel(column, axes) if shape.flat else start | {last: column}

        def address(position: int) -> builder.Value:
            value = values[position]
            if shape.flat:
                offset = first.astype(INT64) * value.dtype.itemsize
                return thread.word(Word.ADDRESS, value.argument, dtype=INT64) + offset
            return work.address(value, coordinates(first))

        common = Point(start, None, {})
        work.evaluate([] if shape.flat else [at for at in loads if at not in moving], [common])
        points = [Point(coordinates(least(at, extent - 1)), at < extent, dict(common.known)) for at in columns]
        loaded = {at: [Variable(thread, held_dtype(values[at].dtype)) for _ in points] for at in moving}
        with thread.when(is_full):
            for position, variables in loaded.items():
                vector = thread.load_vector(address(position), variables[0].dtype, count)
                for variable, element in zip(variables, vector, strict=True):
                    variable.set(element)
        with thread.when(~is_full):
            for position, variables in loaded.items():
                for variable, point in zip(variables, points, strict=True):
                    variable.set(work.fetch(values[position], point.coordinates))
        for position, variables in loaded.items():
            for point, variable in zip(points, variables, strict=True):
                point.known[position] = carried(variable.get(), values[position].dtype)

        work.evaluate(needed, points)
        with thread.when(is_full):
            for store in work.stores:
                thread.store_vector([work.result(store, point) for point in points], address(store))
        with thread.when(~is_full):
            work.write(work.stores, points[:-1])
    return thread.finish("flat_vectors" if shape.flat else "vectors", THREADS)


def by_tiles(plan: Pass, shape: Shape) -> KernelCode:
    """Transposed operands: a block reads a square of each along its own rows, and turns it in shared memory."""
    thread = Thread(THREADS, shape.wide)
    work = Points(thread, plan, shape)
    values, rows, cols = plan.values, shape.rank - 2, shape.rank - 1
    needed = work.needed(work.stores, {})
    corner = thread.unravel(thread.block, range(shape.rank))
    across, down = thread.number & (TILE_SIDE - 1), thread.number >> (TILE_SIDE.bit_length() - 1)
    step = THREADS // TILE_SIDE
    pitch = TILE_SIDE + 1  # so that a column's elements lie in different banks

    def point_at(*within: builder.Value) -> Point:
        coordinates, inside = dict(corner), []
        for axis, offset in zip((rows, cols), within, strict=True):
            place, extent = corner[axis] * TILE_SIDE + offset.astype(thread.index), thread.word(Word.EXTENT, axis)
            coordinates[axis] = least(place, extent - 1)
            inside.append(place < extent)
        return Point(coordinates, inside[0] & inside[1], {})

    turned = [position for position in needed if values[position].step == Step.TRANSPOSED]
    squares = {at: thread.shared(TILE_SIDE * pitch * values[at].dtype.itemsize) for at in turned}
    for position, square in squares.items():
        columns = [down + at for at in range(0, TILE_SIDE, step)]
        elements = [work.fetch(values[position], point_at(across, column).coordinates) for column in columns]
        for column, element in zip(columns, elements, strict=True):
            thread.store_shared(element, square, column * pitch + across)
    thread.barrier()
    count = work.unrolling(needed, TILE_SIDE // step)
    with thread.loop(down, thread.constant(TILE_SIDE, INT32), step * count) as first:
        points = []
        for row in (first + step * at for at in range(count)):
            points.append(point_at(row, across))
            for position, square in squares.items():
                dtype = values[position].dtype
                element = thread.load_shared(square, across * pitch + row, held_dtype(dtype))
                points[-1].known[position] = carried(element, dtype)
        work.evaluate(needed, points)
        work.write(work.stores, points)
    return thread.finish("tiles", 1)
