"""The targets of a build. None depends on the devices of the machine that builds."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.abi import cpu_target as cpu
from lanewise.abi.targets import GPU_ARCHITECTURES, GpuTarget
from lanewise.bundles import stamps
from lanewise.bundles.builder.project import Project, split_names
from lanewise.declaration.targets import named_target
from lanewise.errors import DeviceError

# LLVM may use all of a level's instructions, and not only those that the back end asks about.
_V3 = ("avx", "bmi", "bmi2", "lzcnt", "movbe", "popcnt", "sse4.2", "xsave")
_IMPLIED = {"x86-64-v3": _V3, "x86-64-v4": (*_V3, "avx512cd")}


class BuildTarget(NamedTuple):
    """A target as the user names it. `key` tells apart the drivers that the name stands for."""

    name: str
    key: str
    target: cpu.Target | GpuTarget

    def traits(self) -> dict[str, Any]:
        """What the bundle's index says of this target."""
        target = self.target
        if isinstance(target, GpuTarget):
            traits = {name: getattr(target, name) for name in stamps.GPU_TRAITS}
            return traits | {"name": self.name, "stamp": stamps.stamp("gpu")}
        asked = [feature[1:] for feature in target.features.split(",")]
        return {
            "name": self.name,
            "stamp": stamps.stamp("cpu"),
            "kind": "cpu",
            "platform": stamps.platform_of(target.triple),
            "vector_bits": target.vector_bits,
            "features": sorted({*asked, *_IMPLIED[target.cpu]}) if target.cpu in _IMPLIED else [],
        }


def _host_levels() -> tuple[str, ...]:
    machine = stamps.platform_of(cpu.native().triple).partition("-")[0]
    if machine not in cpu.CPU_LEVELS:
        raise DeviceError(f"bundles have code for x86-64 and AArch64, not for {machine}")
    return cpu.CPU_LEVELS[machine]


def _expanded(name: str) -> list[BuildTarget]:
    name = name.lower().removesuffix(":")
    if name in ("cpu", "cuda", "rocm"):
        every = _host_levels() if name == "cpu" else GPU_ARCHITECTURES[name]
        return [target for arch in every for target in _expanded(f"{name}:{arch}")]
    target = named_target(name)
    found = [BuildTarget(name, name, target)]
    if isinstance(target, GpuTarget) and target.kind in ("opencl", "spirv"):
        on_cpu = target._replace(on_cpu=True)
        drivers = {
            "on a cpu": on_cpu,
            "in loops": on_cpu._replace(loops_over_threads=True),
            "that approximates": target._replace(exact_division=False),
        }
        found += (BuildTarget(name, f"{name} {key}", other) for key, other in drivers.items())
    return found


def choose_targets(project: Project, given: Sequence[str] = ()) -> list[BuildTarget]:
    """The targets that are given, else those of `LANEWISE_TARGETS`, else the project's."""
    sources = {
        "--target": split_names(given),
        "LANEWISE_TARGETS": split_names([os.environ.get("LANEWISE_TARGETS", "")]),
        str(project.file): project.targets,
    }
    source, names = next(pair for pair in sources.items() if pair[1])
    try:
        found = {target.key: target for name in names for target in _expanded(name)}
    except DeviceError as error:
        raise ValueError(f"{source}: {error}") from None
    return [found[key] for key in sorted(found)]


def launcher_machines(targets: Sequence[BuildTarget]) -> list[cpu.Target]:
    """The least processor of each architecture that is built for; with none, of this machine's."""
    on_cpu = [item.target for item in targets if isinstance(item.target, cpu.Target)]
    names = {"baseline" if target.is_x86 else "neon" for target in on_cpu}
    return [*map(cpu.level, sorted(names or _host_levels()[-1:]))]
