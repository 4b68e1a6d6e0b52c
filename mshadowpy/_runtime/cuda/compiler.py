"""Compiles a pass's kernels to PTX with llvmlite. The driver turns that into the GPU's own code."""

import functools
import sys

import llvmlite
import llvmlite.binding as llvm

from mshadowpy._codegen.cuda.schedules import write_kernels
from mshadowpy._codegen.cuda.thread import TRIPLE, KernelCode
from mshadowpy._plan.grid import decode_grid
from mshadowpy._runtime import disk_cache, jit
from mshadowpy._runtime.llvm_lock import with_llvm
from mshadowpy._runtime.programs import DEBUG

# PTX for one GPU runs on every later one. Version 8.1 is the first to allow more than 4 kB of parameters.
PROCESSOR, FEATURES = "sm_70", "+ptx81"


@functools.cache
def _machine() -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(TRIPLE).create_target_machine(PROCESSOR, FEATURES, opt=2)


def _emit(text: str) -> bytes:
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.data_layout = str(_machine().target_data)
        module.verify()
        return str(_machine().emit_assembly(module)).encode()


def to_ptx(text: str) -> bytes:
    """Return the PTX for a module's IR."""
    return disk_cache.fetch(f"{llvmlite.__version__} {PROCESSOR} {FEATURES}\n{text}", lambda: with_llvm(_emit, text))


def compile_pass(key: bytes) -> list[tuple[bytes, KernelCode]]:
    """Return the PTX of each kernel that a key needs, with what its launch must know."""
    plan, shape = decode_grid(key)
    kernels = write_kernels(plan, shape)
    if DEBUG:
        symbols = ", ".join(kernel.symbol for kernel in kernels)
        print(f"mshadowpy: compiled a pass for CUDA as {symbols}\n{plan}", file=sys.stderr)
    if jit.SHOW_IR:
        print(*(kernel.text for kernel in kernels), sep="\n", file=sys.stderr)
    return [(to_ptx(kernel.text), kernel) for kernel in kernels]
