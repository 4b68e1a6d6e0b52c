"""Kernels for NVIDIA GPUs. In: a pass and the shape of its grid. Out: LLVM IR, and the parameters that it takes.

`schedules` picks among `elements` and `reductions`, which say what each thread does. They compute `points` of the
pass, by the `forms` of its loops, with the value emitter that `thread` extends.
"""
