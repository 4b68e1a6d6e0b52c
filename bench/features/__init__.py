"""`ms.nn`, layouts, joins, gathers, casts and random numbers, beside NumPy and PyTorch.

    python -m bench.features

`cases.py` spells each feature for the three libraries, `peers.py` holds the spellings that take more than a line,
`measure.py` times one library in a process of its own, and `__main__.py` shows the ratios.
"""
