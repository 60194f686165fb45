"""Compiles CUDA C++ to a cubin, with NVRTC. It needs no GPU and no driver."""

import glob
import importlib.util
import os
import sys
from contextlib import suppress
from typing import Any

from lanewise.abi.targets import GpuTarget
from lanewise.errors import DeviceError
from lanewise.toolchains.refusals import refusal

INSTALL = 'pip install "cuda-bindings>=12.8,<14" "nvidia-cuda-nvrtc>=13.0,<14"'
_OPTIONS = ("--std=c++17", "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false")
# From this version on, NVRTC starts the driver for the sake of a cache, unless told not to.
_HAS_CACHE = (12, 9)
_WHEELS = (
    "nvidia/*/bin/**/nvrtc64_*.dll" if sys.platform == "win32" else "nvidia/*/lib/libnvrtc.so*"
)


def binding(name: str) -> Any:
    """Import a module of NVIDIA's bindings, or say how to install them."""
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ImportError as error:
        raise DeviceError(f"CUDA needs the cuda-bindings package ({error}): {INSTALL}") from None


def _load() -> tuple[Any, tuple[int, ...]]:
    api = binding("nvrtc")
    try:
        return api, tuple(api.nvrtcVersion()[1:])
    except (RuntimeError, OSError):
        remedy = INSTALL
        if importlib.import_module("cuda.bindings").__version__.startswith("12."):
            remedy = "pip install nvidia-cuda-nvrtc-cu12"
        raise DeviceError(f"CUDA needs NVIDIA's compiler library, NVRTC: {remedy}") from None


def version() -> str:
    """Identify NVRTC. The library is large, so it is loaded only if it is not from a wheel."""
    with suppress(ImportError, OSError):
        if importlib.util.find_spec("cuda.bindings"):
            found = [
                f"{os.path.basename(path)} {os.path.getsize(os.path.join(folder, path))}"
                for folder in sys.path
                for path in sorted(glob.glob(_WHEELS, root_dir=folder, recursive=True))
            ]
            if found:
                return ", ".join(found)
    return "NVRTC " + ".".join(map(str, _load()[1]))


def _architecture(arch: str, supported: list[int]) -> str:
    """Choose what to compile for: `arch`, or PTX if the device is newer than NVRTC."""
    number = int(arch.partition("_")[2].rstrip("af"))
    if number in supported:
        return arch
    if number < min(supported):
        raise DeviceError(f"this NVRTC compiles for sm_{min(supported)} and later, not for {arch}")
    return f"compute_{max(older for older in supported if older < number)}"


def assembly(source: str, target: GpuTarget) -> bytes:
    return build(source, target, ptx=True).rstrip(b"\0")


def build(source: str, target: GpuTarget, *, ptx: bool = False) -> bytes:
    api, release = _load()

    def values(result: tuple[Any, ...]) -> tuple[Any, ...]:
        if result[0]:
            raise refusal("NVRTC", api.nvrtcGetErrorString(result[0])[1].decode())
        return result[1:]

    def fetch(what: str) -> bytes:
        data = bytearray(*values(getattr(api, f"nvrtcGet{what}Size")(program)))
        values(getattr(api, f"nvrtcGet{what}")(program, data))
        return bytes(data)

    arch = _architecture(target.arch, *values(api.nvrtcGetSupportedArchs()))
    arch = arch.replace("sm_", "compute_") if ptx else arch
    options = [f"--gpu-architecture={arch}", *_OPTIONS]
    if release >= _HAS_CACHE:
        options.append("--no-cache")
    text = source.encode(errors="replace")
    (program,) = values(api.nvrtcCreateProgram(text, b"kernel.cu", 0, [], []))
    try:
        result = api.nvrtcCompileProgram(program, len(options), [item.encode() for item in options])
        if result[0] and (log := fetch("ProgramLog").strip(b"\0")):
            raise refusal("NVRTC", log.decode(errors="replace"))
        values(result)
        return fetch("CUBIN" if arch.startswith("sm_") else "PTX")
    finally:
        api.nvrtcDestroyProgram(program)
