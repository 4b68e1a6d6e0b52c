import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from checks import assert_same

import mshadowpy as ms

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

EXAMPLE = Path(__file__).parents[2] / "examples" / "dask_stencil.py"
GRID = np.random.default_rng(0).integers(-9, 9, (40, 30)).astype(float)  # whole, so that sums are exact in any order


def chunked(array):
    return da.from_array(array, (16, 10))


def blur(u):
    return (np.roll(u, 1, 0) + np.roll(u, -1, 1)) / 2


@pytest.mark.parametrize(
    "source",
    [
        "2 * x + np.abs(x.T.T)", "x[3:35:2, ::-1]", "x[[5, 1, 30]]", "x.sum(0)", "x.mean(1)", "x.max()",
        "x @ x.T", "np.where(x > 0, x, 0).astype('f4')", "x.rechunk((7, 30))", "x.reshape(-1)", "x.cumsum(0)",
        "np.concatenate([x, x], 1)", "x[x > 7]", "x + np.arange(30)", "row + x",
        "x.map_overlap(blur, depth=1, boundary='periodic')", "x.map_overlap(blur, depth=1, boundary='reflect')",
        "x.map_overlap(blur, depth=1, boundary=0)",
    ],
)  # fmt: skip
def test_tensor_chunks_give_what_ndarray_chunks_do(source):
    ours, theirs = (
        eval(source, {"np": np, "blur": blur, "x": chunked(grid), "row": grid[0]}) for grid in (ms.asarray(GRID), GRID)
    )
    assert isinstance(ours, da.Array)
    assert_same(ours.compute(), theirs.compute())


@pytest.mark.parametrize("convert", [np.asarray, ms.asarray])
def test_a_fused_function_maps_over_either_kind_of_chunk(convert):
    x = chunked(convert(GRID))
    blurred = x.map_overlap(ms.fuse(blur), depth=1, boundary="periodic").compute()
    squares = x.map_blocks(ms.fuse(lambda u: u * u + 1)).compute()
    assert type(blurred) is type(squares) is type(convert(GRID))
    np.testing.assert_array_equal(blurred, blur(GRID))
    np.testing.assert_array_equal(squares, GRID * GRID + 1)


def test_equal_tensors_have_one_token():
    token = dask.base.tokenize
    assert token(ms.asarray(GRID) * 2) == token(ms.asarray(GRID * 2)) != token(ms.asarray(GRID))


def pending_states(scheduler):
    """Return whether tensors were pending as they were made, and as another task received them."""

    def make():
        t = ms.ones(100) + 1
        return t.pending, t

    return dask.delayed(lambda made: (made[0], made[1].pending))(dask.delayed(make)()).compute(scheduler=scheduler)


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_a_local_task_does_its_own_work(scheduler):
    assert pending_states(scheduler) == (True, False)


def test_the_operations_of_one_task_still_fuse():
    passes = []

    def note(chunk):
        passes.append(ms.explain(chunk).passes if chunk.pending else 0)
        return chunk

    x = chunked(ms.asarray(GRID))
    (np.exp(x * 2) + x).map_blocks(note, meta=x._meta).compute()
    assert passes == [1] * x.npartitions


def test_a_process_of_the_multiprocessing_scheduler_uses_one_thread(monkeypatch):
    monkeypatch.setenv("MSHADOWPY_NUM_THREADS", "3")
    assert dask.delayed(ms.get_num_threads)().compute(scheduler="processes", num_workers=1) == 1


def test_a_cluster_worker_does_its_own_work_and_weighs_it():
    distributed = pytest.importorskip("distributed")
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    cluster = distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None, **loopback)
    with cluster, cluster.get_client() as client:
        assert pending_states(client) == (True, False)
        future = client.submit(ms.ones, 1000)
        distributed.wait(future)
        assert client.nbytes([future.key], summary=False) == {future.key: 8000}


@pytest.mark.parametrize(
    "make",
    [
        lambda t: t * 2,
        lambda t: t.T,
        lambda t: t[::2, ::-3],
        lambda t: t[:0],
        lambda t: t.sum(),
        lambda t: t.astype(ms.bfloat16),
        lambda t: ms.broadcast_to(t[0], (5, 30)),
        lambda t: ms.TensorContainer(t.shape, t),
    ],
)
def test_a_chunk_that_was_sent_or_spilled_is_the_same_and_still_fuses(make):
    protocol = pytest.importorskip("distributed.protocol")
    sent = make(ms.asarray(GRID))
    received = protocol.deserialize_bytes(protocol.serialize_bytes(sent))
    assert_same(received, sent)
    assert received.flags.writeable == sent.flags.writeable
    assert (received + 1).pending == (sent + 1).pending


def test_the_example_computes_on_more_data_than_its_workers_can_hold():
    pytest.importorskip("distributed")
    command = [sys.executable, EXAMPLE, "--chunks", "100", "--memory", "400MB"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    report = dict(line.split(": ", 1) for line in done.stdout.splitlines())
    assert report["grid"] == "800.00 MiB; all workers: 762.94 MiB"
    assert report["threads in each worker"] == "[1, 1]"
    assert float(report["mean square"]) == pytest.approx(float(report["closed form"]), rel=1e-9)
