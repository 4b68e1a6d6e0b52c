"""Every public function beside NumPy's, by each route, dtype, layout and size: `python -m bench.sweep`.

`cases` lists the calls, `measure` builds their operands and times them, and `__main__` samples the grid and ranks it.
"""
