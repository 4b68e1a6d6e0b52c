"""Threads, forks, signals and exit, all while passes run."""

import atexit
import faulthandler
import os
import random
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any

import numpy as np

import mshadowpy as ms

THREADS = 16
SHAPES = [(3, 5), (40, 101), (300, 701)]


def _is_level(x: Any) -> bool:
    array = np.array(x)
    return bool(array.min() == array.max())


@ms.fuse
def _smooth(u: Any) -> Any:
    u[1:-1] = (u[2:] + u[:-2]) / 2
    return u * 2, u.sum()


def threads(scale: float) -> str:
    """Every write keeps a shared tensor level, so a reader that sees two values in one has seen half of a write."""
    ms.set_num_threads(4)
    sys.setswitchinterval(1e-5)
    steps = int(3000 * scale)
    shared = [ms.TensorContainer(shape, 0, dtype="i8") for shape in SHAPES] + [ms.zeros(each, "i8") for each in SHAPES]
    pending = [x + 1 for x in shared]

    def work(seed: int) -> list[int]:
        chance, added = random.Random(seed), [0] * len(shared)
        log = ms.TensorContainer(dtype="i8")
        for step in range(steps):
            at = chance.randrange(len(shared))
            x = shared[at]
            match chance.randrange(9):
                case 0:
                    x += 1
                    added[at] += 1
                case 1:
                    ms.add(x.T, 2, out=x.T)
                    added[at] += 2
                case 2:
                    pending[at] = x * 3 - 1
                case 3:
                    assert _is_level(pending[at])
                case 4:
                    assert _is_level(pending[at][::-1] + x)
                case 5:
                    snapshot = x.copy()
                    assert snapshot.sum() == snapshot.size * snapshot[0, 0]
                case 6:
                    assert all(map(_is_level, ms.eval(x.max(axis=0), x + 0.5, x.sum(axis=1))))
                case 7:
                    doubled, total = _smooth(np.full(x.shape, float(seed)))
                    assert (doubled == 2 * seed).all() and total == seed * x.size
                case _:
                    log.append(ms.full(3, step))
                    assert log[-1].tolist() == [step] * 3
        return added

    with ThreadPoolExecutor(THREADS) as pool:
        totals = np.sum(list(pool.map(work, range(THREADS))), axis=0)
    assert [(x == total).all() for x, total in zip(shared, totals, strict=True)] == [True] * len(shared)
    return f"{THREADS} threads, {THREADS * steps:,} steps"


def forks(scale: float) -> str:
    """The child reads the very blocks that the parent's other threads were computing, and writes their operand."""
    ms.set_num_threads(4)
    x, done = ms.full(1 << 20, 2.0).eval(), threading.Event()
    latest = [x * 3 + 1] * 2

    def keep_busy(place: int) -> None:
        while not done.is_set():
            latest[place] = ms.sqrt(x * 8) + 3
            latest[place].eval()

    others = [threading.Thread(target=keep_busy, args=(place,)) for place in range(2)]
    for thread in others:
        thread.start()
    count = int(300 * scale)
    try:
        for _ in range(count):
            if (child := os.fork()) == 0:
                faulthandler.register(signal.SIGALRM, chain=True)  # so that a child that hangs says where
                signal.alarm(120)
                x += 1
                os._exit(int(not all((each == 7).all() for each in latest) or (x * x).sum() != 9 * x.size))
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
    return f"{count} forks"


def exit_in_a_pass(scale: float) -> str:
    """The process must end with status 0, with daemon threads in passes and in the compiler, and tensors pending."""
    ms.set_num_threads(4)
    x, started = ms.ones(1 << 21).eval(), threading.Barrier(4)

    def repeat(step: Callable[[int], object]) -> None:
        for number in range(sys.maxsize):
            step(number)
            if number == 1:
                started.wait()

    steps: list[Callable[[int], object]] = [
        lambda _: ms.sin(x).sum().eval(),
        lambda _: ms.add(x, 1, out=x),
        lambda number: [sum([x[:99]] * (2 + number % 99), x[:99]).eval() for _ in range(300)],
    ]
    for step in steps:
        threading.Thread(target=repeat, args=(step,), daemon=True).start()
    started.wait()
    atexit.register(lambda: (ms.ones(1 << 20) * 2).sum().item() == 1 << 21 or os._exit(1))
    globals()["left_pending"] = [ms.ones(9) * number for number in range(1000)]
    return f"{len(steps)} threads busy and 1,000 tensors pending"


def interrupts(scale: float) -> str:
    """Ctrl-C at random moments: in planning, in compiling and in passes. What it stops must be able to go on."""
    chance, count, wanted = random.Random(0), 0, int(3000 * scale)
    tensors = [ms.zeros(shape, "f4").eval() for shape in (*SHAPES, (1000, 2001))]
    (ms.exp(tensors[0]) + 1).eval()  # Python cannot promise that an interrupted import can be repeated

    def interrupt(number: int, frame: FrameType | None) -> None:
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    while count < wanted:
        x = chance.choice(tensors)
        x[...] = 1
        depth, kept = chance.randrange(1, 30), []
        try:
            signal.setitimer(signal.ITIMER_REAL, 10 ** chance.uniform(-5, -2))
            for _ in range(100):
                y = x
                for _ in range(depth):
                    y = y + x
                kept = [y - x * depth, x + 0]
                y.sum(axis=depth % 2).eval()
                x += y / x - depth
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            count += 1
        assert _is_level(x) and _is_level(x * 2)
        assert not kept or (_is_level(kept[0]) and (kept[0] == kept[1]).all())
    return f"{count:,} interrupts"
