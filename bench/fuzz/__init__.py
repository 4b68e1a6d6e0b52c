"""A differential fuzzer against NumPy over the whole API: `python -m bench.fuzz`.

A seed makes one program of a few statements from the templates in `calls`, whose holes `holes` fills. `cases` runs it
on NumPy and by one of our routes, several times over: the layouts stay, while `operands` draws new data, offsets and
aliasing. `verdicts` says how near to NumPy's each result must be.
"""
