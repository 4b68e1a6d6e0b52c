"""The processors that kernels are written for."""

from typing import NamedTuple


class Target(NamedTuple):
    """An LLVM target, and the width of vector to use on it."""

    triple: str
    cpu: str
    features: str  # as LLVM spells them: "+avx2,-avx512f"
    vector_bytes: int

    def has(self, feature: str) -> bool:
        """Say whether the processor has an LLVM feature."""
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        """Whether it is x86-64."""
        return self.triple.startswith("x86_64")


def widest(triple: str, cpu: str, features: str) -> Target | None:
    """Return the target with the widest vectors of a processor, or None if it lacks what kernels need.

    They need a fused multiply-add, rounding and float16 conversion as instructions, since they call no library.
    """
    # LLVM shuffles a few bytes with the bit fields of AMD's SSE4a, one of which has taken 200 cycles on Zen 3.
    target = Target(triple, cpu, features.replace("+sse4a", "-sse4a"), 16)
    if target.is_x86 and all(map(target.has, ("avx2", "fma", "f16c"))):
        return target._replace(vector_bytes=64 if target.has("avx512bw") and target.has("avx512vl") else 32)
    return target if triple.startswith(("aarch64", "arm64")) else None
