"""What every device offers."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.devices.streams import Event, Stream
from lanewise.language import structs

if TYPE_CHECKING:
    from lanewise.abi.targets import GpuTarget


class Device:
    """Somewhere that kernels run. Get one from `lw.device(name)` or `lw.devices()`."""

    name: str
    kind: str
    description: str
    warp_size = 32
    max_group = 1024
    max_shared = 64 * 1024
    forward_progress = False

    _target: "GpuTarget | None" = None

    @property
    def compute_units(self) -> int:
        """How many groups can run at once."""
        return 1

    @abstractmethod
    def array(self, host: Any) -> Any:
        """A copy, in this device's memory, of an array on the host or on any device."""

    @abstractmethod
    def empty(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> Any:
        """A new array in this device's memory, with unspecified contents."""

    @abstractmethod
    def zeros(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> Any:
        """A new array of zeros in this device's memory."""

    def stream(self) -> Stream:
        """A new stream, whose launches may run beside those of others."""
        return Stream(self)

    def event(self) -> Event:
        """An event that is reached when the default stream's work so far has ended."""
        return Event(self)

    def synchronize(self) -> None:
        """Wait for every stream, write what kernels printed, and raise any check that failed."""

    def _check_usable(self) -> None:
        """Raise `DeviceError` if this process can no longer use the device."""

    def _element(self, dtype: Any) -> np.dtype[Any]:
        return np.dtype(dtype) if isinstance(dtype, str) else structs.dtype(dtype)

    def __deepcopy__(self, _: object = None) -> "Device":
        return self

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return f"<lanewise device {self.name}>"
