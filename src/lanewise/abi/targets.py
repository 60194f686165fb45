"""Which GPU the code is for. A device reports its own target, and `named` needs no device."""

import os
import re
from typing import NamedTuple

from lanewise.errors import DeviceError

KINDS = ("cuda", "rocm", "opencl", "metal", "spirv")
# What a kind stands for when it is named alone. A cubin runs on later GPUs of its own generation.
GPU_ARCHITECTURES = {
    "cuda": ("sm_75", "sm_80", "sm_90", "sm_100", "sm_120"),
    "rocm": ("gfx90a", "gfx942", "gfx1100"),
}
VOTE_BYTES = 16
ALL_FLOAT_ADDS = ("f32 global", "f32 shared", "f64 global", "f64 shared")


class GpuTarget(NamedTuple):
    """Plain data that fixes the generated code and its binary, so it is part of the cache key."""

    kind: str
    arch: str = ""  # such as "sm_90" or "gfx942"; for OpenCL, what singles out the device
    warp_size: int = 32
    shuffles: bool = True  # or warp operations go through shared memory
    doubles: bool = True
    wide_atomics: bool = True
    float_adds: tuple[str, ...] = ()  # the atomic adds that are native, from ALL_FLOAT_ADDS
    exact_division: bool = True  # whether f32 division and square root can round correctly
    max_shared: int = 32 * 1024
    max_group: int = 1024
    standard: str = ""  # the version of OpenCL C, such as "CL3.0"
    toolchain: str = ""  # the version of the vendor's compiler
    on_cpu: bool = False  # an OpenCL driver that vectorises across threads for the host
    # For a driver that runs a group as loops between its barriers, on one thread's stack.
    loops_over_threads: bool = False
    optimises: bool = True  # cleared where the vendor's optimiser crashes, or is known to be wrong

    @property
    def usable_shared(self) -> int:
        """What is left for a kernel, where a group's vote on a failed check takes some."""
        return self.max_shared - (0 if self.kind == "cuda" else VOTE_BYTES)

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.arch}" if self.kind in ("cuda", "rocm") else self.kind

    @property
    def has_addresses(self) -> bool:
        """Whether a kernel takes plain pointers, rather than buffers with offsets."""
        return self.kind in ("cuda", "rocm")


# The most shared memory that a group can opt in to, in KiB, by compute capability.
_CUDA_SHARED = {75: 64, 80: 163, 87: 163, 90: 227, 100: 227, 103: 227, 110: 227}
_OLDEST_CUDA = 75


def _cuda(arch: str) -> GpuTarget:
    """As for nvcc, the binary of "compute_90" is PTX."""
    found = re.fullmatch(r"(?:sm|compute)_(\d{2,3})[af]?", arch)
    if not found or int(found[1]) < _OLDEST_CUDA:
        raise DeviceError(f'a CUDA target is "cuda:sm_75" or later, not {"cuda:" + arch!r}')
    shared = _CUDA_SHARED.get(int(found[1]), 99) * 1024
    return GpuTarget("cuda", arch, float_adds=ALL_FLOAT_ADDS, max_shared=shared)


def _rocm(arch: str) -> GpuTarget:
    found = re.fullmatch(r"gfx(9|1\d)[0-9a-f]{2}(:\w+[+-])*", arch)
    if not found:
        raise DeviceError(f'a ROCm target is a name such as "rocm:gfx942", not {"rocm:" + arch!r}')
    lanes = 64 if found[1] == "9" else 32
    return GpuTarget("rocm", arch, lanes, float_adds=ALL_FLOAT_ADDS, max_shared=64 * 1024)


def compiler_variable(kind: str) -> str:
    return f"LANEWISE_COMPILER_{kind.upper()}"


def is_remote(kind: str) -> bool:
    """Whether a server makes the binaries for this kind of target, which may be "cpu"."""
    return bool(os.environ.get(compiler_variable(kind), "").strip())


def named(kind: str, arch: str = "") -> GpuTarget:
    """A target that needs no hardware. With no `arch`, it assumes little."""
    if kind == "cuda":
        return _cuda(arch or f"sm_{_OLDEST_CUDA}")
    if kind == "rocm":
        return _rocm(arch or "gfx942")
    if arch:
        raise DeviceError(f"the target {kind!r} has no architectures, so it cannot be {arch!r}")
    if kind == "metal":
        return GpuTarget(kind, doubles=False, wide_atomics=False, float_adds=("f32 global",))
    return GpuTarget(kind, shuffles=False, standard="CL1.2")
