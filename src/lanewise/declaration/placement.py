"""Which device a launch runs on, given where its arrays are."""

from collections.abc import Iterable
from typing import Any

from lanewise.capture import arrays
from lanewise.declaration.arguments import parts
from lanewise.declaration.kernels import Declaration
from lanewise.devices.base import Device
from lanewise.devices.sources import device_of
from lanewise.errors import DeviceError


def buffers_in(named: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The arrays that are not in host memory, however they nest, with their names."""
    found = []
    for name, value in named:
        if arrays.on_device(value):
            found.append((name, value))
        else:
            found += buffers_in((name + suffix, part) for suffix, part in parts(value))
    return found


def choose(kernel: Declaration, default: Device, buffers: list[tuple[str, Any]]) -> Device:
    """The device that has the buffers, or else `default`. Raises if the options name another."""
    homes: dict[Device, str] = {}
    for name, buffer in buffers:
        try:
            homes.setdefault(device_of(buffer, default), name)
        except TypeError as error:
            raise TypeError(f"{kernel.name}: {name!r} {error}") from None
    if not homes:
        return default
    (home, name), *others = homes.items()
    if others:
        raise DeviceError(
            f"{kernel.name}: {name!r} is on {home.name} and {others[0][1]!r} is on "
            f"{others[0][0].name}, but a launch runs on one device. Copy one across with "
            f"device.array({name})"
        )
    if home is not default and (kernel.options.device or kernel.options.stream):
        advice = f"{name}.numpy()" if default._target is None else f"device.array({name})"
        raise DeviceError(
            f"{kernel.name} was told to run on {default.name}, but {name!r} is on {home.name}. "
            f"Pass {advice}, which is a copy, or run the kernel there"
        )
    return home
