"""What machine code in a bundle was made for, and whether that is this process and this device.

Kernels, the launcher, the pool and the GPU runtime agree on layouts and meanings, which a later
release may change. A stamp sums that up. Code with another stamp is not loaded, and the bundle's
portable IR is finished in its place.
"""

import functools
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.abi import buffers, extents, facts, host_layout, launches, scratch
from lanewise.abi import cpu_target as cpu
from lanewise.abi.targets import GpuTarget
from lanewise.support.digests import digest

# The stamps follow the tables by themselves. Raise one of these when a meaning changes and no
# number does: "cpu" and "gpu" for kernels, and "launcher" for what only plans and the pool see.
REVISIONS = {"cpu": 1, "gpu": 1, "launcher": 3}
# Earlier stamps, and the one that their code suits, since that has only added what it does not use.
# In version 1, the stamp of a CPU kernel covers the launcher too.
_CPU, _GPU = "d1d6ddca12489b4f9994dc2422471f11", "696eca6bb7b953608bf9c8dc22b4b840"
_LEGACY_STAMPS = {
    "f487c9965f1e046394ae29d6916887b5": _CPU,
    "e1e1489305754b0aa5f25246dc89cd33": _CPU,
    "a0c4bbf719b84f2ce0f6b979f9f84195": _CPU,
    "0575862fff78bc6efd0bee686f9ba717": _GPU,
    "0460d6f7fe01930fb40b2f1a050a30d4": _GPU,
}
# Stamps digest names too, so what has been renamed is digested as stored bundles know it.
_STAMPED_AS = {"Report": "Record", "INSPECTOR": "JUDGE", "Constants": "IntEnum"}

# What a device must have exactly, and at least, as the target that the code was built for had.
_SAME = ("kind", "warp_size", "on_cpu", "loops_over_threads")
_NEEDED = ("shuffles", "doubles", "wide_atomics")
GPU_TRAITS = (*_SAME, *_NEEDED, "arch", "exact_division", "float_adds", "max_shared", "standard")


def _numbers(module: ModuleType) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in vars(module).items():
        if isinstance(value, type) and issubclass(value, launches.Constants):
            fields = ((_STAMPED_AS.get(k, k), n) for k, n in value.members().items())
            found[_STAMPED_AS.get(name, name)] = sorted(fields)
        elif name.isupper() and name[0] != "_" and type(value) is int:
            found[name] = value
    return found


@functools.cache
def stamp(side: str) -> str:
    numbers = _numbers(facts) | _numbers(buffers) | _numbers(launches)
    numbers["extents"] = sorted(_numbers(extents).items())
    if side == "gpu":
        numbers["Layout"] = launches.Layout._fields
        # The other numbers only tune how many threads are in flight.
        numbers["scratch"] = [_numbers(scratch)[name] for name in ("Scratch", "GRAIN", "BUDGET")]
    elif side == "cpu":
        numbers["Job"] = _numbers(host_layout)["Job"]
    else:
        numbers |= _numbers(host_layout) | {"kernels": stamp("cpu")}
    return digest((REVISIONS[side], sorted(numbers.items())))


def platform_of(triple: str) -> str:
    """A triple without its vendor, its C library or the system's version, which do not matter."""
    machine = triple.partition("-")[0].replace("arm64", "aarch64")
    systems = [name for name in ("linux", "darwin", "windows") if name in triple]
    return f"{machine}-{systems[0]}" if systems else triple


def launcher_key(triple: str) -> str:
    """The key of the launcher for a platform, and for the layouts of CPython and NumPy here."""
    numpy = np.__version__.partition(".")[0]
    return f"{platform_of(triple)} head-{object.__basicsize__} numpy-{numpy} {stamp('launcher')}"


def is_current(built: dict[str, Any]) -> bool:
    given = _LEGACY_STAMPS.get(built["stamp"], built["stamp"])
    return bool(given == stamp("cpu" if built["kind"] == "cpu" else "gpu"))


def _runs_on(kind: str, built: str, device: str) -> bool:
    if kind == "cuda":  # a cubin runs on the later members of its generation
        made, present = (int(name[3:].rstrip("af")) for name in (built, device))
        exact = built.endswith("a")
        return made == present or (not exact and made < present and made // 10 == present // 10)
    if kind == "rocm":  # code that leaves a feature open runs with it on or off
        (name, *features), (other, *settings) = built.split(":"), device.split(":")
        return name == other and set(features) <= set(settings)
    return True


def runs(built: dict[str, Any], target: cpu.Target | GpuTarget, math: str) -> bool:
    """Whether code for a target of the bundle's index is right on this one."""
    if isinstance(target, GpuTarget):
        return (
            all(built.get(name) == getattr(target, name) for name in _SAME)
            and all(built[name] <= getattr(target, name) for name in _NEEDED)
            and set(built["float_adds"]) <= set(target.float_adds)
            and (math != "exact" or built.get("exact_division", True) == target.exact_division)
            and _runs_on(target.kind, built["arch"], target.arch)
        )
    return (
        built["kind"] == "cpu"
        and built["platform"] == platform_of(target.triple)
        and built["vector_bits"] <= target.vector_bits
        and all(map(cpu.native().has, built["features"]))
    )


def uses_all_of(built: dict[str, Any], target: cpu.Target | GpuTarget) -> bool:
    """Whether compiling for the target itself would gain nothing much."""
    if isinstance(target, GpuTarget):
        adds = set(built["float_adds"]) == set(target.float_adds)
        return adds and built["shuffles"] == target.shuffles
    return bool(built["vector_bits"] == target.vector_bits)
