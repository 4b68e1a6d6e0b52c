"""Runs the kernels that are written for another processor, by compiling their IR for this one."""

import pytest

from mshadowpy._runtime import jit, plans, programs


def use_narrow_kernels(monkeypatch):
    """From here on, every pass is compiled with 16-byte vectors, as on aarch64."""
    compiler = jit.Compiler(programs.compiler().target._replace(vector_bytes=16))
    monkeypatch.setattr(programs, "compiler", lambda: compiler)
    plans.force_tier("compiler")


def use_avx512_kernels(monkeypatch):
    """From here on, every pass is compiled with 64-byte vectors and masked loads and stores."""
    host = programs.compiler().target
    if not host.is_x86:
        pytest.skip("these kernels store past the cache in x86's way")
    compiler = jit.Compiler(host)
    compiler.target = host._replace(features=f"{host.features},+avx512bw", vector_bytes=64)
    monkeypatch.setattr(programs, "compiler", lambda: compiler)
    plans.force_tier("compiler")
