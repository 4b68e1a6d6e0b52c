"""Benchmarks. Run them from the repository root.

    python -m bench              mshadowpy beside its peers, on a suite of workloads
    python -m bench.overheads    call overhead, memory, bandwidth, first calls and import time
    python -m bench.scaling      the gauntlet on more and more threads
    python -m bench.cuda         the gauntlet on a GPU, beside its peers there

`suites/` defines the workloads and `engines.py` turns one into a statement for each engine. `worker.py` times and
checks those statements in the engine's own process, `results.py` holds the times, and `report.py` and `chart.py`
show them.
"""
