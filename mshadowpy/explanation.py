"""Shows what evaluation would do."""

from mshadowpy._plan.passes import decode
from mshadowpy._tensor.evaluate import plan_passes
lazy from mshadowpy._tensor.tensor import Tensor

_PRODUCT = "  a matrix product, on BLAS"


class Explanation:
    """A plan. `passes` counts its sweeps over memory, and `temporary_bytes` what they store beside the results."""

    def __init__(self, descriptions: list[str], temporary_bytes: int) -> None:
        self.passes = len(descriptions)
        self.temporary_bytes = temporary_bytes
        self._descriptions = descriptions

    def __repr__(self) -> str:
        summary = f"{self.passes} pass{'' if self.passes == 1 else 'es'}, {self.temporary_bytes:,} temporary bytes"
        return "\n".join([summary, *(f"pass {at} {text}" for at, text in enumerate(self._descriptions, 1))])


def explain(*tensors: Tensor) -> Explanation:
    """Return the plan by which `eval` would compute these tensors. Nothing is evaluated."""
    passes = plan_passes(tensors)
    descriptions = [f"over {extents}\n{decode(key) if key else _PRODUCT}" for key, extents, _ in passes]
    return Explanation(descriptions, sum(temporary_bytes for _, _, temporary_bytes in passes))
