"""Finds devices by name, and holds the choice of the default one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lanewise.errors import DeviceError
from lanewise.runtime.devices.base import Device

_AVAILABLE = ("cpu", "python")
_GPUS = ("cuda", "rocm", "opencl", "metal", "spirv")

_made: dict[str, Device] = {}
in_use: ContextVar[Device | None] = ContextVar("lanewise_device", default=None)


def check_name(name: object) -> None:
    if not isinstance(name, str | Device):
        raise TypeError(f'a device is a name such as "cpu", or a Device, not {name!r}')
    if isinstance(name, str) and name.partition(":")[0] not in (*_AVAILABLE, *_GPUS):
        raise DeviceError(
            f"there is no device {name!r}; the devices here are {', '.join(_AVAILABLE)}"
        )


def _make(name: str) -> Device:
    if name == "cpu":
        from lanewise.runtime.devices.cpu.device import CpuDevice

        return CpuDevice()
    from lanewise.runtime.devices.python.device import PythonDevice

    return PythonDevice()


def device(name: str | Device) -> Device:
    """The device of this name. Raises `lw.DeviceError` if it cannot be used here."""
    check_name(name)
    if isinstance(name, Device):
        return name
    kind = name.removesuffix(":0")
    if kind not in _AVAILABLE:
        reason = (
            "this release has no GPU back ends" if name.startswith(_GPUS) else "there is only one"
        )
        raise DeviceError(
            f"{name} cannot be used: {reason}. The devices are {', '.join(_AVAILABLE)}"
        )
    # Of two threads that both make one, `setdefault` gives both the first.
    return _made.get(kind) or _made.setdefault(kind, _make(kind))


def devices() -> list[Device]:
    """Every device that works on this machine."""
    return [device(name) for name in _AVAILABLE]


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
