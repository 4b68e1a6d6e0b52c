"""A simulated NVIDIA driver with two GPUs, which the package loads in the place of the real one.

It runs each kernel's own IR on the CPU, thread by thread. So it tests all that the package does, up to the point where
LLVM makes PTX; with MSHADOWPY_TEST_PTXAS=1 it assembles that too, for every kernel. It says nothing of speed.
"""

import ctypes
import os
import re
import shlex
import subprocess
import sysconfig
import traceback
from pathlib import Path

import llvmlite.binding as llvm

from mshadowpy._runtime import programs
from mshadowpy._runtime.cuda import blas, compiler, driver
from mshadowpy._runtime.llvm_lock import compiling
from simulator import toolkit

to_ptx = compiler.to_ptx

INTRINSICS = {
    "llvm.nvvm.read.ptx.sreg.tid.x": "sim_thread",
    "llvm.nvvm.read.ptx.sreg.ctaid.x": "sim_block",
    "llvm.nvvm.barrier0": "sim_barrier",
    "llvm.nvvm.shfl.sync.idx.i32": "sim_shuffle",
}
GLOBAL_ACCESS = re.compile(
    r"^(.*\b(?:load|store) (<.*?>|\w+).*, )ptr addrspace\(1\) (%\w+), align (\d+)$", re.MULTILINE
)
COUNTERS = ("allocations", "launches", "waits", "synchronizations", "modules", "streams", "pinned", "products")


class Code(ctypes.Structure):
    _fields_ = (
        ("function", ctypes.c_void_p),
        ("word_count", ctypes.c_int),
        ("max_threads", ctypes.c_int),
        ("cooperates", ctypes.c_int),
        ("symbol", ctypes.c_char * 64),
    )


def build(folder):
    """Compile the driver, and return its path."""
    path = Path(folder, "libsimulator.so")
    command = [*shlex.split(sysconfig.get_config_var("CC")), "-O2", "-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic"]
    command += ["-I", toolkit.headers(), *Path(__file__).parent.glob("*.c"), "-lm", "-o", path]
    subprocess.run(command, check=True)
    return str(path)


def _checked_access(match):
    before, kind, pointer, alignment = match.groups()
    name = f"%checked{match.start()}"
    size = f"ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"
    call = f"{name} = call ptr @sim_memory(ptr {pointer}, i64 {size}, i64 {alignment})"
    return f"{call}\n{before}ptr {name}, align 1"


def for_the_host(text):
    """Return a kernel's IR with calls to the simulator in the place of its intrinsics, and before each access."""
    text = GLOBAL_ACCESS.sub(_checked_access, text)
    text = re.sub(
        r"^(target triple|!nvvm|!0).*| addrspace\(\d\)|ptx_kernel |byval\(.*?\) ", "", text, flags=re.MULTILINE
    )
    for intrinsic, function in INTRINSICS.items():
        text = text.replace(intrinsic, function)
    return f"{text}\ndeclare ptr @sim_memory(ptr, i64, i64)"


class Simulator:
    """Making one puts it in the driver's place, for the rest of the process."""

    def __init__(self, path):
        self.path = driver.LIBRARY = blas.LIBRARY = path
        self.library = ctypes.CDLL(path)
        self.target = programs.compiler().target
        self.loaded = []  # the IR of every kernel
        self._engines = {}
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(Code))(self._load)
        ctypes.c_void_p.in_dll(self.library, "sim_compile").value = ctypes.cast(self._callback, ctypes.c_void_p).value
        for name in (*INTRINSICS.values(), "sim_memory"):
            llvm.add_symbol(name, ctypes.cast(getattr(self.library, name), ctypes.c_void_p).value)
        compiler.to_ptx = self._image

    @staticmethod
    def _image(text):
        if os.environ.get("MSHADOWPY_TEST_PTXAS"):
            toolkit.assemble(to_ptx(text))
        return text.encode()

    def _engine(self, text):
        with compiling:
            target = llvm.Target.from_triple(self.target.triple)
            machine = target.create_target_machine(self.target.cpu, self.target.features, opt=0, jit=True)
            module = llvm.parse_assembly(for_the_host(text))
            module.verify()
            engine = llvm.create_mcjit_compiler(module, machine)
            engine.finalize_object()
            return engine

    def _load(self, image, code):
        try:
            text = image.decode()
            symbol, words = re.search(r"ptx_kernel void @(\w+)\(ptr byval\(\[(\d+) ", text).groups()
            if text not in self._engines:
                self._engines.setdefault(text, self._engine(text))  # another thread may have loaded it meanwhile
            threads = int(re.search(r'"maxntidx", i32 (\d+)', text)[1])
            cooperates = "nvvm.barrier" in text or "nvvm.shfl" in text
            address = self._engines[text].get_function_address(symbol)
        except Exception:  # it could not pass through C
            traceback.print_exc()
            return False
        code[0] = Code(address, int(words), threads, cooperates, symbol.encode())
        self.loaded.append(text)
        return True

    def setting(self, name, kind=ctypes.c_int64):
        """Return one of driver.c's variables."""
        return kind.in_dll(self.library, f"sim_{name}")

    def counts(self):
        return {name: self.setting(name).value for name in COUNTERS}

    def take_fault(self):
        """Return what a GPU would have faulted on, or "", and forget it."""
        message = self.setting("fault", ctypes.c_char * 512)
        text, message.value = message.value.decode(), b""
        return text
