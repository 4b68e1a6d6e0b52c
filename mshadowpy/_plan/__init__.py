"""Planning. In: pending blocks. Out: a pass, as plain data, and the stages that compute it on a tile.

`lowering` walks the graph and `geometry` arranges the axes; both run on every evaluation, in Cython, and give a key.
`passes` reads a key back and `stages` schedules it; they run once for each key.
"""
