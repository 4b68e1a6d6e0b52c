"""Gives each stage of a pass its routine."""

import functools
import os
import sys

from mshadowpy._ops import table
from mshadowpy._ops.loops import Loop
from mshadowpy._plan import passes, stages
from mshadowpy._plan.codes import ROWS, Step
from mshadowpy._plan.passes import Pass, Value
from mshadowpy._runtime.borrowed import borrow
from mshadowpy._runtime.casts import cast_routine
from mshadowpy._runtime.copies import copy_routine, index_routine
from mshadowpy._runtime.folds import fold_routine
from mshadowpy._runtime.llvm_lock import with_llvm
from mshadowpy._runtime.loops import own_routine
from mshadowpy._runtime.program import Program
from mshadowpy._runtime.routine import Routine
lazy from mshadowpy._runtime import jit
lazy from mshadowpy._runtime.jit import Compiler

# Rough times, which decide only how many threads to use and when to compile.
COST_NS = 0.045  # for one unit of a loop's cost, on a 4-byte element
BYTE_NS = 0.012
STAGE_COST = 3  # what a value costs more when it goes through scratch

DEBUG = int(os.environ.get("MSHADOWPY_DEBUG") or 0)


@functools.cache  # so that it is not freed, unlocked, if its caller has been interrupted
def _host_compiler() -> Compiler | None:
    try:
        return jit.host_compiler()
    except ImportError, OSError:
        return None


@functools.cache
def compiler() -> Compiler | None:
    """Return the compiler for this machine, or None where LLVM cannot run."""
    return with_llvm(_host_compiler)


@functools.cache
def loop_routine(loop: Loop) -> Routine | None:
    """Return the routine that runs one loop without the compiler, or None if there is none."""
    if loop.name == "cast":
        return cast_routine(loop.inputs[0], loop.output)
    return own_routine(loop.name, loop.inputs, loop.output) or borrow(loop.ufunc, loop.inputs, loop.output)


def can_run(loop: Loop) -> bool:
    """Say whether a pass can hold this loop."""
    return loop_routine(loop) is not None or (loop.ufunc is None and compiler() is not None)


@functools.cache
def _fold_routine(loop: Loop, reduced: int) -> Routine:
    return fold_routine(loop.name, loop.output, table.identity(loop.name, loop.output), reduced, _required(loop))


def _required(loop: Loop) -> Routine:
    routine = loop_routine(loop)
    if routine is None:
        raise RuntimeError(f"this version of NumPy does not lend its loop for {loop}")
    return routine


def _full(plan: Pass) -> list[Value]:
    return [value for value in plan.values if value.varies == plan.axes or value.op == "reduce"]


def _touched_bytes(values: list[Value]) -> int:
    """A step of a few elements takes the bytes between them through the cache too."""
    accesses = [value for value in values if value.op in ("load", "store")]
    return sum(one.dtype.itemsize * (one.step if Step.REVERSED < one.step < Step.STRIDED else 1) for one in accesses)


def point_ns(plan: Pass, fuse: bool) -> float:
    """Estimate the time for one point of a pass."""
    extra = 0 if fuse else STAGE_COST
    work = sum((value.loop.cost + extra) * value.loop.inputs[-1].itemsize / 4 for value in _full(plan) if value.loop)
    awkward = sum(STAGE_COST * 3 for value in _full(plan) if value.step >= Step.STRIDED)
    return COST_NS * (work + awkward) + BYTE_NS * _touched_bytes(_full(plan))


def _routines(stage: stages.Stage, reduced: int, kernel: Routine | None, jit: Compiler | None) -> list[Routine]:
    value = stage.value
    folds = [_fold_routine(fold.loop, reduced) for fold in stage.folds if fold.loop]
    if kernel is not None:
        return [kernel, *folds]
    if stage.kind == "loop":
        assert value.loop is not None
        return [folds[0] if folds else _required(value.loop), *folds]
    if value.op == "index":
        return [index_routine(value.dtype.itemsize, value.shift)]
    transpose = jit.transpose(value.dtype.itemsize) if jit and stage.transposes else None
    return [*filter(None, [transpose]), copy_routine(value.dtype.itemsize)]


def _program(plan: Pass, argument_count: int, fuse: bool) -> Program:
    jit = compiler() if fuse or any(value.is_approximate for value in plan.values) else None
    fuse = fuse and jit is not None
    schedule = stages.schedule(plan, argument_count, fuse, own_math=jit is not None)
    wanted = [stage.kernel for stage in schedule.stages if stage.kernel]
    kernels = (jit.kernels(wanted) if fuse else jit.shared_kernels(wanted)) if jit else {}
    routines = [
        _routines(stage, plan.reduced, kernels[stage.kernel] if stage.kernel else None, jit if fuse else None)
        for stage in schedule.stages
    ]
    if DEBUG:
        kinds = ", ".join(stage.kind for stage in schedule.stages)
        print(f"mshadowpy: {'compiled' if fuse else 'planned'} a pass as {kinds}\n{plan}", file=sys.stderr)
    new_bytes = _touched_bytes([value for value in _full(plan) if not value.trails])
    return Program(schedule, routines, fuse, point_ns(plan, fuse), new_bytes)


def build(plan: Pass, fuse: bool) -> tuple[Program, Program | None, tuple[int, ...]]:
    """Return a pass's program. For a split reduction, add the one that finishes it, and its results' item sizes."""
    if not plan.split:
        return _program(plan, plan.argument_count, fuse), None, ()
    sweep, finish = passes.split(plan)
    itemsizes = tuple(value.dtype.itemsize for value in plan.values if value.op == "reduce")
    count = plan.argument_count + len(itemsizes)
    # Pieces of rows leave too few results to repay a kernel; pieces of columns leave a whole row each.
    return _program(sweep, count, fuse), _program(finish, count, fuse and plan.reduced == ROWS), itemsizes
