"""Finds devices by name, and holds the choice of the default one."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from lanewise.devices.base import Device
from lanewise.errors import DeviceError
from lanewise.support.forks import LOCK

HOSTS = ("cpu", "python")
GPUS = ("cuda", "rocm", "opencl", "metal", "spirv")

_made: dict[str, Device] = {}
in_use: ContextVar[Device | None] = ContextVar("lanewise_device", default=None)


def check_name(name: object) -> None:
    if not isinstance(name, str | Device):
        raise TypeError(f'a device is a name such as "cpu", or a Device, not {name!r}')
    if isinstance(name, str) and name.partition(":")[0] not in (*HOSTS, *GPUS):
        raise DeviceError(f"there is no device {name!r}; the kinds are {', '.join(HOSTS + GPUS)}")


def _make(name: str) -> Device:
    with LOCK:
        if name == "cpu":
            from lanewise.devices.cpu.device import CpuDevice

            return CpuDevice()
        from lanewise.devices.python import PythonDevice

        return PythonDevice()


@functools.cache
def _discovery() -> Callable[[str], Sequence[Device]]:
    with LOCK:
        from lanewise.devices.gpu.discovery import discover

    return discover


def device(name: str | Device) -> Device:
    """The device of this name. Raises `lw.DeviceError` if it cannot be used here."""
    check_name(name)
    if isinstance(name, Device):
        return name
    try:
        return _named(name)
    except DeviceError as error:
        advice = f"These always work: {', '.join(HOSTS)}. `lanewise devices` lists the rest."
        raise DeviceError(f"{error}\n  {advice}") from None


def _named(name: str) -> Device:
    kind, colon, number = name.partition(":")
    if colon and not (number.isascii() and number.isdecimal() and len(number) < 10):
        raise DeviceError(f'there is no device {name!r}; the first of its kind is "{kind}:0"')
    found = of_kind(kind)
    wanted = f"{kind}:{int(number)}".removesuffix(":0") if colon else found[0].name
    for candidate in found:
        if candidate.name == wanted:
            return candidate
    there = "is only one" if len(found) == 1 else "are only these"
    names = ", ".join(candidate.name for candidate in found)
    raise DeviceError(f"{name} cannot be used: there {there}: {names}")


def of_kind(kind: str) -> Sequence[Device]:
    """At least one device. Raises `DeviceError`, with the reason and the remedy, if none works."""
    if kind in HOSTS:
        # Of two threads that both make one, `setdefault` gives both the first.
        return [_made.get(kind) or _made.setdefault(kind, _make(kind))]
    return _discovery()(kind)


def devices() -> list[Device]:
    """Every device that works on this machine."""
    found: list[Device] = []
    for kind in HOSTS + GPUS:
        with suppress(DeviceError):
            found += of_kind(kind)
    return found


def default_device() -> Device:
    try:
        return device(os.environ.get("LANEWISE_DEVICE") or "cpu")
    except DeviceError as error:
        raise DeviceError(f"LANEWISE_DEVICE: {error}") from None


@contextmanager
def use(name: str | Device) -> Iterator[Device]:
    """Within `with lw.use(name):`, kernels that name no device run on this one."""
    chosen = device(name)
    token = in_use.set(chosen)
    try:
        yield chosen
    finally:
        in_use.reset(token)
