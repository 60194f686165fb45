"""A launch as a value, which can be kept and run later or again, and the device that it needs."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lanewise.capture import arrays
from lanewise.declaration import shapes
from lanewise.declaration.arguments import parts
from lanewise.declaration.kernels import Declaration
from lanewise.devices import sources
from lanewise.devices.base import Device
from lanewise.errors import DeviceError


class BoundLaunch(NamedTuple):
    """A kernel with all that one launch gives it.

    It holds the arguments themselves, not copies. Their types, their contents and whatever the
    kernel captures are read each time that it runs.
    """

    kernel: Declaration
    shape: tuple[int, ...]
    arguments: tuple[Any, ...]  # one for each parameter, in order, with defaults filled in
    device: Device  # where it runs, unless it has buffers on another

    @classmethod
    def checked(
        cls, kernel: Declaration, shape: Any, arguments: tuple[Any, ...], device: Device
    ) -> "BoundLaunch":
        """Make one from a shape as the user wrote it. Raises if that does not suit the kernel."""
        name, group = kernel.name, kernel.options.group
        extents = shapes.launch_shape(name, shape)
        if group and len(group) != len(extents):
            form = ", ".join("nmkl"[: len(group)])
            raise TypeError(
                f"{name} has a group of rank {len(group)}, so its launch needs that rank too, not "
                f"{len(extents)}. Write {name}[{form}](...): the shape counts threads, not blocks."
            )
        return cls(kernel, extents, arguments, device)

    def device_of_arguments(self) -> Device:
        """Where it runs, unless the kernel captures a buffer."""
        named = zip(self.kernel.parameters.hints, self.arguments, strict=True)
        return self.device_of(_buffers_in(named))

    def device_of(self, buffers: Iterable[tuple[str, Any]]) -> Device:
        """Where it runs, given its buffers by name. Raises if the options name another device."""
        kernel, default = self.kernel, self.device
        homes: dict[Device, str] = {}
        for name, buffer in buffers:
            try:
                homes.setdefault(sources.device_of(buffer, default), name)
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


def _buffers_in(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The arrays that are not in host memory, however they nest, with their names."""
    for name, value in named:
        if arrays.on_device(value):
            yield name, value
        else:
            yield from _buffers_in((name + suffix, part) for suffix, part in parts(value))
