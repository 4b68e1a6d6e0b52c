"""A kernel for an NVIDIA GPU, from the same pass and the same value emitter: one thread for each element."""

from __future__ import annotations

import numpy as np

from mshadowpy._codegen import values
from mshadowpy._codegen.control import branch
from mshadowpy._codegen.emitter import Emitter, element_type
from mshadowpy._codegen.module import Module
from mshadowpy._ops import builder
from mshadowpy._plan.codes import COLS, ROWS, Step
from mshadowpy._plan.passes import Pass, Value

TRIPLE = "nvptx64-nvidia-cuda"
_GLOBAL = "ptr addrspace(1)"


def define_kernel(module: Module, symbol: str, plan: Pass) -> None:
    """Add the kernel for an element-wise pass to a module.

    Its parameters are the rows and the columns, then each argument's address, row stride and column stride.
    """
    if plan.reduced or any(value.step == Step.SCATTERED for value in plan.values):
        raise NotImplementedError("only an element-wise pass over rows and columns has a CUDA form")
    head: list[str] = []
    body: list[str] = []
    emitter = Emitter(module, 1, [body])
    for name, register in (("thread", "tid"), ("group", "ctaid"), ("threads", "ntid")):
        head.append(f"%{name}.narrow = {module.call(f'llvm.nvvm.read.ptx.sreg.{register}.x', 'i32')}")
        head.append(f"%{name} = zext i32 %{name}.narrow to i64")
    head += ["%first = mul i64 %group, %threads", "%at = add i64 %first, %thread", "%size = mul i64 %rows, %cols"]
    head.append("%inside = icmp ult i64 %at, %size")
    row = emitter.instruction("udiv i64 %at, %cols", 0) if plan.axes & ROWS else "0"
    col = emitter.instruction("urem i64 %at, %cols", 0) if plan.axes & ROWS else "%at"

    def address(value: Value) -> str:
        place = f"%data{value.argument}"
        for axis, index, stride in ((ROWS, row, "row"), (COLS, col, "col")):
            if value.varies & axis:
                offset = emitter.instruction(f"mul i64 {index}, %{stride}{value.argument}", 0)
                place = emitter.instruction(f"getelementptr i8, {_GLOBAL} {place}, i64 {offset}", 0)
        return place

    def read(value: Value) -> builder.Value:
        dtype = values.stored_dtype(value.dtype)
        return emitter.register(f"load {element_type(dtype)}, {_GLOBAL} {address(value)}", dtype, 0)

    def gather(value: Value, offset: builder.Value, start: builder.Value) -> builder.Value:
        dtype = values.stored_dtype(value.dtype)
        place = emitter.instruction(f"inttoptr i64 {emitter.spread(start + offset)} to {_GLOBAL}", 0)
        return emitter.register(f"load {element_type(dtype)}, {_GLOBAL} {place}", dtype, 0)

    def index(value: Value) -> builder.Value:
        place = emitter.register(f"ptrtoint {_GLOBAL} {address(value)} to i64", np.dtype(np.int64), 0)
        return (place >> value.shift).astype(value.dtype)

    results = values.compute(plan, lambda value: index(value) if value.op == "index" else read(value), gather)
    for position, result in results.items():
        place = address(plan.values[position])
        body.append(f"store {element_type(result.dtype)} {emitter.spread(result)}, {_GLOBAL} {place}")
    arguments = "".join(f", {_GLOBAL} %data{n}, i64 %row{n}, i64 %col{n}" for n in range(plan.argument_count))
    signature = f"define ptx_kernel void @{symbol}(i64 %rows, i64 %cols{arguments}) nounwind {{"
    module.define(symbol, "\n".join([signature, *head, *branch(module, "%inside", body, []), "ret void", "}"]))
