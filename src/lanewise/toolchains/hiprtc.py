"""Compiles HIP source to an AMD code object, with hipRTC. It needs no GPU and no Python package."""

import ctypes
import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

from lanewise.abi.targets import GpuTarget
from lanewise.errors import DeviceError
from lanewise.toolchains.refusals import refusal

_ROOTS = ("ROCM_PATH", "ROCM_HOME", "HIP_PATH", "CONDA_PREFIX")
_SYSTEM = ("/opt/rocm/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib")
_OPTIONS = (
    "-O3",
    "-std=c++17",
    "-ffp-contract=off",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
    "-fno-gpu-flush-denormals-to-zero",
    "-fno-strict-aliasing",  # views read one array as several types
)


def _folders() -> Iterator[Path]:
    yield from (Path(root, "lib") for name in _ROOTS if (root := os.environ.get(name)))
    yield from map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)))
    # AMD's wheels of ROCm itself.
    yield from (Path(folder, "_rocm_sdk_core", "lib") for folder in sys.path)
    yield from map(Path, _SYSTEM)


def _find() -> Path:
    for folder in _folders():
        for path in sorted(folder.glob("libhiprtc.so*")):
            if path.is_file():
                return path.resolve()
    raise DeviceError(
        "hipRTC was not found. Install ROCm 6 or later, or `conda install -c conda-forge "
        "hip-runtime-amd`, and set ROCM_PATH if it is not in /opt/rocm"
    )


def version() -> str:
    path = _find()
    status = path.stat()
    return f"{path.name} {status.st_size} {status.st_mtime_ns}"


@functools.cache
def _library() -> ctypes.CDLL:
    path = _find()
    try:
        library = ctypes.CDLL(str(path))
        library.hiprtcGetErrorString.restype = c_char_p
    except (OSError, AttributeError) as error:
        raise DeviceError(f"hipRTC cannot be loaded from {path}: {error}") from None
    return library


def _describe(code: int) -> str:
    return str(_library().hiprtcGetErrorString(code).decode())


def _call(name: str, *arguments: object) -> None:
    if code := getattr(_library(), name)(*arguments):
        raise DeviceError(f"{name} failed: {_describe(code)}")


def _fetch(what: str, program: c_void_p) -> bytes:
    size = c_size_t()
    _call(f"hiprtcGet{what}Size", program, byref(size))
    data = ctypes.create_string_buffer(size.value)
    if size.value:
        _call(f"hiprtcGet{what}", program, data)
    return data.raw


@functools.cache
def _architectures() -> frozenset[str]:
    """Return the architectures that hipRTC's compiler knows, or none if it cannot be asked."""
    for path in sorted(_find().parent.glob("libamd_comgr.so*")):
        with suppress(OSError, AttributeError):
            manager, count, name = ctypes.CDLL(str(path)), c_size_t(), c_char_p()
            manager.amd_comgr_get_isa_count(byref(count))
            return frozenset(
                (name.value or b"").decode().rpartition("--")[2]
                for index in range(count.value)
                if not manager.amd_comgr_get_isa_name(c_size_t(index), byref(name))
            )
    return frozenset()


def build(source: str, target: GpuTarget) -> bytes:
    known = _architectures()
    if known and target.arch.partition(":")[0] not in known:  # hipRTC would crash
        raise DeviceError(
            f"this hipRTC does not know the architecture {target.arch}. Install a later ROCm, or "
            f"choose one of {', '.join(sorted(name for name in known if 'generic' not in name))}"
        )
    # By default the unit's identifier comes from a temporary path, so no two builds are equal.
    unit = hashlib.blake2b(source.encode(), digest_size=8).hexdigest()
    chosen = (f"--offload-arch={target.arch}", f"-cuid={unit}", *_OPTIONS)
    options = [option.encode() for option in chosen]
    program = c_void_p()
    _call("hiprtcCreateProgram", byref(program), source.encode(), b"kernel.hip", 0, None, None)
    try:
        array = (c_char_p * len(options))(*options)
        if code := _library().hiprtcCompileProgram(program, len(options), array):
            log = _fetch("ProgramLog", program).decode(errors="replace")
            raise refusal("hipRTC", log or _describe(code))
        return _fetch("Code", program)
    finally:
        _library().hiprtcDestroyProgram(byref(program))


def assembly(source: str, target: GpuTarget) -> bytes:
    from lanewise.toolchains.amd_assembly import disassemble

    return disassemble(build(source, target), target.arch, _find().parent).encode()
