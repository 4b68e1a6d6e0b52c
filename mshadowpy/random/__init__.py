"""Random tensors. In: a seed, and the parameters of NumPy's `Generator`. Out: tensors, lazy where they can be.

`stream.py` hands out counters and turns them into standard draws, `generator.py` shifts and scales those, and
`samplers.py` runs NumPy's samplers for the distributions that need rejection.
"""

from mshadowpy.random.generator import Generator, default_rng

__all__ = ["Generator", "default_rng"]
