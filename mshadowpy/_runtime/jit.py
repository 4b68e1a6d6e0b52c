"""Compiles kernels with llvmlite, and loads them. Importing this module loads LLVM."""

import os
import sys
import weakref
from collections.abc import Sequence

import llvmlite
import llvmlite.binding as llvm

from mshadowpy._codegen import cpu, transpose
from mshadowpy._codegen.loop_shape import Turns
from mshadowpy._codegen.module import Module
from mshadowpy._codegen.target import Target, widest
from mshadowpy._plan.passes import Pass
from mshadowpy._runtime import disk_cache
from mshadowpy._runtime.llvm_lock import with_llvm
from mshadowpy._runtime.routine import Routine, kernel_routine

Symbols = dict[str, Turns]

SHOW_IR = int(os.environ.get("MSHADOWPY_DEBUG") or 0) > 1

_dropped: list[llvm.ExecutionEngine] = []  # closed as the next is loaded: a finaliser may run on any thread, unlocked


class _LoadedCode:
    """Machine code, which is freed after the last routine that uses it is dropped."""

    def __init__(self, code: bytes, machine: llvm.TargetMachine) -> None:
        with llvm.parse_assembly("") as empty:  # the engine compiles nothing itself
            self._engine = llvm.create_mcjit_compiler(empty, machine)
            self._engine.remove_module(empty)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        weakref.finalize(self, _dropped.append, self._engine).atexit = False

    def address(self, symbol: str) -> int:
        return int(self._engine.get_function_address(symbol))


def _emit(text: str, machine: llvm.TargetMachine) -> bytes:
    # A context keeps every constant that it has seen, so each module gets its own.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        return bytes(machine.emit_object(module))


class Compiler:
    """Turns passes into routines for one target."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._llvm_target = llvm.Target.from_triple(target.triple)
        self._machine, self._quick_machine = (
            self._llvm_target.create_target_machine(target.cpu, target.features, opt=level, jit=True)
            for level in (1, 0)
        )
        self._shared: dict[Pass, Routine] = {}
        self._transposes: dict[int, Routine] = {}

    def machine_code(self, text: str, quickly: bool = False) -> bytes:
        """Return the object file for a module's IR. Made `quickly`, in under half the time, it is a third slower."""
        return with_llvm(_emit, text, self._quick_machine if quickly else self._machine)

    def _load(self, module: Module, symbols: Symbols, itemsize: int = 0, quickly: bool = False) -> list[Routine]:
        text = str(module)
        if SHOW_IR:
            print(text, file=sys.stderr)
        key = f"{llvmlite.__version__} {self.target} {quickly}\n{text}"
        code = disk_cache.fetch(key, lambda: self.machine_code(text, quickly))
        return with_llvm(self._link, code, symbols, itemsize)

    def _link(self, code: bytes, symbols: Symbols, itemsize: int) -> list[Routine]:
        while _dropped:
            _dropped.pop().close()
        loaded = _LoadedCode(code, self._llvm_target.create_target_machine(opt=0, jit=True))
        return [kernel_routine(loaded.address(symbol), loaded, itemsize, *turns) for symbol, turns in symbols.items()]

    def kernels(self, plans: Sequence[Pass], brief: bool = False) -> dict[Pass, Routine]:
        """Compile passes together."""
        names = {plan: f"kernel{number}" for number, plan in enumerate(dict.fromkeys(plans))}
        module = Module()
        symbols = {name: cpu.define_kernel(module, name, plan, self.target, brief) for plan, name in names.items()}
        routines = self._load(module, symbols, quickly=brief) if symbols else []
        return dict(zip(names, routines, strict=True))

    def shared_kernels(self, plans: Sequence[Pass]) -> dict[Pass, Routine]:
        """Return kernels of one math function each. There are few of those, so each is compiled once and kept."""
        self._shared.update(self.kernels([plan for plan in plans if plan not in self._shared], brief=True))
        return self._shared

    def transpose(self, itemsize: int) -> Routine | None:
        """Return the routine that transposes elements of this size, if there is one."""
        if itemsize in transpose.ITEMSIZES and itemsize not in self._transposes:
            module = Module()
            transpose.define_transpose(module, "transpose", itemsize, self.target)
            (self._transposes[itemsize],) = self._load(module, {"transpose": Turns()}, itemsize)
        return self._transposes.get(itemsize)


def host_compiler() -> Compiler | None:
    """Return the compiler for this processor, or None. Raises OSError where code cannot be made executable."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.check_jit_execution()
    target = widest(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    return target and Compiler(target)
