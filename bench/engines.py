"""How each engine runs a workload.

An engine is a function that imports and configures its library, and returns a function from a case to the calls that
compute it: none if it cannot express the workload, several if the fastest is to score. Peers get every setting of
their own that makes them faster without changing their answers. None gets a different malloc.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bench.check import as_tuple
from bench.machine import cores
from bench.timing import Call
from bench.workload import Draw, Function, Workload


@dataclass
class Case:
    workload: Workload
    inputs: list[NDArray[Any]]
    expected: list[NDArray[Any]]  # NumPy's results

    @classmethod
    def draw(cls, workload: Workload, size: int) -> Self:
        inputs = workload.inputs(Draw(size))
        return cls(workload, inputs, [np.asarray(x) for x in as_tuple(workload.function(np, *inputs))])

    @property
    def several(self) -> bool:
        return len(self.expected) > 1


Prepare = Callable[[Case], list[Call]]


class Unavailable(Exception):
    """The engine cannot run in this installation."""


def _call(template: str, function: Function, arguments: Iterable[Any], variant: str = "", **names: Any) -> Call:
    """`template` calls `f`, with `{}` standing for the arguments."""
    bound = {f"a{i}": argument for i, argument in enumerate(arguments)}
    return Call(template.format(", ".join(bound)), {"f": function, **bound, **names}, variant)


def _numpy() -> Prepare:
    return lambda case: [_call("result = f({})", case.workload.function, [np, *case.inputs])]


def _mshadowpy() -> Prepare:
    import mshadowpy as ms

    def prepare(case: Case) -> list[Call]:
        template = "result = finish(*f({}))" if case.several else "result = f({}).eval()"
        tensors = [ms.asarray(x).eval() for x in case.inputs]
        return [_call(template, case.workload.function, [ms, *tensors], finish=ms.eval)]

    return prepare


def _mshadowpy_fuse() -> Prepare:
    import mshadowpy as ms

    if not hasattr(ms, "fuse"):
        raise Unavailable("this mshadowpy has no `fuse`")
    return lambda case: [_call("result = f({})", ms.fuse(case.workload.function), [np, *case.inputs])]


def _numexpr() -> Prepare:
    import numexpr

    from bench.formulas import CompiledFormulas

    numexpr.set_num_threads(min(cores(), numexpr.MAX_THREADS))

    def prepare(case: Case) -> list[Call]:
        version = case.workload.versions.get("numexpr")
        return [_call("result = f({})", version, [CompiledFormulas(), *case.inputs])] if version else []

    return prepare


def _numba() -> Prepare:
    import numba

    numba.njit(lambda x: x + 1)(np.ones(1))  # numba's own start-up is no part of a workload's first call
    kernels: dict[tuple[str, str], Function] = {}

    def kernel(workload: Workload, variant: str) -> Function:
        if (workload.name, variant) not in kernels:
            loops = workload.versions["numba"]
            kernels[workload.name, variant] = numba.njit(
                FunctionType(loops.__code__, {**loops.__globals__, "prange": numba.prange}),
                parallel=variant == "parallel",
                error_model="numpy",
                fastmath={"reassoc", "nsz"} if workload.sums else False,
            )
        return kernels[workload.name, variant]

    def prepare(case: Case) -> list[Call]:
        if "numba" not in case.workload.versions:
            return []
        template, names = "result = f({})", {"empty": np.empty}
        if case.expected[0].ndim:
            # NumPy makes each call's results: unlike numba's allocator, it asks for huge pages.
            names |= {f"dtype{i}": x.dtype for i, x in enumerate(case.expected)}
            outputs = ", ".join(f"out{i}" for i in range(len(case.expected)))
            allocations = ", ".join(f"empty({x.shape}, dtype{i})" for i, x in enumerate(case.expected))
            template = f"result = {outputs} = {allocations}; f({{}}, {outputs}); del {outputs}"
        variants = ("serial", "parallel")
        return [_call(template, kernel(case.workload, name), case.inputs, name, **names) for name in variants]

    return prepare


def _jax() -> Prepare:
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # every call is waited for, so a hand-off only costs

    def prepare(case: Case) -> list[Call]:
        waits = [f"result[{i}]" for i in range(len(case.expected))] if case.several else ["result"]
        template = "; ".join(["result = f({})", *(f"{result}.block_until_ready()" for result in waits)])
        arrays = jax.block_until_ready([jax.numpy.array(x) for x in case.inputs])
        return [_call(template, jax.jit(partial(case.workload.function, jax.numpy)), arrays)]

    return prepare


def _torch(compiled: bool) -> Prepare:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for large results, which NumPy has by default
    import torch

    torch.set_num_threads(cores())
    torch.set_grad_enabled(False)
    # PyTorch's own functions under NumPy's names. They accept `axis` and `keepdims`, so none needs a Python wrapper.
    xp = ModuleType("torch_as_numpy")
    vars(xp).update({name: value for name, value in vars(torch).items() if not name.startswith("_")})
    vars(xp).update(max=torch.amax, min=torch.amin, maximum=torch.clamp_min, minimum=torch.clamp_max)
    vars(xp).update(astype=torch.Tensor.to, var=partial(torch.var, correction=0), std=partial(torch.std, correction=0))
    if compiled:
        torch.compile(lambda x: x + 1)(torch.ones(8))  # start-up, as for numba

    def prepare(case: Case) -> list[Call]:
        function = case.workload.versions.get("torch", case.workload.function)
        if compiled:
            torch.compiler.reset()  # or each call would try the guards of the other sizes too
            function = torch.compile(function, fullgraph=True, dynamic=False)
        return [_call("result = f({})", function, [xp, *(torch.asarray(x, copy=True) for x in case.inputs)])]

    return prepare


@dataclass(frozen=True)
class Engine:
    package: str
    start: Callable[[], Prepare]


ENGINES = {
    "mshadowpy": Engine("mshadowpy", _mshadowpy),
    "mshadowpy-fuse": Engine("mshadowpy", _mshadowpy_fuse),
    "numpy": Engine("numpy", _numpy),
    "numexpr": Engine("numexpr", _numexpr),
    "numba": Engine("numba", _numba),
    "jax": Engine("jax", _jax),
    "torch": Engine("torch", partial(_torch, compiled=False)),
    "torch.compile": Engine("torch", partial(_torch, compiled=True)),
}
OURS = tuple(name for name, engine in ENGINES.items() if engine.package == "mshadowpy")
PEERS = tuple(name for name in ENGINES if name not in OURS)
