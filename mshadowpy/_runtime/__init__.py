"""Runs passes. In: a lowered pass. Out: its stores, done.

`launch` finds the pass's program in `plans`, and has `executor` run it tile by tile on `threads`. A program's stages
call routines: NumPy's loops (`borrowed`), ours (`loops`, `copies`, `folds`), or kernels from `jit`.
"""
