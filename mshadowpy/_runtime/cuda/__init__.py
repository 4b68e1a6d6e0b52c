"""Runs passes on an NVIDIA GPU. In: a lowered pass. Out: its kernels, queued on a stream.

`gpu` is the device that the rest of the engine sees. It finds a pass's `kernels`, which `compiler` makes, takes memory
from a `pool`, and orders work across `streams`. `driver` and `blas` hold every call into NVIDIA's libraries. Nothing
here is imported until a program names a CUDA device.
"""
