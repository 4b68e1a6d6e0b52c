"""Random tensors. In: a seed, and the parameters of NumPy's `Generator`. Out: tensors, lazy where they can be.

`generator` has the methods. `stream` hands out counters and turns them into standard draws, `draws` shifts and scales
those, and `samplers` runs NumPy's samplers for the distributions that need rejection.
"""

from mshadowpy.random.generator import Generator, default_rng

__all__ = ["Generator", "default_rng"]
