"""Which device a launch runs on, given where its arrays are."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from lanewise.capture import arrays
from lanewise.declaration.arguments import parts
from lanewise.devices.base import Device
from lanewise.devices.sources import device_of
from lanewise.errors import DeviceError

if TYPE_CHECKING:
    from lanewise.declaration.options import Options


class Elsewhere(Exception):
    """The `python` device met an array that is not in host memory: its name, and the array."""


def buffers_in(named: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The arrays that are not in host memory, however they nest, with their names."""
    found = []
    for name, value in named:
        if arrays.on_device(value):
            found.append((name, value))
        else:
            found += buffers_in((name + suffix, part) for suffix, part in parts(value))
    return found


def choose(
    kernel: str, default: Device, options: "Options", buffers: list[tuple[str, Any]]
) -> Device:
    """`default` is the device of the options, if they name one or have a stream."""
    homes: dict[Device, str] = {}
    for name, buffer in buffers:
        try:
            homes.setdefault(device_of(buffer, default), name)
        except TypeError as error:
            raise TypeError(f"{kernel}: {name!r} {error}") from None
    if not homes:
        return default
    (home, name), *others = homes.items()
    if others:
        raise DeviceError(
            f"{kernel}: {name!r} is on {home.name} and {others[0][1]!r} is on {others[0][0].name}, "
            f"but a launch runs on one device. Copy one across with device.array({name})"
        )
    if home is not default and (options.device or options.stream):
        advice = f"{name}.numpy()" if default._target is None else f"device.array({name})"
        raise DeviceError(
            f"{kernel} was told to run on {default.name}, but {name!r} is on {home.name}. "
            f"Pass {advice}, which is a copy, or run the kernel there"
        )
    return home
