"""Work on several streams. The simulator runs none until something waits for it, so a missing event shows."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mshadowpy as ms

SIZE = 5000


def values(tensor):
    return set(tensor.tolist())


def ones(device):
    return ms.asarray(np.ones(SIZE, "f4"), device=device)


def test_a_read_waits_for_a_write_on_another_stream(device):
    x = ones(device)
    with ms.Stream(device):
        x += 1
    with ms.Stream(device):
        assert values(x * 10) == {20}


def test_a_write_waits_for_reads_on_other_streams(device):
    x, copies = ones(device), []
    for _ in range(20):
        with ms.Stream(device):
            copies.append((x * 2).eval())
    with ms.Stream(device):
        x[...] = 7
        assert values(x) == {7}
    assert all(values(each) == {2} for each in copies)


def test_a_write_waits_for_a_read_on_the_stream_that_wrote_last(device):
    x = ones(device)
    doubled = (x * 2).eval()
    with ms.Stream(device):
        x[...] = 7
        assert values(x) == {7}
    assert values(doubled) == {2}


def test_memory_is_not_reused_under_work_on_another_stream(cuda):
    ms.empty_cache()
    x = ones(cuda)
    with ms.Stream(cuda):
        doubled = (x * 2).eval()
    del x
    assert values(ms.full(SIZE, 9, "f4", device=cuda)) == {9}
    assert values(doubled) == {2}


def test_the_scratch_of_a_reduction_and_a_product_are_ordered_too(cuda):
    x = ms.ones((200, 100), "f4", device=cuda).eval()
    results = []
    for scale in (1, 2, 3):
        with ms.Stream(cuda):
            x *= scale
            results.append(ms.eval(x.sum(), x[:2] @ x[:2].T))
    assert [(total.item(), product.item(0)) for total, product in results[::-1]] == [
        (12e4, 3600),
        (4e4, 400),
        (2e4, 100),
    ]


def test_streams_that_only_read_run_side_by_side(simulated, cuda):
    x, streams = ones(cuda), [ms.Stream(cuda), ms.Stream(cuda)]
    targets = []
    for stream in streams:
        with stream:
            targets.append(ones(cuda))
            targets[-1] += x
    waits = simulated.counts()["waits"]
    for stream, target in list(zip(streams, targets, strict=True)) * 3:
        with stream:
            target += x
    assert simulated.counts()["waits"] == waits
    events = [stream.record() for stream in streams]
    streams[1].synchronize()
    assert [event.done for event in events] == [False, True]


def test_work_goes_to_the_innermost_stream_of_its_own_thread(simulated, cuda):
    outer, inner, x, y, z = ms.Stream(cuda), ms.Stream(cuda), ones(cuda), ones(cuda), ones(cuda)
    with outer:
        with inner:
            x += 1
        thread = threading.Thread(target=y.fill, args=(2,))
        thread.start()
        thread.join()
        outer.synchronize()
        assert (outer.record().done, inner.record().done) == (True, False)
        z += 1
    assert (outer.record().done, ms.Event(cuda).done) == (False, False)
    ms.synchronize()
    assert outer.record().done and inner.record().done and ms.Event(cuda).done


def test_events_order_and_time_work(device):
    first, second, x = ms.Stream(device), ms.Stream(device), ones(device)
    start = first.record()
    with first:
        x += 1
    end = first.record()
    second.wait(end)
    second.synchronize()
    assert end.done
    assert 0 < end.seconds_since(start) < 60
    assert (first.device, end.device, repr(first)) == (device, device, f"Stream({device!r})")


def test_a_stream_is_destroyed_once_nothing_needs_it(simulated, cuda):
    ms.empty_cache()
    x, before = ones(cuda), simulated.counts()["streams"]
    for _ in range(100):
        with ms.Stream(cuda):
            (x * 2).eval()
    assert simulated.counts()["streams"] <= before + 20


def test_to_device_takes_a_stream(cuda):
    stream = ms.Stream(cuda)
    moved = ms.ones(SIZE).to_device(cuda, stream=stream)
    assert values((moved * 2).to_device("cpu", stream=stream)) == {2}
    with pytest.raises(TypeError, match=r"ms\.Stream, not int"):
        moved.to_device("cpu", stream=5)
    with pytest.raises(TypeError, match=r"ms\.Event, not Stream"):
        stream.wait(stream)
    with pytest.raises(ValueError, match="different devices"):
        stream.record().seconds_since(ms.Event("cpu"))


def test_threads_share_a_device(cuda):
    x = ones(cuda)

    def work(number):
        with ms.Stream(cuda):
            return [(x * (number + round)).sum().item() for round in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [[SIZE * (n + round) for round in range(20)] for n in range(8)]
