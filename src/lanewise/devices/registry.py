"""Finds devices by name, and holds the choice of the default one."""

import importlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from lanewise.devices.base import Device
from lanewise.errors import DeviceError
from lanewise.support.forks import LOCK

HOSTS = ("cpu", "python")
GPUS = ("cuda", "rocm", "opencl", "metal", "spirv")

_DRIVER_MODULES = {"spirv": "opencl"}  # where that is not named after the kind

_found: dict[str, Sequence[Device]] = {}
in_use: ContextVar[Device | None] = ContextVar("lanewise_device", default=None)


def check_name(name: object) -> None:
    if not isinstance(name, str | Device):
        raise TypeError(f'a device is a name such as "cpu", or a Device, not {name!r}')
    if isinstance(name, str) and name.partition(":")[0] not in (*HOSTS, *GPUS):
        raise DeviceError(f"there is no device {name!r}; the kinds are {', '.join(HOSTS + GPUS)}")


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
    """The devices of a kind. Raises `DeviceError`, with the reason and the remedy, if none works.

    A failure is not remembered, since its remedy may have been applied by the next call.
    """
    if kind not in _found:
        with LOCK:
            if kind not in _found:
                _found[kind] = _host(kind) if kind in HOSTS else _discover(kind)
    _found[kind][0]._check_usable()
    return _found[kind]


def _host(kind: str) -> Sequence[Device]:
    from lanewise.devices.host import CpuDevice, PythonDevice

    return [CpuDevice() if kind == "cpu" else PythonDevice()]


def _discover(kind: str) -> Sequence[Device]:
    name = _DRIVER_MODULES.get(kind, kind)
    # A driver that was started before a fork may hang in the child at its first call.
    for other, found in _found.items():
        if _DRIVER_MODULES.get(other, other) == name:
            found[0]._check_usable()
    try:
        drivers = importlib.import_module(f"{__package__}.gpu.{name}").discover(kind)
    except DeviceError as error:
        raise DeviceError(f"{kind} cannot be used: {error}") from None
    except Exception as error:  # one vendor's broken installation must not hide the others
        raise DeviceError(f"{kind} cannot be used: its driver gave {error!r}") from error
    from lanewise.devices.gpu.device import GpuDevice

    return [*map(GpuDevice, drivers)]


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
