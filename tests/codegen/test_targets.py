"""The emitter's output, compiled for processors other than this one."""

import functools
import math
import re

import llvmlite.binding as llvm
import numpy as np
import pytest

import mshadowpy as ms
from mshadowpy._codegen import cpu, transpose
from mshadowpy._codegen.module import Module
from mshadowpy._codegen.target import widest
from mshadowpy._plan import passes, stages
from mshadowpy._tensor.evaluate import plan_passes

X86, AVX2 = "x86_64-unknown-linux-gnu", "+avx2,+fma,+f16c"
TARGETS = {
    "avx2": (widest(X86, "haswell", AVX2), r"vmulps\s.*%ymm"),
    "avx512": (widest(X86, "skylake-avx512", f"{AVX2},+avx512f,+avx512bw,+avx512vl"), r"vmulps\s.*%zmm"),
    "aarch64": (widest("aarch64-unknown-linux-gnu", "generic", "+neon"), r"fmul\s+v\d+\.4s"),
}
FUSED_MULTIPLY_ADD = r"vfn?m(add|sub)|fml[as]\b|fn?m(add|sub)\b|fma\.rn"


def plan_of(*tensors):
    ((key, _, _),) = plan_passes(tensors)
    return passes.decode(key)


def matrix(dtype):
    return ms.asarray(np.ones((40, 50), dtype))


def gradient_step():
    w, g = ms.TensorContainer((40, 50), 1), matrix("f4")
    return plan_of(w - 0.1 * (g + 0.01 * w))


def varied_passes():
    x, y, i, h = map(matrix, ("f4", "f8", "i4", "f2"))
    e = ms.exp(x - x.max(1, keepdims=True))
    yield plan_of(e / e.sum(1, keepdims=True))
    yield plan_of((y * y).sum(0), y.min(0))
    yield plan_of((x * 2).argmax(1))
    yield plan_of(ms.sin(y) + ms.log(y), ms.tanh(x) ** x, ms.floor(y) % y)
    yield plan_of(ms.where(i // 7 > x, i % i, i << i).astype("u1"), h * h, y.astype("u8"), x.astype(ms.bfloat16))
    yield plan_of(x[:, ::-2] + matrix("u1")[:, :25] + y[:, 24::-1])
    yield plan_of(x[:, 2:] + x[:, 1:-1] + x[:, :-2])
    yield plan_of(x[2:, 1:] + x[1:-1, 1:] + x[:-2, 1:])
    yield plan_of(functools.reduce(lambda total, term: total * x + term, range(9), x))
    yield plan_of(y * y > y)
    points = ms.empty((10**6, 3), "f4")  # more than the cache holds
    yield plan_of(points / ms.sqrt((points * points).sum(1, keepdims=True)))
    yield plan_of(points * 2)


def assembly(module, triple, processor, features=""):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(processor, features, opt=1)
    with llvm.parse_assembly(str(module)) as parsed:
        parsed.verify()
        return machine.emit_assembly(parsed)


def kernels_for(plans, target):
    module = Module()
    for plan in plans:
        for stage in stages.schedule(plan, plan.argument_count, True, True).stages:
            if stage.kernel:
                cpu.define_kernel(module, module.name("kernel"), stage.kernel, target)
    return module


@pytest.mark.parametrize("name", TARGETS)
def test_arithmetic_becomes_vector_code_without_contraction(name):
    target, multiply = TARGETS[name]
    text = assembly(kernels_for([gradient_step()], target), *target[:3])
    assert re.search(multiply, text)
    assert not re.search(FUSED_MULTIPLY_ADD, text)


@pytest.mark.parametrize("name", TARGETS)
def test_every_kind_of_kernel_compiles_and_calls_no_library(name):
    target, _ = TARGETS[name]
    module = kernels_for(varied_passes(), target)
    for itemsize in transpose.ITEMSIZES:
        transpose.define_transpose(module, f"transpose{itemsize}", itemsize, target)
    text = assembly(module, *target[:3])
    labels = set(re.findall(r'^"?([\w.]+)"?:', text, re.MULTILINE))
    assert sum(label.startswith("kernel") for label in labels) >= 8
    assert set(re.findall(r'^\s+(?:callq|bl)\s+"?([\w.]+)', text, re.MULTILINE)) <= labels


def test_a_processor_without_the_instructions_has_no_target():
    assert widest(X86, "nehalem", "+sse4.2,-avx2") is None
    assert [target.vector_bytes for target, _ in TARGETS.values()] == [32, 64, 16]


def test_bytes_are_not_shuffled_with_amds_slow_bit_fields():
    target = widest(X86, "znver3", f"{AVX2},+sse4a")
    plans = [plan_of(ms.zeros((99, channels), "u1").eval().mean(1)) for channels in (3, 4)]
    assert not re.search("insertq|extrq", assembly(kernels_for(plans, target), *target[:3]))
    assert re.search("insertq|extrq", assembly(kernels_for(plans, target), X86, "znver3"))


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_spilled_vectors_are_aligned(name):
    target, x = TARGETS[name][0], matrix("f4")
    multiples = [x * number for number in range(2, 14)]
    module = kernels_for([plan_of(ms.tanh(sum(multiples)) * math.prod(multiples))], target)
    text = assembly(module, target.triple, target.cpu, target.features)
    assert set(re.findall(r"vmov(?:dq)?([au])\w*\s+%[yz]mm\d+, \d*\(%rsp\)", text)) == {"a"}
