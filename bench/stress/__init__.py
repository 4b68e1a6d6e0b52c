"""Hard use of the library: `python -m bench.stress`. docs/stress.md lists the scenarios.

A scenario takes a `scale`, which is 1 for the full run, asserts what it must, and returns its counts as a line of
text. Each needs a process of its own. The tests run the untimed ones at a small scale.
"""
