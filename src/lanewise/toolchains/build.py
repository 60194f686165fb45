"""Sends source to the vendor's compiler for a target, and caches the binary.

A toolchain is a module of this package with two functions:

- `version() -> str` runs in the user's process, so it is quick and loads no compiler. It changes
  whenever the compiler does, and raises `DeviceError`, with the install command, if there is none.
- `build(source, target) -> bytes` runs in the toolchain's own worker process, which may die. It
  raises `refusal(...)` for source that the compiler does not take.

It may also have `assembly`, which is like `build` but gives text.

A worker does not run `lanewise/__init__.py`, so a toolchain imports only what it needs.
"""

import functools
import importlib
from collections.abc import Callable

from lanewise.abi.targets import GpuTarget, is_remote
from lanewise.errors import DeviceError
from lanewise.support import cache
from lanewise.toolchains import workers

_TOOLCHAINS = {
    "cuda": "nvrtc",
    "rocm": "hiprtc",
    "opencl": "opencl",
    "metal": "metal",
    "spirv": "spirv",
}

# Compilers other than the vendors', by the `GpuTarget.toolchain` that asks for one.
SUBSTITUTES: dict[str, Callable[[str, GpuTarget], bytes]] = {}


def version(kind: str) -> str:
    """Return what a device of this kind puts in `GpuTarget.toolchain`."""
    return "remote" if is_remote(kind) else local_version(kind)


@functools.cache
def local_version(kind: str) -> str:
    return str(importlib.import_module(f"lanewise.toolchains.{_TOOLCHAINS[kind]}").version())


def build(source: str, target: GpuTarget) -> bytes:
    if substitute := SUBSTITUTES.get(target.toolchain):
        return substitute(source, target)
    compiler = local_version(target.kind)
    if target.kind == "opencl" and not target.arch:  # for whichever device is first today
        return _compile("opencl", source, target)
    return _cached(_TOOLCHAINS[target.kind], source, target, compiler)


def assembly(source: str, target: GpuTarget) -> str:
    if target.kind not in ("cuda", "rocm", "spirv"):
        raise DeviceError(
            f"the compiler for {target.kind} shows no assembly, but its source is text"
        )
    local_version(target.kind)
    return _compile(_TOOLCHAINS[target.kind], source, target, "assembly").decode()


def build_module(module: bytes, target: GpuTarget) -> bytes:
    """Compile a SPIR-V module for the OpenCL device that the target names."""
    return _cached("opencl", module, target, local_version("opencl"))


def _compile(name: str, source: str | bytes, target: GpuTarget, function: str = "build") -> bytes:
    module, has_fragile_optimiser = f"lanewise.toolchains.{name}", name == "opencl"
    return workers.build(module, source, target, function, retry_unoptimised=has_fragile_optimiser)


def _cached(toolchain: str, source: str | bytes, target: GpuTarget, compiler: str) -> bytes:
    key = ("binary", toolchain, compiler, tuple(target), source)
    binary: bytes | None = next(cache.entries(key), None)
    if binary is None:
        binary = _compile(toolchain, source, target)
        cache.store(key, "", binary)
    return binary
