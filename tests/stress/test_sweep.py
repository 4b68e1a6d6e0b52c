import csv
import re

import numpy as np
import pytest

import mshadowpy as ms
from bench import shapes
from bench.sweep.__main__ import main
from bench.sweep.cases import GROUPS, UFUNCS
from bench.sweep.measure import Operands, Point, numpy_takes, routes_of, timers
from mshadowpy._runtime import plans

SOURCES = [source for sources in GROUPS.values() for source in sources]
ALIASES = {"concat"}
WITHOUT_A_PEER = {"erf", "fuse", "eval", "assign", "explain", "along", "as_strided"}
TIMED_ELSEWHERE = {"save", "load", "load_metadata", "sliding_window_view"}
NO_WORK = {
    "broadcast_shapes", "empty_cache", "finfo", "get_num_threads", "iinfo", "isdtype", "memory_info", "set_num_threads",
    "synchronize",
}  # fmt: skip


def test_every_public_function_is_swept():
    swept = set(re.findall(r"xp\.(\w+)", " ".join(SOURCES)))
    functions = {name for name in ms.__all__ if callable(getattr(ms, name)) and not isinstance(getattr(ms, name), type)}
    ufuncs = {name for name in functions if getattr(np, name, None) in UFUNCS}
    assert functions - swept - ufuncs - ALIASES - WITHOUT_A_PEER - TIMED_ELSEWHERE - NO_WORK == set()


@pytest.mark.filterwarnings("ignore")
def test_every_call_runs_by_every_route():
    operands = {dtype: Operands("16", dtype, "strided") for dtype in ("float32", "int64")}
    for source in SOURCES:
        for dtype in [dtype for dtype in operands if numpy_takes(source, dtype)][:1]:
            for route in routes_of(source):
                ours, _ = timers(Point("16", dtype, "strided", source, route), operands[dtype])
                assert ours.timeit(1) > 0


def test_filters_choose_the_points(tmp_path, capsys):
    table = tmp_path / "times.csv"
    main([r"^x \+ y$", "--sizes", "16", "--dtypes", "uint8", "--layouts", "padded", "--csv", str(table)])
    rows = list(csv.reader(table.read_text().splitlines()))
    assert [row[:5] for row in rows[1:]] == [
        ["16", "uint8", "padded", "x + y", route] for route in ("fuse", "operators")
    ]
    assert "x + y" in capsys.readouterr().out


def test_random_shapes_are_timed_for_every_call(capsys):
    threads = ms.get_num_threads()
    try:
        shapes.main(["--cases", "120"])
    finally:
        plans.force_tier(None)
        ms.set_num_threads(threads)
    printed = capsys.readouterr().out
    assert [call for call in shapes.CALLS if call not in printed] == []
