"""Which CPU the code is for."""

import functools
import os
from typing import NamedTuple

from lanewise.errors import DeviceError
from lanewise.support.interrupts import uninterrupted

# What `LANEWISE_CPU` and `target="cpu:LEVEL"` may name: the processor, and its features.
LEVELS = {
    "baseline": ("x86-64", "+sse2"),
    "avx2": ("x86-64-v3", "+avx2,+f16c,+fma"),
    "avx512": ("x86-64-v4", "+avx2,+avx512bw,+avx512dq,+avx512f,+avx512vl,+f16c,+fma"),
    "neon": ("generic", "+neon"),
}
# Those of each architecture, the best first.
CPU_LEVELS = {"x86_64": ("avx512", "avx2", "baseline"), "aarch64": ("neon",)}


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_windows(self) -> bool:
        return "windows" in self.triple

    @property
    def has_masks(self) -> bool:
        """Whether masked loads, stores and gathers of every width are instructions."""
        return self.has("avx512bw")

    @property
    def vector_bits(self) -> int:
        return 512 if self.has_masks else 256 if self.has("avx2") else 128

    @property
    def registers(self) -> int:
        return 16 if self.is_x86 and not self.has_masks else 32


@functools.cache
@uninterrupted
def native() -> Target:
    import llvmlite.binding as llvm

    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system, and the name implies them
        features = ""
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def level(name: str) -> Target:
    if name not in LEVELS:
        raise DeviceError(f"there is no CPU level {name!r}; the levels are {', '.join(LEVELS)}")
    machine, _, system = native().triple.partition("-")
    if name != "neon" or machine != "arm64":  # which is Apple's name for it
        machine = "aarch64" if name == "neon" else "x86_64"
    return Target(f"{machine}-{system}", *LEVELS[name])


@functools.cache
def host() -> Target:
    """The target of launches: this CPU, or the lower level that `LANEWISE_CPU` names."""
    name = os.environ.get("LANEWISE_CPU")
    if not name:
        return native()
    wanted = level(name)
    lacking = [f[1:] for f in wanted.features.split(",") if not native().has(f[1:])]
    if wanted.triple != native().triple or (lacking and wanted.is_x86):
        raise DeviceError(f"LANEWISE_CPU is {name}, but this processor lacks {', '.join(lacking)}")
    return wanted
