"""Signals during a pass."""

import signal
from contextlib import contextmanager

import numpy as np
import pytest
from operands import bytes_in_use, ramp

import mshadowpy as ms

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")


@contextmanager
def alarm(seconds, handler):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_ctrl_c_stops_a_long_pass_and_leaves_the_tensor_pending(engine):
    x = ramp(1 << 19, "f8")
    ms.eval((x[:9, None] - x[:5000]).max(1))  # planned beforehand, so that the signal finds the pass running
    endless = (x[:, None] - x).max(1)
    before = bytes_in_use()
    with pytest.raises(KeyboardInterrupt), alarm(0.2, signal.default_int_handler):
        endless.eval()
    assert endless.pending
    assert bytes_in_use() == before
    assert (x + 1).max() == 1 << 19


def test_an_interrupted_write_is_whole(engine):
    x = ms.zeros(1 << 21).eval()
    np.logaddexp(x, 0, out=x)

    def write_forever():
        while True:
            np.logaddexp(x, 0, out=x)

    with pytest.raises(KeyboardInterrupt), alarm(0.1, signal.default_int_handler):
        write_forever()
    assert x.min() == x.max() > 0
