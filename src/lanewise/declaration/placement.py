"""Which device a launch runs on, given where its arrays are."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from lanewise.abi.buffers import DeviceArray
from lanewise.capture import arrays
from lanewise.declaration.arguments import parts
from lanewise.devices import registry
from lanewise.devices.base import Device
from lanewise.errors import DeviceError

if TYPE_CHECKING:
    from lanewise.declaration.options import Options
    from lanewise.devices.gpu.buffers import Buffer

_preferred: ContextVar[Device | None] = ContextVar("lanewise_preferred", default=None)


class Elsewhere(Exception):
    """The `python` device met an array that is not in host memory: its name, and the array."""


@contextmanager
def preferring(device: Device) -> Iterator[None]:
    """Another library's array belongs to this device, if it names its kind and its number."""
    token = _preferred.set(device)
    try:
        yield
    finally:
        _preferred.reset(token)


def device_of(array: Any) -> Any:
    """For an array that is not in host memory."""
    if isinstance(array, DeviceArray):
        return array.device
    from lanewise.devices.gpu import foreign

    preferred: Any = _preferred.get()
    kind, ordinal = foreign.locate(array, preferred)
    if preferred and preferred.kind == kind and preferred._driver.ordinal == ordinal:
        return preferred
    return registry.device(f"{kind}:{ordinal}")


def as_buffer(array: Any) -> "Buffer":
    """An array that is not in host memory, with no copy, ready for the default stream."""
    made: Buffer = array
    if not isinstance(array, DeviceArray):
        made = device_of(array)._default().adopt(array)
    return made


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
            homes.setdefault(device_of(buffer), name)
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
