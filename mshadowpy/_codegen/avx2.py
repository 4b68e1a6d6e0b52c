"""The emitter for the main loops of AVX2, which has few registers and none for bools."""

import numpy as np

from mshadowpy._codegen.emitter import BOOL, Emitter, Register, vector_type
from mshadowpy._ops.builder import DType, Value

VECTOR_BYTES = 32
_BYTES, _WORDS = f"<{VECTOR_BYTES} x i8>", f"<{VECTOR_BYTES // 2} x i16>"


class Avx2Emitter(Emitter):
    """It narrows the results of comparisons itself."""

    def convert(self, value: Value, dtype: DType) -> Value:
        assert isinstance(value, Register)
        is_wide_mask = value.dtype == BOOL and value.compared_bytes > 2 and not value.uniform
        if not is_wide_mask or dtype == BOOL or dtype.itemsize > 1 or self.width * value.compared_bytes < 64:
            return super().convert(value, dtype)
        return self._narrow(self._widen(value, np.dtype(f"i{value.compared_bytes}"), alone=False), dtype) & 1

    def _narrow(self, mask: Value, dtype: DType) -> Value:
        """Return a byte for each lane of a mask.

        A pack works on each half of its vectors alone. LLVM restores the order after each; here that is done once.
        """
        assert isinstance(mask, Register)
        size, depth = mask.dtype.itemsize, mask.depth
        words = f"<{self.width * size // 2} x i16>"
        whole = self.instruction(f"bitcast {vector_type(mask.dtype, self.width)} {mask.name} to {words}", depth)
        parts = []  # each with the lane that each of its bytes stands for
        for first in range(0, self.width * size, VECTOR_BYTES):
            part = self._shuffle(words, whole, "poison", list(range(first // 2, (first + VECTOR_BYTES) // 2)), depth)
            parts.append((part, [(first + at) // size for at in range(VECTOR_BYTES)]))
        while size > 1:
            size, pairs, parts = size // 2, zip(parts[::2], parts[1::2] or parts, strict=True), []
            for (left, low), (right, high) in pairs:
                pack = self.module.call("llvm.x86.avx2.packsswb", _BYTES, (_WORDS, left), (_WORDS, right))
                packed = self.instruction(f"bitcast {_BYTES} {self.instruction(pack, depth)} to {_WORDS}", depth)
                parts.append((packed, low[:16:2] + high[:16:2] + low[16::2] + high[16::2]))
        names = [self.instruction(f"bitcast {_WORDS} {name} to {_BYTES}", depth) for name, _ in parts] + ["poison"]
        lanes = [lane for _, held in parts for lane in held]
        ordered = self._shuffle(_BYTES, names[0], names[1], [lanes.index(lane) for lane in range(self.width)], depth)
        return Register(self, dtype, ordered, depth, False)

    def _shuffle(self, kind: str, left: str, right: str, picks: list[int], depth: int) -> str:
        order = ", ".join(f"i32 {pick}" for pick in picks)
        return self.instruction(f"shufflevector {kind} {left}, {kind} {right}, <{len(picks)} x i32> <{order}>", depth)
