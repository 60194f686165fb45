"""A launch as a value, which can be kept, and run later or again."""

from typing import Any, NamedTuple

from lanewise.declaration import placement, shapes
from lanewise.declaration.kernels import Declaration
from lanewise.devices.base import Device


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
        extents = shapes.launch_shape(kernel.name, shape)
        shapes.check_group_rank(kernel.name, extents, kernel.options.group)
        return cls(kernel, extents, arguments, device)

    def device_of_arguments(self) -> Device:
        """Where it runs, unless the kernel captures a buffer."""
        named = zip(self.kernel.parameters.hints, self.arguments, strict=True)
        return placement.choose(self.kernel, self.device, placement.buffers_in(named))
