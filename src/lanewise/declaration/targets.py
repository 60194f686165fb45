"""Reads a target's name, such as "cpu:avx2" or "cuda:sm_90"."""

from collections.abc import Sequence
from contextlib import suppress

from lanewise.abi import cpu_target as cpu
from lanewise.abi.targets import KINDS, GpuTarget, named
from lanewise.devices import registry
from lanewise.devices.base import Device
from lanewise.errors import DeviceError
from lanewise.support.diagnostics import did_you_mean

_OTHER_NAMES = {"hip": "rocm", "amd": "rocm", "nvidia": "cuda", "ptx": "cuda", "host": "cpu"}


def _nearest(name: str, known: Sequence[str], form: str = "{}") -> str:
    name = name.strip().lower()
    advice = did_you_mean(_OTHER_NAMES.get(name, name), known, f"'{form}'")
    return advice and f". {advice}"


def named_target(name: str) -> cpu.Target | GpuTarget:
    """It asks no GPU. "cpu" alone is this machine's processor."""
    kind, _, arch = name.partition(":")
    if kind == "cpu":
        try:
            return cpu.level(arch) if arch else cpu.host()
        except DeviceError as error:
            raise DeviceError(f"{error}{_nearest(arch, [*cpu.LEVELS], 'cpu:{}')}") from None
    if kind not in KINDS:
        advice = _nearest(kind, ["cpu", *KINDS], "{}" + f":{arch}" * arch.isidentifier())
        raise DeviceError(
            f"there is no compiler for {name!r}; the targets are cpu, {', '.join(KINDS)}"
            + (advice or _nearest(kind, [*cpu.LEVELS], "cpu:{}"))
        )
    return named(kind, arch)


def find_target(name: str | Device) -> cpu.Target | GpuTarget:
    """A GPU's kind alone, or with a number, means a device that is here, if there is one."""
    if isinstance(name, Device):
        return name._target or find_target(name.name)
    if not isinstance(name, str):
        raise TypeError(f'a target is a name such as "cpu" or "cuda:sm_90", not {name!r}')
    kind, _, arch = name.partition(":")
    if kind in KINDS and arch.isdecimal():
        return find_target(registry.device(name))
    if kind in KINDS and not arch:
        with suppress(DeviceError):
            return find_target(registry.device(kind))
    return named_target(name)
